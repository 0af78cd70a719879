"""Private helpers of PyTorch that published libraries import. Only the launcher has them."""

import copy
import functools
import importlib
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.dispatch import modes, overriding, torch_function
from cygrad.autograd.grad_mode import _Mode

# For each of PyTorch's modules, names of functions below.
_HERE = {
    "torch": "_assert _assert_async _check _check_index _check_value _check_type _check_is_size "
    "_check_with _check_tensor_all _shape_as_tensor _softmax_backward_data sym_int sym_not sym_ite",
    "torch._tensor": "_rebuild_from_type_v2",
    "torch.nn.init": "_calculate_correct_fan",
    "torch.nn.modules.transformer": "_get_activation_fn _get_clones",
    "torch.optim.optimizer": "_use_grad_for_differentiable",
    "torch.utils._contextlib": "_DecoratorContextManager context_decorator",
    "torch._C": "DisableTorchFunction DisableTorchFunctionSubclass _is_torch_function_enabled "
    "_is_torch_function_mode_enabled _len_torch_function_stack _are_functorch_transforms_active "
    "_get_default_device _is_alias_of",
    "torch.utils.data._utils.worker": "_generate_state",
    "torch.sparse": "DoubleTensor FloatTensor LongTensor",
    "torch.hub": "get_dir _get_torch_home",
    "torch._C._nn": "_parse_to",
    "torch._C._functorch": "is_batchedtensor is_functorch_wrapped_tensor",
    "torch._utils": "_flatten_dense_tensors _unflatten_dense_tensors _element_size "
    "_get_available_device_type",
    "torch.nn.modules.module": "_addindent",
}
# Those that cygrad has under a name of its own.
_ELSEWHERE = {
    "torch._vmap_internals._vmap": "_compat.private_optimisation:_vmap",
    **{
        f"torch.autograd.functional.{name}": f"_compat.private_optimisation:{name}"
        for name in (
            "_as_tuple", "_construct_standard_basis_for", "_grad_postprocess", "_tuple_postprocess",
        )
    },
    "torch.optim.lbfgs._cubic_interpolate": "_compat.private_optimisation:_cubic_interpolate",
    "torch.optim.lbfgs._strong_wolfe": "_compat.private_optimisation:_strong_wolfe",
    "torch.utils.tensorboard.summary.hparams": "utils.tensorboard:_hparam_summaries",
    "torch.utils.tensorboard.writer.SummaryWriter": "utils.tensorboard:SummaryWriter",
    **dict.fromkeys(
        ("torch._dynamo.OptimizedModule", "torch._dynamo.eval_frame.OptimizedModule"),
        "nn.modules._compiled:CompiledModule",
    ),
    **{
        f"torch.nn.init._no_grad_{name}": f"nn.init:{own}"
        for name, own in {"fill_": "constant_", "zero_": "zeros_"}.items()
    },
    **{
        f"torch.nn.init._no_grad_{name}": f"nn.init:{name}"
        for name in ("normal_", "trunc_normal_", "uniform_")
    },
    **dict.fromkeys(("torch.dsmm", "torch.spmm"), "sparse:mm"),
    "torch._C.TensorBase": ":Tensor",
    "torch._C._TensorBase": ":Tensor",
    "torch._C._LinAlgError": "linalg:LinAlgError",
    "torch._C._push_on_torch_function_stack": "overrides:_push_mode",
    "torch._C._pop_torch_function_stack": "overrides:_pop_mode",
    "torch._tensor._convert": "_core.dispatch.torch_function:converted",
    "torch.nn.modules.module._IncompatibleKeys": "nn.modules._state:_IncompatibleKeys",
    "torch.nn.modules.module._EXTRA_STATE_KEY_SUFFIX": "nn.modules._state:_EXTRA",
    "torch.nn.modules.module._forward_unimplemented": "nn.modules.module:_no_forward",
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear": "nn:Linear",
}  # fmt: skip
_PLAIN = {
    "torch._C._disabled_torch_function_impl": overriding.disabled.__func__,
    "torch._C._disabled_torch_dispatch_impl": overriding.disabled.__func__,
    "torch.nn.parameter._disabled_torch_function_impl": overriding.disabled.__func__,
    "torch.nn.parameter._ParameterMeta": type(cygrad.nn.Parameter),
    "torch._C._TensorMeta": type,
    "torch.sym_float": float,
    "torch.sym_max": max,
    "torch.sym_min": min,
    **{
        f"torch.nn.modules.module._global{name}": hooks
        for name, hooks in cygrad.nn._dispatch.global_hooks.items()
    },
}


def find(path: str, absent: object) -> Any:
    owner, _, name = path.rpartition(".")
    if name in _HERE.get(owner, "").split():
        return globals()[name]
    if path in _ELSEWHERE:
        module, _, name = _ELSEWHERE[path].partition(":")
        return getattr(importlib.import_module(f"cygrad.{module}".rstrip(".")), name)
    return _PLAIN.get(path, absent)


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _require(error: type[Exception], cond: Any, message: Callable[[], Any] | None = None) -> None:
    if not cond:
        raise error("a condition does not hold" if message is None else str(message()))


_check = functools.partial(_require, RuntimeError)
_check_index = functools.partial(_require, IndexError)
_check_value = functools.partial(_require, ValueError)
_check_type = functools.partial(_require, TypeError)
_check_with = _require
sym_int, sym_not = int, operator.not_


def _check_is_size(i: int, message: Any = None, *, max: int | None = None) -> None:
    _check(i >= 0 and (max is None or i <= max), message)


def DisableTorchFunction() -> Any:
    return cygrad.overrides._switched(enabled=False)


