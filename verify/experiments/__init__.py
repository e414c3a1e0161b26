"""The engine of `compare` and `study`: learners × models × parameters × seeds.

Each command makes `Cell`s, and an `Experiment` gets them tuned and run. A comparison makes its runs itself, and
keeps them in a dict. A study sends them to `workers`, and keeps them in a journal. `tables` reports on either.
"""
