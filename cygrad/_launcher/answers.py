"""The names that cygrad has no use for, and that still work under the launcher.

A marker means nothing in eager PyTorch. A question gets the answer that is true of cygrad. The
helpers, which have real work to do, are in `_compat`.
"""

import contextlib
import importlib
import re
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from cygrad._launcher.info import describe
from cygrad._launcher.names import ABSENT


def _unchanged(marked: Any, *args: Any, **kwargs: Any) -> Any:
    return marked


def _decorator(marked: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Works with or without brackets."""
    return marked if callable(marked) else _unchanged


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


@contextlib.contextmanager
def _no_effect(*args: Any, **kwargs: Any) -> Any:
    yield


_BY_MEANING: list[tuple[Any, str]] = [
    # Markers for tracers, compilers and loggers.
    (_unchanged, """
        fx.wrap fx._symbolic_trace.wrap fx.node.has_side_effect fx.has_side_effect
        jit._overload jit._overload_method jit.interface jit._script_if_tracing jit._drop
        _jit_internal._overload _jit_internal._overload_method
        _jit_internal._copy_to_script_wrapper
        _dynamo.forbid_in_graph _dynamo.disallow_in_graph _dynamo.nonstrict_trace
        _dynamo.mark_static compiler.nested_compile_region
        fx.experimental.symbolic_shapes.guard_size_oblivious
        fx.experimental.symbolic_shapes.guard_or_false fx.experimental.symbolic_shapes.guard_or_true
        fx.experimental.symbolic_shapes.statically_known_true
    """),
    (_decorator, "_disable_dynamo _compile._disable_dynamo _dynamo.dont_skip_tracing"),
    (_constant(_unchanged), """
        fx._compatibility.compatibility compiler.substitute_in_graph _dynamo.substitute_in_graph
        onnx.symbolic_helper.parse_args
    """),
    (_constant(None), """
        _C._log_api_usage_once _C._log_api_usage_metadata
        _dynamo.graph_break _dynamo.mark_dynamic _dynamo.maybe_mark_dynamic
        _dynamo.mark_static_address _dynamo.decorators.mark_static_address
        _dynamo.decorators.mark_unbacked compiler.cudagraph_mark_step_begin
        onnx.register_custom_op_symbolic export.register_dataclass
        fx._pytree.register_pytree_flatten_spec _C._cuda_clearCublasWorkspaces
        _C._jit_set_profiling_mode _C._jit_set_profiling_executor
        _C._jit_override_can_fuse_on_cpu _C._jit_override_can_fuse_on_gpu
        _C._jit_set_nvfuser_guard_mode
        _C._jit_set_texpr_fuser_enabled _C._jit_set_nvfuser_enabled jit.set_fusion_strategy
    """),
    (_no_effect, """
        jit.optimized_execution jit.fuser _dynamo.config.patch compiler.set_stance
        _C._DisableTorchDispatch utils._python_dispatch._disable_current_modes
        utils._mode_utils.no_dispatch
    """),
    # Questions.
    (_constant(False), """
        onnx.is_in_onnx_export onnx.utils.is_in_onnx_export fx._symbolic_trace.is_fx_tracing
        fx._symbolic_trace.is_fx_symbolic_tracing _C._is_tracing _utils.is_compiling
        _dynamo.external_utils.is_compiling _dynamo.is_dynamo_supported
        _dynamo.eval_frame.is_dynamo_supported _is_functional_tensor
        _C._jit_can_fuse_on_cpu _C._jit_can_fuse_on_gpu _C._functorch.is_legacy_batchedtensor
        _subclasses.fake_tensor.is_fake masked.is_masked_tensor
        utils._python_dispatch.is_traceable_wrapper_subclass
        utils._python_dispatch.is_in_torch_dispatch_mode utils._triton.has_triton
        cuda.is_current_stream_capturing cuda.graphs.is_current_stream_capturing
        __future__.get_overwrite_module_params_on_conversion
        __future__.get_swap_module_params_on_conversion distributed.is_torchelastic_launched
        fx.experimental.symbolic_shapes.has_free_symbols
    """),
    (_constant(None), """
        _C._get_tracing_state _guards.detect_fake_mode _guards.active_fake_mode
        _guards.TracingContext.try_get _C._get_dispatch_mode
        utils._python_dispatch._get_current_dispatch_mode
        fx.experimental.proxy_tensor.get_proxy_mode _C._dynamo.eval_frame.get_eval_frame_callback
    """),
    (describe, "__config__.show"),
    (_constant(True), "profiler.kineto_available autograd.kineto_available"),  # It has that API.
    (_constant(0), "_C._len_torch_dispatch_stack"),
    (_constant("privateuseone"), "_C._get_privateuse1_backend_name"),
    (False, """
        _C._has_mkldnn _C._has_mps _C._has_xpu _C._has_cudnn _C.has_mkl _C.has_openmp
        backends.mkldnn.enabled backends.opt_einsum.enabled jit._state._enabled
    """),
    (MappingProxyType({}), """
        nn.modules.module._global_parameter_registration_hooks
        nn.modules.module._global_buffer_registration_hooks
        nn.modules.module._global_module_registration_hooks
    """),
    (None, "version.git_version version.rocm"),
]  # fmt: skip
_FIXED = {f"torch.{path}": meaning for meaning, paths in _BY_MEANING for path in paths.split()}
# What is true of the floats of 8 bits: the step above 1, the largest, and the smallest normal one.
_NARROW = {
    "float8_e4m3fn": (2.0**-3, 448.0, 2.0**-6), "float8_e4m3fnuz": (2.0**-3, 240.0, 2.0**-7),
    "float8_e5m2": (2.0**-2, 57344.0, 2.0**-14), "float8_e5m2fnuz": (2.0**-2, 57344.0, 2.0**-15),
    "float8_e8m0fnu": (1.0, 2.0**127, 2.0**-127),
}  # fmt: skip
for _name, (_eps, _max, _tiny) in _NARROW.items():
    _signed = _name != "float8_e8m0fnu"
    _limits = {"bits": 8, "dtype": _name, "eps": _eps, "resolution": 1.0, "max": _max}
    _limits |= {"min": -_max if _signed else _tiny, "tiny": _tiny, "smallest_normal": _tiny}
    _facts = {"itemsize": 1, "is_floating_point": True, "is_complex": False, "is_signed": _signed}
    _FIXED |= {f"torch.{_name}.{k}": v for k, v in (_facts | {"_limits": _limits}).items()}
# In a part that cygrad lacks, nothing is there to be found.
_PRESENCE = re.compile(r"_?is_(\w+_)?(available|built|initialized)")
# PyTorch's modules whose names are also looked up in one of cygrad's.
_HELPERS = {
    "torch._dynamo": "compiler", "torch._dynamo.decorators": "compiler",
    "torch._jit_internal": "jit", "torch.jit._script": "jit", "torch.jit._trace": "jit",
    "functorch": "func", "torch._functorch.vmap": "utils._pytree",
}  # fmt: skip


def find(path: str, exists: bool) -> Any:
    """What answers a dotted name, or ABSENT. `exists` says that PyTorch may have it."""
    owner, _, name = path.rpartition(".")
    if path in _FIXED:
        return _FIXED[path]
    if not exists:
        return ABSENT
    if name == "Tensor" and not owner.startswith("torch.ops"):  # Most modules import it.
        return importlib.import_module("cygrad").Tensor
    if _PRESENCE.fullmatch(name) or name == "device_count":
        return _constant(0 if name == "device_count" else False)
    if owner in _HELPERS:
        module = importlib.import_module(f"cygrad.{_HELPERS[owner]}")
        if name in getattr(module, "__all__", vars(module)):
            return getattr(module, name)
    return importlib.import_module("cygrad._compat.private_names").find(path, ABSENT)
