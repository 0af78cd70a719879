"""PyTorch's autograd, small and fast, on NumPy and CuPy buffers."""

# The order matters: each of these imports adds to `Tensor` or to the operators before it.
# ruff: noqa: I001, F403

import importlib as _importlib
import os as _os
import typing as _typing
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import Any as _Any

from cygrad._version import __version__ as __version__

try:
    from cygrad._core.tensor.tensor import Tensor as Tensor
except ModuleNotFoundError as _error:
    if not (_error.name or "").startswith("cygrad."):
        raise
    raise ImportError("cygrad is not built: run `make build` in its checkout") from _error

from cygrad._backends.cpu.backend import (
    get_num_threads as get_num_threads,
    set_num_threads as set_num_threads,
)
from cygrad._core.tensor import dtypes as _dtypes
from cygrad._core.tensor.conversion import (
    as_tensor as as_tensor,
    from_cupy as from_cupy,
    from_numpy as from_numpy,
    tensor as tensor,
)
from cygrad._core.tensor.devices import (
    device as device,
    get_default_device as get_default_device,
    set_default_device as set_default_device,
)
from cygrad._core.tensor.dtypes import (
    can_cast as can_cast,
    dtype as dtype,
    get_default_dtype as get_default_dtype,
    promote_types as promote_types,
    set_default_dtype as set_default_dtype,
)
from cygrad._core.tensor.factories import (
    arange as arange,
    empty as empty,
    empty_like as empty_like,
    empty_strided as empty_strided,
    eye as eye,
    full as full,
    full_like as full_like,
    linspace as linspace,
    logspace as logspace,
    ones as ones,
    ones_like as ones_like,
    zeros as zeros,
    zeros_like as zeros_like,
)
from cygrad._core.tensor.formats import (
    channels_last as channels_last,
    channels_last_3d as channels_last_3d,
    contiguous_format as contiguous_format,
    layout as layout,
    memory_format as memory_format,
    preserve_format as preserve_format,
    sparse_coo as sparse_coo,
    sparse_csc as sparse_csc,
    sparse_csr as sparse_csr,
    strided as strided,
)
from cygrad._core.dispatch.modes import (
    is_anomaly_check_nan_enabled as is_anomaly_check_nan_enabled,
    is_anomaly_enabled as is_anomaly_enabled,
    is_grad_enabled as is_grad_enabled,
    is_inference_mode_enabled as is_inference_mode_enabled,
    set_anomaly_enabled as set_anomaly_enabled,
)
from cygrad._core.tensor.generators import (
    Generator as Generator,
    rand as rand,
    rand_like as rand_like,
    randn as randn,
    randn_like as randn_like,
)
from cygrad._core.tensor.size import Size as Size
from cygrad._core.tensor.tensor import install as _install
from cygrad._core.dispatch.loading import supply as _supply
from cygrad._core.dispatch import overriding as _overriding
from cygrad._core.registry import ops as _registry
from cygrad._generated import FUNCTIONS as _FUNCTIONS
from cygrad._core.tensor import syntax as _syntax  # noqa: F401
from cygrad._core.autograd import tensor_methods as _tensor_autograd  # noqa: F401
from cygrad._core.tensor import methods as _tensor_methods  # noqa: F401
from cygrad._core.tensor.queries import *
from cygrad._core.tensor.constructors import *
from cygrad._core.tensor.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack
from cygrad._numpy import protocols as _numpy_protocols  # noqa: F401
from cygrad._core.tensor import rare_methods as _inspection  # noqa: F401
from cygrad._ops.sampling.samplers import *
from cygrad._compat.tensor_types import *
from cygrad._ops.sampling.seeding import (
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    randint as randint,
    seed as seed,
    set_rng_state as set_rng_state,
)
from cygrad._ops.combinations.elementwise import result_type as result_type
from cygrad._compat.lookups import get_device_module as get_device_module
from cygrad._compat import released_pickles as _released_pickles  # noqa: F401
from cygrad import autograd as autograd
from cygrad.autograd.grad_mode import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)

