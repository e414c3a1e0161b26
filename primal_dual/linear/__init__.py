"""Learners that fit each policy's action values to features, under global access (Liu's thesis, chapter 3)."""
