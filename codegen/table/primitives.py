"""An entry that names a primitive also gives its signature: the results, then the arguments."""

import re

from ..model import Entry, Parameter, ParameterType

# The letters of launch.h.
_LETTERS = {
    ParameterType.TENSOR: "r",
    ParameterType.MASK: "r",
    ParameterType.INTEGER: "i",
    ParameterType.BOOLEAN: "i",
    ParameterType.FLOAT: "f",
    ParameterType.INTEGER_LIST: "l",
    ParameterType.STRING: "s",
}


def _letter(parameter: Parameter) -> str | None:
    letter = _LETTERS.get(parameter.type)
    if not parameter.optional or letter == "r":
        return letter
    return letter.upper() if letter in ("i", "f") else None


def letters_of(entry: Entry) -> str:
    letters = "".join(_letter(each) or "" for each in entry.signature.parameters)
    return "u" + letters[1:] if entry.mutates else letters


def result_count(entry: Entry) -> int:
    return 0 if entry.mutates else len(entry.signature.results)


def check_primitive(entry: Entry) -> None:
    parameters = entry.signature.parameters
    if not entry.primitive:
        if entry.allocate or entry.raises:
            raise entry.place.error("'allocate' and 'raises' describe a 'primitive'; name one")
        return
    if not re.fullmatch(r"[a-z]\w*", entry.primitive, re.ASCII):
        raise entry.place.error("'primitive' is the name of a kernel, such as avg_pool")
    if entry.style == "pointwise" or entry.view:
        raise entry.place.error("a pointwise entry or a view takes no 'primitive'")
    if entry.signature.returns not in ("Tensor", "tuple"):
        raise entry.place.error("a primitive has a fixed number of results")
    if (entry.allocate is None) != entry.mutates:
        raise entry.place.error("a primitive needs 'allocate', unless it writes to its argument")
    if not parameters or _letter(parameters[0]) != "r" or parameters[0].optional:
        raise entry.place.error("a primitive takes a tensor first")
    for each in parameters:
        if _letter(each) is None:
            kind = each.type.value + "?" * each.optional
            raise entry.place.error(f"a primitive cannot take the {kind} {each.name!r}")
