"""The built-in engine's passes. `portable` defines them; `cpu` (Numba) and `gpu` (Triton) fuse them."""
