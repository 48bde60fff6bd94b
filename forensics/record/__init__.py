"""A pass-through that writes a request log, for an app that keeps none."""
