"""The tables and figures of an experiment."""
