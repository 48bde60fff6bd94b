"""One reader for each kind of container."""
