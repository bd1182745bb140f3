"""From a graph to machine code, for a processor or a GPU."""
