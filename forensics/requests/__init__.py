"""What the model was sent, beside what is stored."""
