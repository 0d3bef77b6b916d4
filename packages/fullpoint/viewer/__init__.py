"""A scan as one HTML page that needs no network."""
