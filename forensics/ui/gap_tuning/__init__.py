"""The Gap tuning page."""
