"""The `attx` commands, one to a module."""
