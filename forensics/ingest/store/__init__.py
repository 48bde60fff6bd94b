"""Counting rows, dropping copies and writing the case."""
