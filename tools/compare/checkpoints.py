"""Checkpoints both ways with PyTorch: values, shared memory, whole models and training states."""

import argparse
import contextlib
import importlib
import io
import itertools
import os
import pickletools
import re
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

import cygrad
from tools.compare import modules, optimisers
from tools.compare._module_cases import CASES, RANDOM_IN_TRAINING
from tools.compare.dlpack import DTYPES

Case = tuple[str, Callable[[], None]]

FORMS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "default": ({}, {}),
    "mapped": ({}, {"mmap": True}),
    "older format": ({"_use_new_zipfile_serialization": False}, {}),
    "protocol 5": ({"pickle_protocol": 5}, {"weights_only": False}),
}
# Lambdas do not pickle, PyTorch cannot step its own LBFGS after it, and its CyclicLR is private.
NEVER_WHOLE = "Lambda|Multiplicative|LBFGS|Cyclic"
LAUNCHED = """
import sys, torch
model, x = torch.load(sys.argv[1], weights_only=False)
torch.save([model, model(x), torch.__version__], sys.argv[1])
"""


def carried(giver: Any, taker: Any, value: Any, form: str = "default", **loading: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        giver.save(value, Path(folder, "file"), **FORMS[form][0])
        return taker.load(Path(folder, "file"), **FORMS[form][1] | loading)


def described(value: Any) -> Any:
    """A form that is equal for the two libraries' counterparts."""
    name, extra = type(value).__name__, getattr(value, "__dict__", None)
    extra = {key: described(each) for key, each in extra.items()} if extra else None
    if isinstance(value, dict):
        return name, [(key, described(each)) for key, each in value.items()], extra
    if isinstance(value, (list, tuple)):
        return name, [described(each) for each in value]
    if hasattr(value, "requires_grad"):
        facts = described(value.dtype), tuple(value.shape), value.requires_grad, value.is_leaf
        return name, facts, value.tolist(), extra
    return name, repr(value).replace("cygrad", "torch")


def values(library: Any) -> dict[str, Any]:
    x, marked = library.arange(24.0).view(2, 3, 4), library.ones(2)
    weight = library.nn.Parameter(library.ones(2))
    marked.note, weight.no_decay = {"mask": library.zeros(1)}, True
    return {
        "dtypes": [library.arange(3).to(getattr(library, name)) for name in DTYPES.split()],
        "views": [x, x.permute(2, 0, 1), x[1, 2, 3], x[:, 1, ::2], x[0, 0].expand(3, 4), x[:0]],
        "slices": [library.eye(9)[:, 2], library.arange(9).unfold(0, 3, 2)],
        "conjugate": library.tensor([1 + 2j]).conj(),
        "tracked": [library.ones(1, requires_grad=True), weight, marked],
        "state": library.nn.BatchNorm1d(2).state_dict(),
        "names": [x.shape, x.dtype, x.layout, library.device("cuda:1"), library.device("cpu")],
        "plain": [None, 2**70, -0.0, 1j, "é", b"\xff", bytearray(b"a"), {1}, Counter("aa")],
    }


def check_values(giver: Any, taker: Any, form: str) -> None:
    found = carried(giver, taker, values(giver), form)
    for key, expected in values(taker).items():
        assert described(found[key]) == described(expected), f"{key} became {found[key]}"
    whole, *views, _ = found["views"]
    whole.fill_(-1)
    assert all((each == -1).all() for each in views), "views no longer share their memory"
    assert [each.stride() for each in views] == [x.stride() for x in values(taker)["views"][1:-1]]


def check_awkward_memory(form: str) -> None:
    array, z = np.arange(4.0), cygrad.tensor([1 + 2j, 3 + 4j])
    given = [cygrad.from_numpy(array), cygrad.from_numpy(array[::-1]), z, z.imag]
    found = carried(cygrad, torch, given, form)
    assert described(found) == described(given), f"they became {found}"
    found[2].mul_(2)
    assert found[3].tolist() == [4, 8], "two dtypes no longer share their memory"


def check_classes(giver: Any, taker: Any) -> None:
    def define(library: Any) -> Any:
        globals()["Image"] = type("Image", (library.Tensor,), {"__module__": __name__})
        return globals()["Image"]

    image, file = (
        giver.Tensor._make_subclass(define(giver), giver.ones(2), giver is cygrad),
        io.BytesIO(),
    )
    image.note = 1
    options = argparse.Namespace(out=Path("a"), rows=np.arange(99_999.0))
    giver.save([image, options, giver.eye(2).max(0)], file)
    kind = define(taker)
    found = taker.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert described(found[0]) == described(image), f"the subclass became {found[0]!r}"
    assert found[1].out == options.out and np.array_equal(found[1].rows, options.rows)
    assert found[2].indices.tolist() == [0, 1]
    layers = [taker.nn.Sequential, taker.nn.Flatten, taker.nn.Linear]
    model = giver.nn.Sequential(giver.nn.Flatten(), giver.nn.Linear(2, 2))
    with taker.serialization.safe_globals([kind, *layers]):
        assert repr(carried(giver, taker, model)) == repr(model)


def check_names(data: bytes) -> None:
    """Each class must have the very name that `safe_globals` knows it by in PyTorch."""
    for opcode, path, _ in pickletools.genops(
        zipfile.ZipFile(io.BytesIO(data)).read("archive/data.pkl")
    ):
        if opcode.name == "GLOBAL" and str(path).startswith(("torch.", "cygrad")):
            module, name = str(path).split()
            assert module.startswith("torch"), f"the file names {path}"
            found = getattr(importlib.import_module(module), name)
            assert not isinstance(found, type) or found.__module__ == module, f"{path} is an alias"


def check_model(giver: Any, taker: Any, constructor: str, arguments: str) -> None:
    model = eval(constructor, modules.scope(giver, 9))
    if "Lazy" in constructor:
        eval(f"model({arguments})", modules.scope(giver, 9) | {"model": model})
    giver.save(model, file := io.BytesIO())
    if giver is cygrad:
        check_names(file.getvalue())
    twin = taker.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert isinstance(twin, taker.nn.Module) and repr(twin)
    trains = not re.search(RANDOM_IN_TRAINING, constructor)
    seen = [modules.observe(*each, arguments, trains) for each in ((giver, model), (taker, twin))]
    for (name, expected), (_, actual) in zip(*seen, strict=True):
        arrays = modules.as_array(actual), modules.as_array(expected)
        np.testing.assert_allclose(*arrays, err_msg=name, strict=True, **modules.TOLERANCE)


def doubled(module: Any, args: Any, kwargs: Any, result: Any) -> Any:
    return result * 2


def ignore(*arguments: Any) -> None:
    pass


def check_hooks(giver: Any, taker: Any) -> None:
    model = giver.nn.Tanh()
    model.handle = model.register_forward_hook(doubled, with_kwargs=True)
    model.register_full_backward_hook(ignore)
    model.activations = [giver.tanh, giver.nn.functional.gelu, giver.linalg.norm, giver.Tensor.sin]
    twin, x = carried(giver, taker, model, weights_only=False), taker.ones(1)
    assert twin(x) == 2 * x.tanh(), "the hook did not run"
    twin.handle.remove()
    assert twin(x) == x.tanh(), "the hook was not removed"
    assert twin.activations == [
        taker.tanh,
        taker.nn.functional.gelu,
        taker.linalg.norm,
        taker.Tensor.sin,
    ]


def check_training(giver: Any, taker: Any, name: str, schedule: Any, is_whole: bool) -> None:
    def start(library: Any) -> list[Any]:
        model = library.nn.Linear(3, 2)
        groups = [{"params": [each]} for each in model.parameters()][: 1 if name == "LBFGS" else 2]
        optimizer = getattr(library.optim, name)(groups, lr=0.05)
        return [model, optimizer, schedule(library.optim.lr_scheduler, optimizer)]

    def train(library: Any, model: Any, optimizer: Any, scheduler: Any) -> Any:
        def loss() -> Any:
            optimizer.zero_grad()
            (value := (model(library.eye(3)) - 1).pow(4).sum()).backward()
            return value

        for _ in range(3):
            optimizer.step(loss)
            scheduler.step(*[1.0] * ("Plateau" in type(scheduler).__name__))
        return model.weight.detach().numpy()

    train(giver, *(parts := start(giver)))
    if is_whole:
        twins = carried(giver, taker, parts, weights_only=False)
    else:
        states, twins = carried(giver, taker, [x.state_dict() for x in parts]), start(taker)
        for twin, state in zip(twins, states, strict=True):
            twin.load_state_dict(state)
    np.testing.assert_allclose(train(taker, *twins), train(giver, *parts), rtol=1e-5)


def check_other_files(folder: Path) -> None:
    path, x = folder / "file.safetensors", cygrad.rand(2, 3)
    given = {"a": x, "b": x, "c": x.t()}
    cygrad.save(given, path)
    found = safetensors.torch.load_file(path)
    assert described({key: found[key] for key in given}) == described(given)
    torch.serialization.set_crc32_options(False)
    try:
        assert carried(torch, cygrad, torch.ones(2)).tolist() == [1, 1]
    finally:
        torch.serialization.set_crc32_options(True)


def check_launcher(folder: Path) -> None:
    model, x = torch.nn.TransformerEncoderLayer(4, 2, 8).eval(), torch.rand(3, 2, 4)
    torch.save([model, x], path := folder / "launched")
    subprocess.run([sys.executable, "-m", "cygrad", "-c", LAUNCHED, os.fspath(path)], check=True)
    twin, result, _ = torch.load(path, weights_only=False)
    torch.testing.assert_close([twin(x), result], [model(x)] * 2)


def cases(folder: Path) -> Iterator[Case]:
    yield "other files", partial(check_other_files, folder)
    yield "the launcher", partial(check_launcher, folder)
    yield from ((f"awkward memory, {x}", partial(check_awkward_memory, x)) for x in FORMS)
    trainings = [(name, "StepLR") for name in [*optimisers.OPTIMISERS, "LBFGS"]]
    trainings += [("AdamW", each) for each in optimisers.SCHEDULES]
    pairs: list[tuple[Any, Any]] = [(cygrad, torch), (torch, cygrad)]
    for pair in pairs:
        label = f"from {pair[0].__name__}"
        yield from ((f"{label}, {form}", partial(check_values, *pair, form)) for form in FORMS)
        yield f"{label}, classes", partial(check_classes, *pair)
        yield f"{label}, hooks", partial(check_hooks, *pair)
        for constructor, arguments in CASES:
            if "parametriz" not in constructor:  # Neither library pickles these.
                yield f"{label}, {constructor}", partial(check_model, *pair, constructor, arguments)
        for (name, schedule), is_whole in itertools.product(trainings, (False, True)):
            if not (is_whole and re.search(NEVER_WHOLE, name + schedule)):
                check = partial(
                    check_training, *pair, name, optimisers.SCHEDULES[schedule], is_whole
                )
                yield f"{label}, {name}, {schedule}{', whole' * is_whole}", check


@contextlib.contextmanager
def in_float64() -> Iterator[None]:
    for library in cygrad, torch:
        library.set_default_dtype(library.float64)
    try:
        yield
    finally:
        for library in cygrad, torch:
            library.set_default_dtype(library.float32)


def main() -> int:
    """Print each fault, and return 1 if there is any."""
    faults = count = 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), in_float64():
        warnings.simplefilter("ignore")
        for name, check in cases(Path(folder)):
            count += 1
            try:
                check()
            except Exception as error:
                faults += 1
                print(f"{name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    print(f"checkpoints: {faults} faults in {count} exchanges")
    return int(bool(faults))
