"""The operators of neural networks, as functions."""

from cygrad._generated.exports_functional import *  # noqa: F403
