"""Where the windows of a pool lie in the last dims, from the arguments that users give."""

from typing import Any

from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_channels_first, per_dim

Ints = tuple[int, ...]


def check_input(name: str, shape: Ints, count: int) -> None:
    check_channels_first(name, shape, count)
    if 0 in shape[-count - 1 :]:
        raise RuntimeError(f"{name} allows only the batch to be empty, but got shape {list(shape)}")


def settings_of(
    count: int, kernel: Ints, stride: Ints | None, padding: Ints
) -> tuple[Ints, Ints, Ints]:
    kernel = per_dim(kernel, count, "kernel_size", 1)
    stride = per_dim(stride, count, "stride", 1) if stride else kernel
    return kernel, stride, per_dim(padding, count, "padding", 0)


def window_count(length: int, width: int, step: int, pad: int, gap: int, ceil: bool) -> int:
    if 2 * pad > width:
        raise RuntimeError(
            f"pad should be at most half of the kernel size, but got pad={pad}, kernel_size={width}"
        )
    count = (length + 2 * pad - gap * (width - 1) - 1 + (step - 1 if ceil else 0)) // step + 1
    if ceil and (count - 1) * step >= length + pad:
        count -= 1
    if count < 1:
        raise RuntimeError(f"Output size is too small: no window fits in a length of {length}")
    if gap > length and any(start % gap >= length for start in range(-pad, 0, step)[:count]):
        raise RuntimeError("a pooling window lies wholly in the padding")
    return count


def adaptive_size(name: str, input: Tensor, size: Any, count: int) -> Ints:
    """The length of each pooled dim afterwards."""
    if input.ndim < count or 0 in input.shape[-count:]:
        raise RuntimeError(
            f"{name} needs {count} last dims that are not empty, but got shape {list(input.shape)}"
        )
    lengths = input.shape[-count:]
    if isinstance(size, (tuple, list)):
        if len(size) != count:
            raise RuntimeError(f"{name}: output_size must have {count} values, but has {len(size)}")
        size = [old if new is None else new for old, new in zip(lengths, size, strict=True)]
    return per_dim(size, count, "output_size", 0)
