"""From a user's function to a compiled pointer: objectives, tracing, derivatives and the disk cache."""
