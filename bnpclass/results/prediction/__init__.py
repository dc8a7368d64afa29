"""How well a fit predicts, what acting on it would do, and why it predicts what it does."""
