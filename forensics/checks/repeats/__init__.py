"""Replies that say something again."""
