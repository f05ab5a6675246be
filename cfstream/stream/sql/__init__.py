"""Events from a database. Only `database` needs the `sql` extra, and only once it connects."""
