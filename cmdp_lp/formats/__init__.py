"""Readers and writers. Each reader turns a source into a Draft; sources.py chooses the reader."""
