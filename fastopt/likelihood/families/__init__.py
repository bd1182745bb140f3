"""The built-in families, and the user's own models."""
