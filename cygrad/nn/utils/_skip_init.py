"""Building a module without the cost of initialising it."""

import inspect
from typing import Any, TypeVar

from cygrad.nn.modules.module import Module

Built = TypeVar("Built", bound=Module)


def skip_init(module_cls: type[Built], *args: Any, **kwargs: Any) -> Built:
    """A module whose parameters and buffers have memory but no values yet.

    The class must take a `device`. It is built on the meta device, and then moved with `to_empty`.
    """
    if not (isinstance(module_cls, type) and issubclass(module_cls, Module)):
        raise RuntimeError(f"skip_init takes a subclass of Module, not {module_cls!r}")
    if "device" not in inspect.signature(module_cls).parameters:
        raise RuntimeError(
            f"skip_init needs a 'device' argument, which {module_cls.__name__} lacks"
        )
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
