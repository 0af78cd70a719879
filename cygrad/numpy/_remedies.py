"""What to write in place of a line that would drop a gradient."""

import os
import sys
from types import FrameType
from typing import Any

# These differentiate as they are once SCIPY_ARRAY_API is set. docs/numpy.md lists them too.
WITH_ARRAY_API = {
    "special": "logsumexp softmax log_softmax polygamma multigammaln sinc",
    "fft": "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn fft2 ifft2 rfft2 irfft2 "
    "fftshift ifftshift",
    "integrate": "trapezoid cumulative_trapezoid cumulative_simpson romb",
    "signal": "fftconvolve oaconvolve hilbert resample",
    "stats": "skew kurtosis moment entropy gmean hmean pmean sem zscore zmap gzscore variation "
    "describe tmean tvar tstd circmean circvar circstd kstat pearsonr ttest_1samp ttest_ind "
    "ttest_rel boxcox_llf yeojohnson_llf differential_entropy quantile trim_mean iqr "
    "median_abs_deviation",
    "spatial.transform": "Rotation",
}
_IMPLICIT = (
    "solve on the plain values x.detach(), and pass the answer to cygrad.func.implicit with the "
    "equation that it satisfies, written on x.tensor"
)
# By function, and then by package.
_COUNTERPARTS = {
    "linalg.solve linalg.inv linalg.det linalg.norm linalg.eig linalg.eigh linalg.eigvals "
    "linalg.eigvalsh linalg.svd linalg.svdvals linalg.qr linalg.pinv linalg.lstsq": "use np.{name}",
    "linalg.cholesky": "use np.linalg.cholesky, with upper=True for SciPy's triangle",
    "linalg.expm linalg.solve_triangular linalg.cho_factor linalg.cho_solve linalg.block_diag "
    "special.logsumexp special.softmax special.log_softmax special.polygamma "
    "special.multigammaln": "use cygrad.numpy.{name}",
    "linalg.toeplitz linalg.circulant linalg.hankel": "index with it: x[scipy.{name}(range(n))]",
    "linalg": "use np.linalg, or cygrad.linalg on x.tensor",
    "special": "build it from those in cygrad.numpy.special, which docs/numpy.md lists",
    "fft fftpack": "use np.fft",
    "signal.convolve signal.correlate": "use scipy.signal.fftconvolve, np.convolve or np.correlate",
    "signal ndimage": "use np.convolve, np.fft, or cygrad.nn.functional.conv2d on x.tensor",
    "integrate.simpson": "use scipy.integrate.cumulative_simpson(y)[-1], with SCIPY_ARRAY_API=1",
    "integrate.solve_ivp integrate.odeint": "write the steps of the method as a loop",
    "integrate": "sum the integrand at the nodes of scipy.special.roots_legendre, or use "
    "np.trapezoid",
    "interpolate": "use np.interp, or multiply the values by the matrix that interpolating "
    "np.eye(n) gives",
    "optimize": _IMPLICIT,
    "sparse": "use cygrad.sparse: from_scipy(matrix) @ x.tensor, or spsolve",
    "spatial": "use np.linalg.norm(a[:, None] - b, axis=-1), or cygrad.cdist on x.tensor",
    "stats": "use the class in cygrad.distributions on x.tensor, or write the formula with "
    "scipy.special",
}
_BY_NAME = {name: remedy for names, remedy in _COUNTERPARTS.items() for name in names.split()}

FOR_NUMBER = (
    "Keep it an array: use np.sin(x) for math.sin(x), and for `plain[i] = x` make the target with "
    "np.zeros_like(x) or cygrad.numpy.zeros(shape). To log its value, use x.detach() or an "
    "f-string."
)
FOR_ARRAY = (
    "Use np.stack([a, b]) or cygrad.numpy.array([a, b]) for np.array([a, b]), cygrad.numpy.asarray "
    "for np.asarray, `plain @ x` for plain.dot(x), and np.append for np.r_. For `plain[:] = x`, "
    "make the target with np.zeros_like(x). To log its values, use x.detach(). For a function on "
    "tensors, use x.tensor."
)
FOR_MIXED_NAMESPACES = (
    "With SCIPY_ARRAY_API set, SciPy wants arrays of one kind. Pass the plain ones through "
    "cygrad.numpy.asarray."
)


def _public_name(module: Any, name: Any) -> str | None:
    """`package.name`, if a public package of SciPy exports it."""
    parts = str(module).partition("._")[0].split(".")
    if parts[:1] != ["scipy"] or len(parts) < 2 or not isinstance(name, str):
        return None
    package = sys.modules.get(".".join(parts))
    return ".".join([*parts[1:], name]) if name in getattr(package, "__all__", ()) else None


def _name_of(frame: FrameType) -> str | None:
    """That of the frame's function or class, or of the function that it decorates."""
    code = frame.f_code
    names: list[tuple[Any, Any]] = [
        (frame.f_globals.get("__name__"), code.co_qualname.partition(".")[0])
    ]
    for variable in code.co_freevars:
        wrapped = frame.f_locals.get(variable)
        wrapped = getattr(wrapped, "func", wrapped) if variable == "self" else wrapped
        if callable(wrapped):
            names.append((getattr(wrapped, "__module__", ""), getattr(wrapped, "__name__", None)))
    return next(filter(None, (_public_name(*each) for each in names)), None)


def _running_in_scipy() -> str | None:
    """What the user's line has called in SciPy, as far as that can be told."""
    frame: FrameType | None = sys._getframe()
    found = package = None
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in ("cygrad", "numpy", "scipy"):
            break
        if module.startswith("scipy."):
            found = _name_of(frame) or found
            package = package if module.startswith("scipy._") else module.split(".")[1]
        frame = frame.f_back
    return found if found is not None and found.startswith(package or "") else package


def _for_scipy(name: str) -> str:
    package, _, function = name.rpartition(".")
    remedies = [_BY_NAME.get(name) or _BY_NAME.get(name.partition(".")[0]) or _IMPLICIT]
    if function in WITH_ARRAY_API.get(package, "").split() and not os.getenv("SCIPY_ARRAY_API"):
        remedies.insert(0, "set SCIPY_ARRAY_API=1 before SciPy is imported")
    remedy = "; or ".join(remedies).format(name=name)
    return f"scipy.{name} cannot carry a gradient here. Instead, {remedy}."


def refusal(what: str, remedy: str) -> TypeError:
    """The error for a conversion, with the remedy for SciPy's function if that asked for it."""
    name = _running_in_scipy()
    remedy = remedy if name is None else _for_scipy(name)
    return TypeError(f"{what} would drop the gradient of a tracked array. {remedy}")


def for_function(function: Any) -> str:
    name, special = function.__name__, sys.modules.get("scipy.special._ufuncs")
    if getattr(special, name, None) is function:
        return _for_scipy(_running_in_scipy() or f"special.{name}")
    return (
        "it has no counterpart that carries a gradient. Write it with other functions of NumPy, "
        "or as a cygrad.autograd.Function on x.tensor."
    )
