"""What the model was sent: rebuilt, recorded and aligned."""
