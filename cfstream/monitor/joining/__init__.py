"""Events become cases: the table of open cases, the join, and what each case is."""
