"""Programs that the tests start, and what drives them."""
