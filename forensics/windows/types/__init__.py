"""The window types, one to a file. See config/window_type.py."""
