"""Forecasts, exploration costs and the search for the cheapest policy."""
