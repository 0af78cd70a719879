"""What the kept files hold. They were written once, and must never be written again.

version1.safetensors: `cygrad.save(contents(cygrad), path)`, when that wrote format version 1.
version1_run.safetensors: likewise, of `run(cygrad)` and the next draws of its generators.
torch_model.pt: PyTorch 2.13's `torch.save` of `model(torch)`, an input and its output.
torch_zip.pt: PyTorch 2.13's `torch.save(foreign_contents(torch), path)`.
torch_old.pt: the same, with `_use_new_zipfile_serialization=False`.
bfloat16.safetensors: `safetensors.torch.save_file` of {"x": [1.5, -2] in bfloat16, "n": [3]}.
"""

import io
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np

import cygrad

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
    """With what version 1 could not hold."""
    return {
        **contents(torch),
        "bfloat16": torch.tensor([1.5, -2], dtype=torch.bfloat16),
        "conjugate": torch.tensor([1 + 2j]).conj(),
    }


def run(torch):
    """A model, its optimiser and its schedule after one step."""
    torch.manual_seed(5)
    net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.AdamW(net.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 2])
    net(torch.randn(4, 2)).square().sum().backward()
    optimizer.step()
    scheduler.step()
    return net, optimizer, scheduler


def model(torch):
    nn = torch.nn
    return nn.Sequential(
        nn.utils.spectral_norm(nn.Conv1d(2, 2, 2, padding="same", padding_mode="reflect")),
        nn.TransformerEncoderLayer(4, 2, 3, activation="gelu"),
        nn.Flatten(),
        nn.LSTM(8, 2, bidirectional=True),
    ).eval()


def saved(value, **options):
    file = io.BytesIO()
    cygrad.save(value, file, **options)
    return file.getvalue()


def loaded(data, *args, **options):
    return cygrad.load(io.BytesIO(data), *args, **options)


def round_trip(value, **options):
    return loaded(saved(value), **options)


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def packed(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(f"archive/{name}", data)
    return file.getvalue()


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
