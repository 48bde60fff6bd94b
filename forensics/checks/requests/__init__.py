"""Faults in what the model was sent."""
