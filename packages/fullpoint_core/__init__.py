"""Geometry, layers and networks. Import from the modules: this file stays free of torch."""
