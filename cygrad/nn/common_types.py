"""Names for annotating the sizes and ratios that layers take: one number, or one for each dim."""

from typing import TypeAlias as _TypeAlias

__all__: list[str] = []

_size_any_t: _TypeAlias = int | tuple[int, ...]
_size_1_t: _TypeAlias = int | tuple[int]
_size_2_t: _TypeAlias = int | tuple[int, int]
_size_3_t: _TypeAlias = int | tuple[int, int, int]
_size_4_t: _TypeAlias = int | tuple[int, int, int, int]
_size_6_t: _TypeAlias = int | tuple[int, int, int, int, int, int]
_ratio_any_t: _TypeAlias = float | tuple[float, ...]
_ratio_2_t: _TypeAlias = float | tuple[float, float]
_ratio_3_t: _TypeAlias = float | tuple[float, float, float]
