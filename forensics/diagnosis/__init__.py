"""Explaining one reply, grouping findings into problems, and measuring what the app sends."""
