"""SQLite and DuckDB files, and live databases."""
