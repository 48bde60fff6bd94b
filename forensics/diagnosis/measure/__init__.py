"""What an app really sends, read off its requests or its token counts."""
