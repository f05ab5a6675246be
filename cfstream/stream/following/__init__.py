"""The parts of the file source."""
