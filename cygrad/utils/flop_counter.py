"""Counts the multiplications and additions in a forward pass's products and convolutions."""

import inspect
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from cygrad._core.dispatch import overriding, torch_function
from cygrad.nn.modules import module as modules

__all__ = ["FlopCounterMode"]
__dir__ = __all__.copy


def _convolution(
    image: Any, weight: Any, _: Any, stride: Any, padding: Any, gaps: Any, *__: Any
) -> int:
    dims = zip(image.shape[2:], weight.shape[2:], stride, padding, gaps, strict=True)
    places = ((size + 2 * pad - gap * (k - 1) - 1) // step + 1 for size, k, step, pad, gap in dims)
    return len(image) * math.prod(places) * weight.numel()


def _attention(query: Any, key: Any, value: Any, *_: object) -> int:
    pairs: int = math.prod(query.shape[:-1]) * key.size(-2)
    return pairs * int(key.size(-1) + value.size(-1))


# The multiplications of the operators that all others come down to, from their arguments.
_PRODUCTS: dict[str, Callable[..., int]] = {
    "mm": lambda left, right, *_: left.numel() * right.size(-1),
    "bmm": lambda left, right, *_: left.numel() * right.size(-1),
    "linear": lambda rows, weight, *_: math.prod(rows.shape[:-1]) * weight.numel(),
    "_convolution": _convolution,
    "_convolution_to_input": lambda x, weight, *_: x.numel() // x.size(1) * weight.numel(),
    "_attention": _attention,
    "_dropping_attention": _attention,
    "_recurrence": lambda inputs, weight, *_: math.prod(inputs.shape[:-1]) * weight.numel(),
}


class FlopCounterMode:
    """Counts within `with`, in all and by module. It cannot count a backward pass, and raises.

    `display` prints a table at the end, of the modules down to `depth`.
    """

    def __init__(self, mods: Any = None, depth: int = 2, display: bool = True) -> None:
        self.depth, self.display = depth, display  # Modules are found as they run, not in `mods`.
        self.flop_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._names: dict[Any, str] = {}
        self._running: list[str] = []

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._undo = ExitStack()
        self._undo.enter_context(modules.register_module_forward_pre_hook(self._begin))
        self._undo.enter_context(modules.register_module_forward_hook(self._end, always_call=True))
        torch_function.state.observers += (self._count,)
        overriding.count_modes(1)
        return self

    def __exit__(self, *error: object) -> None:
        overriding.count_modes(-1)
        torch_function.state.observers = torch_function.state.observers[:-1]
        self._undo.close()
        self._names.clear()
        if self.display:
            print(self.get_table())

    def _begin(self, module: Any, args: Any) -> None:
        if module not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(each, name)
        self._running.append(self._names[module])

    def _end(self, module: Any, args: Any, output: Any) -> None:
        self._running.pop()

    def _count(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if getattr(function, "differentiates", False):
            raise NotImplementedError("cygrad's FlopCounterMode cannot count a backward pass")
        if (name := function.__name__) in _PRODUCTS:
            given = inspect.signature(function).bind(*args, **kwargs).args if kwargs else args
            for owner in {"Global", *self._running}:
                self.flop_counts[owner][name.lstrip("_")] += 2 * _PRODUCTS[name](*given)

    def get_total_flops(self) -> int:
        """The whole count."""
        return sum(self.flop_counts.get("Global", {}).values())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """The counts by the path of a module, or "Global", and then by the name of an operator."""
        return {owner: dict(counts) for owner, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """The count of each module, as text."""
        depth = self.depth if depth is None else depth
        owners = sorted(each for each in self.flop_counts if each.count(".") < depth)
        return "\n".join(f"{each:<40}{self.flop_counts[each].total():>20,}" for each in owners)