bool = _dtypes.named("bool")
uint8 = _dtypes.named("uint8")
uint16 = _dtypes.named("uint16")
uint32 = _dtypes.named("uint32")
uint64 = _dtypes.named("uint64")
int8 = _dtypes.named("int8")
int16 = short = _dtypes.named("int16")
int32 = int = _dtypes.named("int32")
int64 = long = _dtypes.named("int64")
float16 = half = _dtypes.named("float16")
bfloat16 = _dtypes.named("bfloat16")
float32 = float = _dtypes.named("float32")
float64 = double = _dtypes.named("float64")
complex64 = cfloat = _dtypes.named("complex64")
complex128 = cdouble = _dtypes.named("complex128")
newaxis = None
detach, detach_ = Tensor.detach, Tensor.detach_
_overriding.make_overridable(globals())
globals().update(
    detach=_overriding.Overridable(detach, __name__, "detach"),
    detach_=_overriding.Overridable(detach_, __name__, "detach_"),
)


def _array_namespace(tensor: Tensor) -> _Any:
    # Libraries convert a tensor that lacks the attribute, which suits all but these.
    if not (tensor._is_differentiated() and is_grad_enabled()):
        raise AttributeError("only a tensor that has a derivative has an __array_namespace__")
    return _load("numpy").asarray(0).__array_namespace__


_install("__array_namespace__", property(_array_namespace))
_supply("_checkpoint", "cygrad.utils.checkpoint", "checkpoint")
_supply("_run_sparse_form", "cygrad._ops.sparse.forms", "run")
_supply("_accumulate_sparse", "cygrad._ops.sparse.sparse_writes", "accumulated")
_supply("_empty_sparse", "cygrad._ops.sparse.construction", "empty")
_supply("_layout_of", "cygrad._ops.sparse.stored", "layout_of")
_supply("_sparse_parts", "cygrad._ops.sparse.construction", "parts_of")
_supply("_sparse_from_parts", "cygrad._ops.sparse.construction", "from_parts")

# Loaded on first use, as the table's functions are, to keep the import short.
_SUBMODULES = (
    "backends", "cuda", "distributed", "fft", "func", "linalg", "nn", "numpy", "optim", "profiler",
    "random", "return_types", "serialization", "sparse", "special", "testing", "utils",
)  # fmt: skip
_FOR_SCRIPTS = (
    "accelerator", "amp", "compiler", "cpu", "distributions", "jit", "mps", "multiprocessing",
    "library", "ops", "overrides", "quasirandom", "signal", "storage", "torch_version", "types",
    "version", "xpu",
)  # fmt: skip
_LAZY = {
    **dict.fromkeys(("GradScaler", "autocast"), "amp"),
    "_standard_gamma": "distributions._gamma_draws",
    **dict.fromkeys(("TypedStorage", "UntypedStorage"), "storage"),
    **dict.fromkeys(("as_torch", "load_ipython_extension"), "_launcher.session"),
    "compile": "compiler",
    "OutOfMemoryError": "cuda",
    "load": "serialization",
    "load_ops": "_user_ops",
    "pca_lowrank": "_ops.decompositions.lowrank",
    "svd_lowrank": "_ops.decompositions.lowrank",
    "save": "serialization",
    "set_printoptions": "_core.tensor.printing",
    "vmap": "func",
    **{f"sparse_{name}_tensor": "_ops.sparse.construction" for name in ("coo", "csr", "csc")},
    **{
        f"{name}_window": "_ops.fourier.window_functions"
        for name in ("bartlett", "blackman", "hamming", "hann", "kaiser")
    },
}
# All that their `__all__` lists.
_LAZY_WHOLE = (
    "_ops.rearranging.variadic",
    "_core.tensor.limits",
    "_ops.sampling.dropout",
    "_core.settings",
    "_core.autocast_settings",
)

