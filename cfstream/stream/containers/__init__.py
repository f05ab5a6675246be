"""What holds events without being lines of them: folders, workbooks and JSON arrays."""
