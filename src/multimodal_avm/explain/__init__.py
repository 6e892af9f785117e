"""Explains values: effects that add up, and the comparables behind them."""
