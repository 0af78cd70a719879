"""`__all__` for the modules that gather their names with `import *`."""

from types import ModuleType
from typing import Any


def export_all(namespace: dict[str, Any]) -> None:
    # A type checker would take an `__all__` that it cannot read for an empty one.
    namespace["__all__"] = sorted(
        name
        for name, value in namespace.items()
        if not name.startswith("_") and not isinstance(value, ModuleType)
    )
