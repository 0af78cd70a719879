"""Special functions, under the names that SciPy gives them."""

from cygrad._core.dispatch.overriding import make_overridable as _make_overridable
from cygrad._generated.exports_special import *  # noqa: F403
from cygrad._namespaces import export_all as _export_all
from cygrad._ops.special_functions.polynomials import *  # noqa: F403

_make_overridable(globals())
_export_all(globals())
