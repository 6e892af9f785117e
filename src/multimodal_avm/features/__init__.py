"""Turns facts, prose, photos and place into arrays. Nothing here sees a price."""
