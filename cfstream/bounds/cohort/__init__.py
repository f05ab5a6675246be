"""Bounds on a given set of cases, whose only randomness is the exploration coin.

docs/theory/cohort-proofs.md proves each of them.
"""
