"""Where cygrad and PyTorch are expected to disagree."""

# Their vectors are defined only up to a sign or a phase, so magnitudes are compared.
UP_TO_PHASE = {"svd", "linalg_svd", "linalg_eig", "linalg_eigh"}

_DERIVATIVES = ("gradients", "second_gradients", "tangents")
_LAST_WRITE = (
    _DERIVATIVES,
    "Of several writes to one place only the last gets the gradient, as finite differences say.",
)

# For each operator, the stages that may differ, and why.
DELIBERATE: dict[str, tuple[tuple[str, ...], str]] = {
    **dict.fromkeys(("index_put", "index_put_", "scatter", "scatter_", "put"), _LAST_WRITE),
    **dict.fromkeys(("index_copy", "index_copy_"), _LAST_WRITE),
}
