"""Turns and replies that do not belong together, as the messages alone show."""
