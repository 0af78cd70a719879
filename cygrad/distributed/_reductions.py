"""The ways to combine tensors, and how each is asked of a library that lacks some dtypes."""

import enum

import cygrad
from cygrad import Tensor


class ReduceOp(enum.Enum):
    """How the ranks' tensors are combined, element by element."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    BAND = 5
    BOR = 6
    BXOR = 7


ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]  # PyTorch's type of the members.
_BITWISE = (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)


def working_dtype(dtype: cygrad.dtype) -> cygrad.dtype:
    """The dtype in which values are combined. Not every MPI has floats of 16 bits."""
    return cygrad.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def operation_name(op: ReduceOp, dtype: cygrad.dtype) -> str:
    """What MPI and NCCL call the operation. An average is a sum, which `finished` divides."""
    if not isinstance(op, ReduceOp):
        raise TypeError(f"op must be a ReduceOp, not {type(op).__name__}")
    if dtype.is_complex and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"{op} is not defined for complex tensors")
    is_inexact = dtype.is_floating_point or dtype.is_complex
    if op in (_BITWISE if is_inexact else (ReduceOp.AVG,)):
        raise RuntimeError(f"{op} is not defined for {dtype}")
    if dtype is cygrad.bool and op in (ReduceOp.SUM, ReduceOp.PRODUCT):
        return "MAX" if op is ReduceOp.SUM else "MIN"
    return {ReduceOp.AVG: "SUM", ReduceOp.PRODUCT: "PROD"}.get(op, op.name)


def finished(total: Tensor, op: ReduceOp, ranks: int) -> Tensor:
    return total / ranks if op is ReduceOp.AVG else total


def elements_of(flat: Tensor) -> tuple[int, str]:
    """How many real numbers a tensor holds, and the name of their type, such as FLOAT32."""
    dtype, parts = flat.dtype, 2 if flat.is_complex() else 1
    if dtype.is_floating_point or dtype.is_complex:
        kind = "FLOAT"
    else:
        kind = "INT" if dtype.is_signed else "UINT"
    return flat.numel() * parts, f"{kind}{8 * dtype.itemsize // parts}"
