"""Ways to what loads on first use: storages, the module of a device, and old forms of calls."""

import importlib
from types import ModuleType
from typing import Any

from cygrad._core.dispatch.binding import other_spellings
from cygrad._core.registry import ops
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.tensor import Tensor, install


def untyped_storage(self: Tensor) -> Any:
    """The whole block of memory that this tensor looks into, as bytes."""
    kind = importlib.import_module("cygrad.storage").UntypedStorage
    return kind._behind(self, ops.dtypes["uint8"])


def storage(self: Tensor) -> Any:
    """The whole block of memory that this tensor looks into, in its dtype."""
    return importlib.import_module("cygrad.storage").TypedStorage._behind(self, self.dtype)


def get_device_module(device: Device | str | None = None) -> ModuleType:
    """`cygrad.cuda` or `cygrad.cpu`: for `device`, or else for the best one that is available."""
    if device is None:
        device = "cuda" if importlib.import_module("cygrad.cuda").is_available() else "cpu"
    return importlib.import_module(f"cygrad.{Device(device).type}")


def _modernised(*call: Any) -> Any:
    return importlib.import_module("cygrad._compat.old_calls").modernised(*call)


other_spellings.append(_modernised)
install("untyped_storage", untyped_storage)
install("storage", storage)
