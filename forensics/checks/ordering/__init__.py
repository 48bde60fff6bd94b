"""Rows that come back in the wrong order."""
