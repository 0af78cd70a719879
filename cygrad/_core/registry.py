"""Every operator by name, private ones included. Generated modules fill it in as they load."""

from types import ModuleType
from typing import Any

# A module, because CPython looks up a module's attributes fastest.
ops: Any = ModuleType("cygrad.ops")
# The package's name in the repr of a dtype, a size or a format. The launcher changes it.
printed_name = "cygrad"


def operator_named(name: str) -> Any:
    # Pickles name this function, so it keeps its name and argument.
    return getattr(ops, name)
