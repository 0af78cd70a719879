"""Special functions, under the names that SciPy gives them."""

from cygrad._api.polynomials import *  # noqa: F403
from cygrad._generated.exports_special import *  # noqa: F403
