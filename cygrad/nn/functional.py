"""The operators of neural networks, as functions."""

from cygrad._generated.exports_functional import *  # noqa: F403
from cygrad.nn._activations import *  # type: ignore[assignment]  # noqa: F403
from cygrad.nn._multi_head import *  # noqa: F403
from cygrad.nn._noise import *  # noqa: F403
from cygrad.nn._variants import *  # noqa: F403
