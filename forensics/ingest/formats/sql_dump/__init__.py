"""Plain SQL dumps."""
