"""The review page's sections on cohorts, and its first screen."""
