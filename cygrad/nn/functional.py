"""The operators of neural networks, as functions."""

import typing as _typing

from cygrad._core.dispatch.overriding import make_overridable as _make_overridable
from cygrad._namespaces import export_all as _export_all

if _typing.TYPE_CHECKING:  # A type checker keeps the first meaning of a name, and Python the last.
    from cygrad.nn._activations import *  # noqa: F403

from cygrad._generated.exports_functional import *  # type: ignore[assignment]  # noqa: F403
from cygrad.nn._activations import *  # noqa: F403
from cygrad.nn._multi_head import *  # noqa: F403
from cygrad.nn._noise import *  # noqa: F403
from cygrad.nn._variants import *  # noqa: F403

_make_overridable(globals())
_export_all(globals())
