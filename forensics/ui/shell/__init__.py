"""What every page shares: the sidebar, the address and the open case."""
