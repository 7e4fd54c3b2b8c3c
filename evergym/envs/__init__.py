"""The built-in environment families."""
