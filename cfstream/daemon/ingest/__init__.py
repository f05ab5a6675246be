"""What both backends need in order to take events in."""
