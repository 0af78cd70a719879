"""Checks for users' own tests: of values, and of a table of operators."""

from cygrad.testing._closeness import assert_close
from cygrad.testing._suite import check_ops

__all__ = ["assert_close", "check_ops"]
