"""Censor cases whose every label is known, and compare the bounds with the truth."""
