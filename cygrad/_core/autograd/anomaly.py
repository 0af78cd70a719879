"""Anomaly mode: tying a failure in backward to the forward call that caused it."""

import threading
import warnings
from collections.abc import Sequence
from typing import Any

from cygrad._core.transforms.levels import levels_in, lower


class _Running(threading.local):
    node: Any = None


running = _Running()


def remember_origin(node: Any) -> None:
    import traceback  # noqa: PLC0415

    node.metadata["traceback_"] = traceback.format_stack()[:-1]
    if running.node is not None:
        node.metadata["parent_"] = running.node


def _origin(node: Any) -> str:
    if "traceback_" not in node.metadata:
        return (
            f"Error detected in {node.name()}. No forward pass information available. "
            "Enable detect anomaly during forward pass for more information."
        )
    lines = [f"Error detected in {node.name()}. Traceback of forward call that caused the error:\n"]
    lines += node.metadata["traceback_"]
    while node := node.metadata.get("parent_"):
        lines.append(
            f"\nPrevious calculation was induced by {node.name()}. "
            "Traceback of forward call that induced the previous calculation:\n"
        )
        lines += node.metadata.get("traceback_", [])
    return "".join(lines)


def _has(grad: Any, test: str) -> bool:
    if grad is None:
        return False
    grad = grad._values() if grad._is_sparse() else grad
    return bool(getattr(lower(grad, levels_in(grad)), test)().any())


def check_results(node: Any, grads: Sequence[Any], results: Sequence[Any]) -> None:
    """An infinity may be the true gradient, or be masked later, so it is no error."""
    for position, result in enumerate(results):
        if _has(result, "isnan"):
            raise RuntimeError(
                f"Function '{node.name()}' returned nan values in its {position}th output. If it "
                "belongs to a branch that where() or a mask discards, run backward inside "
                "autograd.strong_zeros().\n" + _origin(node)
            )
        if _has(result, "isinf") and not any(_has(grad, "isinf") for grad in grads):
            warnings.warn(
                f"Function '{node.name()}' returned infinite values in its {position}th output.\n"
                + _origin(node),
                RuntimeWarning,
                stacklevel=2,
            )


def report(node: Any, error: BaseException) -> None:
    origin = _origin(node)
    if origin not in str(error):
        error.add_note(origin)
    warnings.warn(origin, UserWarning, stacklevel=2)
