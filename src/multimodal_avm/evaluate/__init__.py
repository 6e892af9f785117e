"""Measures values against prices."""
