"""Make a module's tensor a function of other parameters, to constrain it."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from cygrad import Tensor, no_grad
from cygrad.nn.modules.container import ModuleDict, ModuleList
from cygrad.nn.modules.module import Module
from cygrad.nn.parameter import Parameter

__all__ = [
    "ParametrizationList", "cached", "is_parametrized", "register_parametrization",
    "remove_parametrizations", "type_before_parametrizations",
]  # fmt: skip
__dir__ = __all__.copy

_cache: ContextVar[dict[Module, Tensor] | None] = ContextVar("parametrized values", default=None)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once within this block."""
    outer = _cache.get()
    token = _cache.set({} if outer is None else outer)
    try:
        yield
    finally:
        _cache.reset(token)


class ParametrizationList(ModuleList):
    """The functions that make one tensor, and what they start from.

    That is `original`, or `original0`, `original1`... if the first function takes several tensors.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList requires one or more modules.")
        super().__init__(modules)
        start = self._invert(original.detach(), strict=False)
        self.is_tensor = isinstance(start, Tensor)
        parts = [start] if self.is_tensor else list(start)
        self._names = (
            ["original"] if self.is_tensor else [f"original{i}" for i in range(len(parts))]
        )
        if not unsafe:
            _check_like(self._compute(parts), original)
        if self.is_tensor:  # The same object, which an optimiser may hold.
            original.data = start
            parts = [original]
        for name, part in zip(self._names, parts, strict=True):
            if not isinstance(original, Parameter):
                self.register_buffer(name, part)
            else:
                setattr(
                    self,
                    name,
                    part if part is original else Parameter(part, original.requires_grad),
                )

    @no_grad()
    def _invert(self, value: Any, strict: bool) -> Any:
        for module in list(self)[::-1]:
            if hasattr(module, "right_inverse"):
                with contextlib.suppress(*(() if strict else (NotImplementedError,))):
                    value = module.right_inverse(value)
            elif strict:
                raise RuntimeError(f"{type(module).__name__} does not implement right_inverse.")
        return value

    def _compute(self, parts: Sequence[Tensor]) -> Tensor:
        first, *rest = self
        value = first(*parts)
        for module in rest:
            value = module(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the functions give `value`."""
        start = self._invert(value, strict=True)
        for name, part in zip(self._names, [start] if self.is_tensor else start, strict=True):
            getattr(self, name).data = part

    def forward(self) -> Tensor:
        return self._compute([getattr(self, name) for name in self._names])


def _check_like(value: Any, original: Tensor) -> None:
    if not isinstance(value, Tensor) or (value.shape, value.dtype) != (
        original.shape,
        original.dtype,
    ):
        raise ValueError(
            f"a parametrization must return a tensor of {original.shape} and {original.dtype}, "
            "unless unsafe=True"
        )


def _computed_attribute(name: str) -> property:
    def read(module: Module) -> Tensor:
        functions, cache = module.parametrizations[name], _cache.get()
        if cache is None:
            return functions()
        if functions not in cache:
            cache[functions] = functions()
        return cache[functions]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _deepcopy(module: Module, memo: dict[int, Any]) -> Module:
    made = memo[id(module)] = type(module).__new__(type(module))
    vars(made).update(copy.deepcopy(vars(module), memo))
    return made


def _refuse_pickle(module: Module) -> None:
    raise RuntimeError("a parametrized module can only be saved through its state_dict()")


def _fit_class(module: Module, base: type) -> None:
    """Give the module a class with a property for each parametrized tensor."""
    if not module.parametrizations:
        del module.parametrizations
        module.__class__ = base
        return
    members: dict[str, Any] = {name: _computed_attribute(name) for name in module.parametrizations}
    members.update(__deepcopy__=_deepcopy, __getstate__=_refuse_pickle)
    module.__class__ = type(f"Parametrized{base.__name__}", (base,), members)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """From now on, reading the tensor calls `parametrization` on its earlier value.

    If that has a `right_inverse`, the tensor can be assigned to. `unsafe` lets the shape and the
    dtype change.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            value = getattr(module, tensor_name)
            _check_like(parametrization(value), value)
        module.parametrizations[tensor_name].append(parametrization)
        return module
    original = {**module._parameters, **module._buffers}.get(tensor_name)
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer '{tensor_name}'")
    base = type_before_parametrizations(module)
    functions = ParametrizationList([parametrization], original, unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = functions
    _fit_class(module, base)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether this tensor of the module, or any, has a parametrization."""
    found = getattr(module, "parametrizations", None)
    return isinstance(found, ModuleDict) and (tensor_name is None or tensor_name in found)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Make the tensor ordinary again, with its present value or else that of its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization on {tensor_name}")
    functions = module.parametrizations[tensor_name]
    if not (functions.is_tensor or leave_parametrized):
        raise ValueError("a tensor that is made from several can only be left parametrized")
    restored = functions.original if functions.is_tensor else functions.original0
    if leave_parametrized:
        with no_grad():
            value = functions()
        if functions.is_tensor:
            restored.data = value
        else:
            restored = (
                Parameter(value, restored.requires_grad)
                if isinstance(restored, Parameter)
                else value
            )
    base = type_before_parametrizations(module)
    del module.parametrizations[tensor_name]
    _fit_class(module, base)
    if isinstance(restored, Parameter):
        module.register_parameter(tensor_name, restored)
    else:
        module.register_buffer(tensor_name, restored)
    return module
