"""Which column is which field, and its roles, times and users."""
