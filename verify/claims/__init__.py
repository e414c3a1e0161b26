"""The numbered results of the sources, each as data and a small function. registry.py lists them."""
