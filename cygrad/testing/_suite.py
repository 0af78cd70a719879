"""The checks that follow from a table, for the built-in one and for users' own."""

import textwrap
from types import ModuleType

import cygrad
from cygrad.testing import _gradient_checks, _sweep_check, _transform_checks
from cygrad.testing._checking import Check
from cygrad.testing._entries import Entry, entries_of

CHECKS = [
    each
    for module in (_gradient_checks, _sweep_check, _transform_checks)
    for each in vars(module).values()
    if isinstance(each, Check)
]


def check_ops(module: ModuleType, *, device: str | cygrad.device = "cpu") -> None:
    """Test every operator of a module that `load_ops` returned, on `device`.

    It compares first and second derivatives and tangents with finite differences, the fused
    backward pass with the differentiable one, `vmap` with a loop, and each dtype, layout and
    in-place form with the others. Inputs come from each entry's `samples`, or are chosen to suit
    it. Raises AssertionError, which gives the line and the first fault of each entry that fails.
    """
    if not (isinstance(module, ModuleType) and "__entries__" in vars(module)):
        raise TypeError(f"check_ops takes a module that load_ops returned, but got {module!r}")
    place = cygrad.empty(0, device=device).device
    entries = entries_of(module, module.__entries__)
    with cygrad.random.fork_rng(), cygrad.inference_mode(False), cygrad.enable_grad():
        faults = {entry: fault for entry in entries if (fault := _first_fault(entry, place))}
    if faults:
        reports = [
            f"{module.__file__}:{entry.line}: in entry {entry.full_name!r}: {fault}"
            for entry, fault in faults.items()
        ]
        raise AssertionError("\n".join([f"{len(faults)} of {len(entries)} entries fail", *reports]))


def _first_fault(entry: Entry, device: cygrad.device) -> str | None:
    for check in CHECKS:
        try:
            if check.applies_to(entry):
                check.run(entry, device)
        except Exception as error:
            kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            details = "\n".join([*getattr(error, "__notes__", ()), f"{kind}{error}"])
            claim = check.name.replace("_", " ")
            return f"the check that {claim} fails\n{textwrap.indent(details, '    ')}"
    return None
