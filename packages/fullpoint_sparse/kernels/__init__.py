"""The built-in engine's passes. `portable` defines them; `cpu` (Numba) computes the same, faster."""
