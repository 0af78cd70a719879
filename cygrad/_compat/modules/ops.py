"""The operators that `library.custom_op` has made: `ops.namespace.name`."""

from typing import Any

from cygrad import library

__all__: list[str] = []
__dir__ = __all__.copy


class _Namespace:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        path = f"{vars(self).get('_name')}::{name}"
        if path not in library._defined:
            raise AttributeError(f"cygrad has no operator {path}")
        return library._defined[path]


def __getattr__(name: str) -> Any:
    # These are PyTorch's own. Any other namespace exists as soon as it is named.
    if name.startswith("_") or name in _PYTORCHS:
        raise AttributeError(f"cygrad lacks ops.{name}")
    return _Namespace(name)


_PYTORCHS = (
    "aten", "c10d", "c10d_functional", "higher_order", "import_module", "load_library", "prim",
    "prims", "profiler", "quantized",
)  # fmt: skip
