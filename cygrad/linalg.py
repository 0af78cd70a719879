"""Linear algebra on matrices and batches of them, which fill the last two dims."""

from cygrad._core.dispatch.overriding import make_overridable as _make_overridable
from cygrad._generated.exports_linalg import *  # noqa: F403
from cygrad._namespaces import export_all as _export_all
from cygrad._ops.decompositions.matrices import LinAlgError as LinAlgError

_make_overridable(globals())
_export_all(globals())
