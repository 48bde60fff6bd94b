"""Choosing the session gap: the sweep, the fit and the backfill."""
