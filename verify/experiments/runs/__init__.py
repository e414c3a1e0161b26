"""One run, and what is measured of it."""
