"""Linear algebra on matrices and batches of them, which fill the last two dims."""

from cygrad._generated.exports_linalg import *  # noqa: F403
from cygrad._ops.matrices import LinAlgError as LinAlgError
