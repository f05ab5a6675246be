"""Getting records from the brokers, with either client."""
