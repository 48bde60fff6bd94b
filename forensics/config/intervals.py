"""How far a share that was counted may lie from the true one."""

import math

_Z = 1.96  # 95%


def wilson_interval(share: float, trials: float) -> tuple[float, float]:
    centre = (share + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    margin = _Z * math.sqrt(share * (1 - share) / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
    return (centre - margin if share > 0 else 0.0), (centre + margin if share < 1 else 1.0)
