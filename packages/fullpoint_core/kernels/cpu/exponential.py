"""The exponential of a vector, for every kernel that takes a softmax."""

from typing import Any

from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import fma, maximum, power_of_two


@kernel
def exp(x: Any) -> Any:
    """For x ≤ 0, to float32's precision. Stops at e⁻⁶⁰, clear of slow subnormal numbers."""
    x = maximum(x, -60)
    whole = fma(x, 1.4426950408889634, 12582912.0) - 12582912.0  # adding 1.5 × 2²³ rounds x / ln 2
    r = fma(whole, 2.12194440e-4, fma(whole, -0.693359375, x))  # ln 2 in two parts
    series = fma(fma(fma(fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6), r, 1 / 2), r, 1), r, 1)
    return series * power_of_two(whole)
