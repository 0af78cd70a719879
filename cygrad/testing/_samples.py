"""One call of an entry, as a function of its tensors."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.dispatch.binding import Function
from cygrad._ops.indexing.index_gradients import writable_copy
from cygrad.testing._entries import Entry, Parameter
from cygrad.testing._makers import Makers

Tensors = tuple[Tensor, ...]
TensorFunction = Callable[..., Tensors]


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    nested = isinstance(value, (list, tuple))
    return [tensor for each in value for tensor in tensors_in(each)] if nested else []


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def random_like(tensors: Sequence[Tensor], seed: int = 0) -> Tensors:
    return tuple(
        Makers(each.dtype, each.device, "any", False, seed + i).dense(*each.shape)
        for i, each in enumerate(tensors)
    )


def substitute(value: Any, replacements: dict[int, Tensor]) -> Any:
    if isinstance(value, Tensor):
        return replacements.get(id(value), value)
    if type(value) in (list, tuple):
        return type(value)(substitute(each, replacements) for each in value)
    if type(value) is dict:
        return {key: substitute(each, replacements) for key, each in value.items()}
    return value


class Sample:
    def __init__(
        self,
        entry: Entry,
        text: str,
        domain: str,
        dtype: cygrad.dtype,
        device: Any = "cpu",
        strided: bool = False,
    ) -> None:
        self.entry, self.text, self.domain = entry, text, domain
        self.makers = Makers(dtype, device, domain, strided, zlib.crc32(text.encode()))
        names = {**self.makers.names(), "call": lambda *args, **kwargs: (args, kwargs)}
        # The generator has checked what the text may contain.
        self.args, self.kwargs = eval(f"call({text})", {**names, "__builtins__": {}})
        fixed = set(map(id, self.makers.unbatched))
        self.tensors = [t for t in tensors_in((self.args, self.kwargs)) if id(t) not in fixed]
        constant = {
            id(tensor)
            for parameter, value in self._by_parameter()
            if entry.gradients and parameter.name not in entry.gradients
            for tensor in tensors_in(value)
        }
        self.inputs = [t for t in self.tensors if is_inexact(t) and id(t) not in constant]

    def _by_parameter(self) -> Iterator[tuple[Parameter, Any]]:
        yield from zip(self.entry.parameters, self.args, strict=False)
        for parameter in self.entry.parameters:
            if parameter.name in self.kwargs:
                yield parameter, self.kwargs[parameter.name]

    def call(self, old: Sequence[Tensor], new: Sequence[Tensor], in_place: bool = False) -> Any:
        """The results with the tensors in `old` replaced. The sample's own are never written."""
        replacements = {id(before): after for before, after in zip(old, new, strict=True)}
        for key in replacements.keys() & self.makers.constraints.keys():
            replacements[key] = self.makers.constraints[key](replacements[key])
        args, kwargs = substitute((self.args, self.kwargs), replacements)
        if in_place or self.entry.name.endswith("_"):
            args = (writable_copy(args[0], *tensors_in((args, kwargs))), *args[1:])
        cygrad.manual_seed(0)
        results = Function(self.entry.name, (self.entry.operator,), in_place)(*args, **kwargs)
        return tuple(each.abs() for each in results) if self.makers.phase_free else results

    def __call__(self, *inputs: Tensor) -> Tensors:
        """The floating results, as a function of the inputs that have gradients."""
        results = tensors_in(self.call(self.inputs, inputs))
        return tuple(each for each in results if is_inexact(each))

    def leaves(self) -> Tensors:
        return tuple(each.detach().requires_grad_() for each in self.inputs)

    def __repr__(self) -> str:
        domain = "" if self.domain == "any" else f", domain {self.domain}"
        return f"{self.entry.name}({self.text}) in {self.makers.dtype}{domain}"
