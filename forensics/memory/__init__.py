"""Retrieved memories: their streaks, and what a cooldown would change."""
