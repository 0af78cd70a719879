"""Memory formats: the order in which a tensor's dims lie in memory."""

from cygrad._core import registry


class memory_format:
    """A way to lay a tensor out, such as `contiguous_format` or `channels_last`."""

    __module__ = "cygrad"

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"{registry.printed_name}.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class layout(memory_format):
    """How elements are stored: `strided`, or only some of them, as in `sparse_coo`."""

    __module__ = "cygrad"


contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
strided = layout("strided")
sparse_coo, sparse_csr, sparse_csc = SPARSE_LAYOUTS = (
    layout("sparse_coo"),
    layout("sparse_csr"),
    layout("sparse_csc"),
)


def dim_order(form: object, ndim: int) -> list[int]:
    """The dims from the outermost in memory to the innermost."""
    if form is contiguous_format:
        return list(range(ndim))
    if form is preserve_format:
        raise RuntimeError("preserve_format names no layout, so it cannot be used here")
    if form is not channels_last and form is not channels_last_3d:
        raise TypeError(f"memory_format must be a cygrad.memory_format, not {form!r}")
    rank = 4 if form is channels_last else 5
    if ndim != rank:
        raise RuntimeError(f"required rank {rank} tensor to use {form} format")
    return [0, *range(2, ndim), 1]
