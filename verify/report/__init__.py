"""Every result becomes one Document, and each writer turns a Document into one kind of output."""
