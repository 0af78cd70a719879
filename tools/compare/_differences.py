"""Where cygrad and PyTorch are expected to disagree.

Where derivatives differ, the table's suite checks cygrad's against finite differences.
"""

# Their vectors are defined only up to a sign or a phase, so magnitudes are compared.
UP_TO_PHASE = {"svd", "linalg_svd", "linalg_eig", "linalg_eigh"}

_DERIVATIVES = ("gradients", "second_gradients", "tangents")
# The operators, the stages or dtypes that may differ, and why.
_KNOWN = (
    (
        "index_put index_put_ scatter scatter_ index_copy index_copy_ put put_ "
        "max_unpool2d max_unpool3d",
        _DERIVATIVES,
        "Of several writes to one place, only the last has a gradient.",
    ),
    ("ctc_loss", _DERIVATIVES, "PyTorch's gradient is right only through `log_softmax`."),
    ("polar", _DERIVATIVES, "PyTorch's derivative has the wrong sign for a negative magnitude."),
    (
        "scatter_reduce triangular_solve",
        ("tangents",),
        "PyTorch's tangent disagrees with finite differences for some arguments.",
    ),
    (
        "linalg_cholesky linalg_cholesky_ex linalg_eigh cholesky_solve cholesky_inverse",
        ("second_gradients", "tangents"),
        "The directions tried here leave the symmetric or triangular matrices.",
    ),
    (
        "softmax log_softmax addcmul igamma igammac special_gammainc special_gammaincc mse_loss "
        "local_response_norm avg_pool1d avg_pool2d avg_pool3d lp_pool2d",
        ("values_in_integers",),
        "cygrad refuses integers, or computes in floats, where PyTorch takes them.",
    ),
    ("mse_loss", ("complex128",), "cygrad refuses complex numbers."),
    (
        "cholesky_inverse",
        ("complex128",),
        "The sample's diagonal is not real, so it is no Cholesky factor.",
    ),
)
DELIBERATE: dict[str, dict[str, str]] = {}
for _names, _stages, _reason in _KNOWN:
    for _name in _names.split():
        DELIBERATE.setdefault(_name, {}).update(dict.fromkeys(_stages, _reason))
