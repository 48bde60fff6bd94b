"""Faults in the stored rows."""