if _typing.TYPE_CHECKING:
    from cygrad import (
        cuda as cuda,
        distributed as distributed,
        fft as fft,
        func as func,
        linalg as linalg,
        nn as nn,
        numpy as numpy,
        optim as optim,
        profiler as profiler,
        random as random,
        return_types as return_types,
        serialization as serialization,
        sparse as sparse,
        special as special,
        testing as testing,
        utils as utils,
    )
    from cygrad import (
        amp as amp,
        compiler as compiler,
        distributions as distributions,
        library as library,
        multiprocessing as multiprocessing,
        quasirandom as quasirandom,
        signal as signal,
        storage as storage,
        torch_version as torch_version,
    )
    from cygrad._compat.modules import (
        accelerator as accelerator,
        backends as backends,
        cpu as cpu,
        jit as jit,
        mps as mps,
        ops as ops,
        overrides as overrides,
        types as types,
        version as version,
        xpu as xpu,
    )
    from cygrad.amp import GradScaler as GradScaler, autocast as autocast
    from cygrad.compiler import compile as compile
    from cygrad.storage import TypedStorage as TypedStorage, UntypedStorage as UntypedStorage
    from cygrad._generated.exports_function import *
    from cygrad._core.tensor.limits import *
    from cygrad._core.settings import *
    from cygrad._core.autocast_settings import *
    from cygrad._ops.rearranging.variadic import *
    from cygrad._ops.sampling.dropout import *
    from cygrad._ops.decompositions.lowrank import (
        pca_lowrank as pca_lowrank,
        svd_lowrank as svd_lowrank,
    )
    from cygrad._core.tensor.printing import set_printoptions as set_printoptions
    from cygrad._ops.fourier.window_functions import (
        bartlett_window as bartlett_window,
        blackman_window as blackman_window,
        hamming_window as hamming_window,
        hann_window as hann_window,
        kaiser_window as kaiser_window,
    )
    from cygrad._launcher.session import (
        as_torch as as_torch,
        load_ipython_extension as load_ipython_extension,
    )
    from cygrad._ops.sparse.construction import (
        sparse_coo_tensor as sparse_coo_tensor,
        sparse_csc_tensor as sparse_csc_tensor,
        sparse_csr_tensor as sparse_csr_tensor,
    )
    from cygrad._user_ops import load_ops as load_ops
    from cygrad.cuda import OutOfMemoryError as OutOfMemoryError
    from cygrad.func import vmap as vmap
    from cygrad.serialization import load as load, save as save


def _owners() -> dict[str, _Any]:
    modules = [_importlib.import_module(f"cygrad.{name}") for name in _LAZY_WHOLE]
    return {name: module for module in modules for name in module.__all__}


def _load(name: str) -> _Any:
    found: _Any
    if name in _FUNCTIONS:
        found = getattr(_registry, name)
    elif name in _SUBMODULES or name in _FOR_SCRIPTS:
        found = _importlib.import_module(f"cygrad.{name}")
    elif name in _LAZY:
        found = getattr(_importlib.import_module(f"cygrad.{_LAZY[name]}"), name)
    elif name == "__all__":
        # These would hide Python's own `compile`, `multiprocessing` and `types`, and NumPy.
        unlisted = ("compile", "numpy", *_FOR_SCRIPTS)
        found = [each for each in __dir__() if not each.startswith("_") and each not in unlisted]
    elif name.startswith("_foreach_"):
        found = _importlib.import_module("cygrad._compat.foreach").for_each(name)
    elif not name.startswith("_") and name in (owners := _owners()):
        found = getattr(owners[name], name)
    else:
        raise AttributeError(f"module 'cygrad' has no attribute {name!r}")
    return globals().setdefault(name, _overriding.overridable(found, __name__, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_FUNCTIONS, *_SUBMODULES, *_FOR_SCRIPTS, *_LAZY, *_owners()})


if not _typing.TYPE_CHECKING:  # A type checker would otherwise accept any name.
    __getattr__ = _load
    __path__.append(f"{__path__[0]}/_compat/modules")  # noqa: F405

if _os.environ.get("CYGRAD_COMPILE"):
    _importlib.import_module("cygrad.compiler")