def DisableTorchFunctionSubclass() -> Any:
    return cygrad.overrides._switched(classes_enabled=False)


def _is_torch_function_enabled() -> bool:
    return torch_function.state.enabled and torch_function.state.classes_enabled


def _is_torch_function_mode_enabled() -> bool:
    return torch_function.state.enabled and bool(torch_function.state.modes)


def _len_torch_function_stack() -> int:
    return len(torch_function.state.modes)


def _are_functorch_transforms_active() -> bool:
    return bool(modes.batch_levels())


def is_batchedtensor(tensor: Tensor) -> bool:
    return tensor._is_batched()


is_functorch_wrapped_tensor = is_batchedtensor  # The other transforms use plain tensors.


def _get_default_device() -> str:
    return cygrad.get_default_device().type


def _parse_to(
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    memory_format: Any = None,
) -> tuple[Any, Any, bool, Any]:
    """The arguments of `to` as a device, a dtype, `non_blocking` and a format."""
    for each in args:
        if isinstance(each, Tensor):
            device, dtype = each.device, each.dtype
        elif isinstance(each, cygrad.dtype):
            dtype = each
        elif isinstance(each, bool):
            non_blocking = each
        elif each is not None:
            device = each
    return None if device is None else cygrad.device(device), dtype, non_blocking, memory_format


def _flatten_dense_tensors(tensors: Iterable[Tensor]) -> Tensor:
    return cygrad.cat([each.reshape(-1) for each in tensors])


def _unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    parts = flat.split([each.numel() for each in tensors])
    return tuple(part.view(each.shape) for part, each in zip(parts, tensors, strict=True))


def _element_size(dtype: cygrad.dtype) -> int:
    return dtype.itemsize


def _addindent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


def _generate_state(base_seed: int, worker_id: int) -> list[int]:
    """Four words that seed NumPy in a loader's worker."""
    entropy = [worker_id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    return [*map(int, np.random.SeedSequence(entropy).generate_state(4))]


def _get_torch_home() -> str:
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return str(Path(os.environ.get("TORCH_HOME", f"{caches}/torch")).expanduser())


def get_dir() -> str:
    """The folder in which libraries keep what they download for PyTorch."""
    return f"{_get_torch_home()}/hub"


def _assert_async(condition: Tensor, assert_msg: str = "a tensor is not true") -> None:
    _check(condition, lambda: assert_msg)


def _check_tensor_all(cond: Tensor, message: Callable[[], Any] | None = None) -> None:
    _check(cond.all(), message)


def sym_ite(b: bool, t: Any, f: Any) -> Any:
    return t if b else f


def _shape_as_tensor(tensor: Tensor) -> Tensor:
    return cygrad.tensor(tensor.shape, dtype=cygrad.int64, device="cpu")


def _softmax_backward_data(grad: Tensor, output: Tensor, dim: int, input_dtype: Any) -> Tensor:
    return (output * (grad - (grad * output).sum(dim, keepdim=True))).to(input_dtype)


def _is_alias_of(first: Tensor, second: Tensor) -> bool:
    return first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr()


def _get_available_device_type() -> str | None:
    return "cuda" if cygrad.cuda.is_available() else None


def _rebuild_from_type_v2(func: Callable[..., Any], new_type: type, args: Any, state: Any) -> Any:
    made = func(*args)
    made = made if type(made) is new_type else made.as_subclass(new_type)
    if hasattr(made, "__setstate__"):
        made.__setstate__(state)
    else:
        for part in state if isinstance(state, tuple) else (state,):  # A dict, and slots.
            for name, value in (part or {}).items():
                setattr(made, name, value)
    return made


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be fan_in or fan_out, but got {mode!r}")
    return cygrad.nn.init._calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _get_activation_fn(activation: str) -> Callable[[Tensor], Tensor]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation must be relu or gelu, but got {activation!r}")
    return getattr(cygrad.nn.functional, activation)


def _get_clones(module: cygrad.nn.Module, N: int) -> cygrad.nn.ModuleList:
    return cygrad.nn.ModuleList([copy.deepcopy(module) for _ in range(N)])


def _use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def in_its_mode(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with cygrad.set_grad_enabled(optimizer.defaults["differentiable"]):
            return step(optimizer, *args, **kwargs)

    return in_its_mode


class _DecoratorContextManager(_Mode):
    """A base for blocks that also decorate. One with arguments overrides `clone`."""

    def clone(self) -> Any:
        return type(self)()


def context_decorator(ctx: Any, func: Callable[..., Any]) -> Callable[..., Any]:
    """`func`, run inside a block, or inside those that a function makes."""
    decorator = _DecoratorContextManager()
    vars(decorator)["clone"] = (
        ctx if callable(ctx) and not hasattr(ctx, "__enter__") else lambda: ctx
    )
    return decorator(func)


def _typed_sparse(dtype: cygrad.dtype, *args: Any) -> Tensor:
    """The old constructors, from indices, values and perhaps a size, or from a size alone."""
    if args and isinstance(args[0], Tensor):
        if args[1].dtype is not dtype:
            raise TypeError(f"expected values of {dtype}, but got {args[1].dtype}")
        return cygrad.sparse_coo_tensor(*args)
    size = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args or (0,)
    indices = cygrad.empty(len(size), 0, dtype=cygrad.int64)
    return cygrad.sparse_coo_tensor(indices, cygrad.empty(0, dtype=dtype), size)


FloatTensor = functools.partial(_typed_sparse, cygrad.float32)
DoubleTensor = functools.partial(_typed_sparse, cygrad.float64)
LongTensor = functools.partial(_typed_sparse, cygrad.int64)
