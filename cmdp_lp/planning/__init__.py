"""Unconstrained planning: evaluate a policy, improve it, repeat."""
