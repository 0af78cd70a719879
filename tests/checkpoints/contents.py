"""What the kept files hold. They were written once, and must never be written again.

version1.safetensors: `cygrad.save(contents(cygrad), path)`.
torch_zip.pt: PyTorch 2.13's `torch.save(foreign_contents(torch), path)`.
torch_old.pt: the same, with `_use_new_zipfile_serialization=False`.
bfloat16.safetensors: `safetensors.torch.save_file` of {"x": [1.5, -2] in bfloat16, "n": [3]}.
"""

from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np

FILES = Path(__file__).parent / "files"
DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64",
    "complex64", "complex128",
]  # fmt: skip


def contents(torch):
    weight = torch.nn.Parameter(torch.arange(6.0).view(2, 3))
    block = torch.arange(12).view(3, 4)
    model = OrderedDict(embed=weight.detach(), head=weight.detach())
    model._metadata = {"": {"version": 1}}
    return {
        "model": model,
        "weight": weight,
        "views": [block[1:], block[:, 2], block[2].expand(2, 4)],
        "dtypes": {name: torch.tensor([0, 1]).to(getattr(torch, name)) for name in DTYPES},
        "shapes": [torch.tensor(1j, dtype=torch.complex128), torch.ones(0, 3), torch.eye(3, 2).t()],
        "plain": [None, True, 2**70, -0.0, float("inf"), 1 - 2j, "é", b"\0\xff", bytearray(b"a")],
        (1, "key"): (Counter([3, 3]), {4}, frozenset([5]), range(1, 9, 2)),
        "torch": [torch.Size([2]), torch.float16, torch.device("cuda:1")],
        "numpy": [np.arange(4, dtype="uint32").reshape(2, 2).T, np.float64(0.5)],
    }


def foreign_contents(torch):
    """For cygrad, the values that loading gives."""
    narrow = torch.bfloat16 if torch.__name__ == "torch" else None
    return {
        **contents(torch),
        "bfloat16": torch.tensor([1.5, -2], dtype=narrow),
        "conjugate": torch.tensor([1 + 2j]).conj(),
    }


def described(value):
    """A form in which equal means the same types and values."""
    if isinstance(value, dict):
        items = [(key, described(each)) for key, each in value.items()]
        return type(value), items, getattr(value, "_metadata", None)
    if isinstance(value, (list, tuple)):
        return type(value), [described(each) for each in value]
    if hasattr(value, "tolist"):
        return (
            type(value),
            value.dtype,
            value.shape,
            value.tolist(),
            getattr(value, "requires_grad", 0),
        )
    return type(value), repr(value)
