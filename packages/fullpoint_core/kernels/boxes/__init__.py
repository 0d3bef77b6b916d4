"""Numba kernels for boxes, on NumPy arrays. They import no torch, so scoring starts quickly.

No kernel calls into another file, which is all that Numba's cache needs to notice every edit.
"""

import numba

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
