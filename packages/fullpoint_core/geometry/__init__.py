"""Neighbours, sampling and the pyramid that a network reads."""
