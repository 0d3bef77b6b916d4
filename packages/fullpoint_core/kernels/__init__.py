"""Fused operators. The autograd wrappers here are shared; `cpu` (Numba) and `gpu` (Triton) run the passes."""
