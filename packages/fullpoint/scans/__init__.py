"""The commands that work on people's own scans, on top of the benchmarks' loop and predictor."""
