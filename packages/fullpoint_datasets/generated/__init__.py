"""Procedural stand-ins for the benchmarks, written in their official layouts."""
