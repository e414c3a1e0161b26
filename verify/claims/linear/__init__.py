"""Chapter 3 of Liu's thesis, and the baselines that share its estimator. With d constraints, 1 + U is 1 + dU."""
