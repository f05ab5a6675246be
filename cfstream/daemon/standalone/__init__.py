"""The backend of a single daemon, which saves its state in a directory."""
