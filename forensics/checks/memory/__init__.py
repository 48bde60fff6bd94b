"""Faults in retrieved memories."""
