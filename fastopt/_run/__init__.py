"""Running many tasks: blocks on threads, seeds and progress."""
