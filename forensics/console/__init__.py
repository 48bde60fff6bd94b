"""Read-only SQL on a case."""
