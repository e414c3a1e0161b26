"""Runs that are made elsewhere: by local processes, or on a Dask cluster."""
