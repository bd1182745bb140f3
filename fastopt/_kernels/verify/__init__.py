"""Checks of the point where a solver stopped. Each returns a certificate, and ``status_of`` makes that a status."""
