"""Types, profiles and errors."""
