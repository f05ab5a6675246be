"""Cases become counts, which add, subtract, merge and save."""
