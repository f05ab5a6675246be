"""The two papers' own formulas, as they print them."""
