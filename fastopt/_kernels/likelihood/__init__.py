"""Maximum-likelihood fits: the sample, the search and its descents."""
