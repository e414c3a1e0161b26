"""Proofs of a claim for every CMDP, whatever its states, actions and discount. The argument is model-derived.

The claim's own function runs on symbols (case.py), and follows both branches of each comparison (proving.py).
Each of its findings must then follow from the facts of its branch. An LP looks for the weights of an identity that
shows it (weights.py), and the identity is checked in fractions (identity.py). Only that check is trusted.
"""
