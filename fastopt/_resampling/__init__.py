"""What every bootstrap shares."""
