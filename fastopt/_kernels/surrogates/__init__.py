"""The inner loops of the surrogates and the free-form curves."""
