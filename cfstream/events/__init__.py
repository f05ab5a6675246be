"""Events as columns, their fields and their ids."""
