"""Projected dual descent on a net, with a greedy policy at each step, for as many steps as a theorem asks.

tests/plain_loop.py is that loop as it stands. The modules here reach the same counts without making every step.
"""
