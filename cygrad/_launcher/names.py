"""What a name of PyTorch means when cygrad's module lacks it.

In turn: an answer, a submodule, another name for something that cygrad has, or a placeholder.
`pytorch_names.txt` says which names exist. Inside a module that cygrad lacks, all do.
"""

import functools
import importlib
import pkgutil
from pathlib import Path
from typing import Any

from cygrad._launcher.placeholders import is_special, placeholder

RECORD = Path(__file__).with_name("pytorch_names.txt")
ABSENT = object()
SUBMODULE = "/"


@functools.cache
def _lines() -> dict[str, str]:
    entries = RECORD.read_text("ascii").replace("\n ", " ").splitlines()
    return dict(each.split(":") for each in entries if not each.startswith("#"))


@functools.cache
def recorded(owner: str) -> dict[str, str]:
    """The names in a module or class: each with another dotted name for it, SUBMODULE, or ""."""
    words = _lines().get(owner, "").replace(SUBMODULE, f"={SUBMODULE}").split()
    return {name: meaning for name, _, meaning in (word.partition("=") for word in words)}


def find(owner: str, name: str, is_open: bool) -> Any:
    """The meaning of `owner.name`, or ABSENT."""
    if is_special(name) and name not in recorded(owner):
        return ABSENT
    meaning = recorded(owner).get(name)
    answers = importlib.import_module("cygrad._launcher.answers")
    if (answer := answers.find(f"{owner}.{name}", is_open or meaning == "")) is not ABSENT:
        return answer
    if meaning == SUBMODULE:
        return importlib.import_module(f"{owner}.{name}")
    if meaning:
        return pkgutil.resolve_name(f"torch.{meaning}")
    return placeholder(f"{owner}.{name}", member) if is_open or meaning == "" else ABSENT


def member(owner: str, name: str) -> Any:
    return find(owner, name, True)
