"""What the names of tables and columns suggest. Every stage may ask."""
