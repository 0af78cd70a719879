"""Calls every public callable with wrong types and absurd counts, and lists what crashes or hangs.

`python -m tests.api.misuse [--part I N] [--seed S] [--calls N] [NAME_PART ...]` prints one line for
each fault. A forked child with capped memory makes the calls, so a fault ends only that child.
"""

import argparse
import contextlib
import functools
import inspect
import mmap
import os
import random
import resource
import signal
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import cygrad as torch
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from tests.api import surface

CPU_SECONDS = 4  # For one call. A loop over an absurd count takes thousands of times as long.
SPARE_BYTES = 400 << 20
# These start processes or wait for others. Their own tests give them bad arguments.
SKIPPED = ("cygrad.distributed.", "cygrad.multiprocessing.")

COUNTS = ["-1", "0", "2**31", "2**40", "2**62", "2**63 - 1", "-2**63", "2**64", "2**70"]
WRONG = [
    *COUNTS, "None", "True", "1.5", "nan", "inf", "1e300", "1j", "'text'", "b'text'", "object()",
    "int", "torch.Tensor", "torch.float16", "torch.bool", "len", "...", "slice(None)", "[]", "()",
    "{}", "[None]", "[[1.0], 2]", "[2**62]", "[2**31, 2**31]", "[-2**63] * 2", "[0] * 70", "loop()",
    "deep()", "shared()", "np.ones(3)", "np.array([object()])", "np.float16(2)",
    "torch.tensor(2**62)", "torch.tensor([2**62, -2**63])", "torch.tensor(nan)", "torch.ones(0)",
    "torch.ones(0, 2**40)", "torch.ones(3, dtype=torch.bool)", "torch.ones(2, 3, dtype=torch.int8)",
    "torch.ones(3, 3, dtype=torch.cfloat)", "torch.ones(2, 3).half()", "torch.ones([1] * 9)",
    "torch.full((3, 3), nan)", "torch.ones(3, requires_grad=True)", "[torch.ones(2), None]",
]  # fmt: skip
FITTING = [
    "torch.ones(3)", "torch.eye(3)", "torch.ones(1, 2, 4, 4)", "torch.tensor([0, 1, 2])", "0", "1",
    "2", "3", "0.5", "(2, 2)", "[torch.ones(3), torch.ones(3)]", "torch.sin",
]  # fmt: skip
# What a parameter with one of these in its name or annotation most likely takes.
GUESSES = {
    "optimizer": "optimizer()", "params": "[torch.ones(3, requires_grad=True)]",
    "Module": "torch.nn.Linear(3, 3)", "Dataset": "range(9)", "Callable": "torch.sin",
    "Distribution": "torch.distributions.Normal(0.0, 1.0)", "Tensor": "torch.eye(3)",
    "input": "torch.eye(3)", "int": "2", "float": "0.5", "bool": "True", "size": "(2, 2)",
}  # fmt: skip
INSTANCES = {
    torch.Tensor: ["torch.eye(3)", "torch.arange(4)", "torch.ones(2, requires_grad=True) * 2"],
    torch.dtype: ["torch.float32"],
    torch.device: ["torch.device('cpu')"],
    torch.UntypedStorage: ["torch.ones(2).untyped_storage()"],
    torch.TypedStorage: ["torch.ones(2).storage()"],
    torch.autograd.graph.Node: ["torch.ones(2, requires_grad=True).exp().grad_fn"],
}


def loop():
    items = []
    items.append(items)
    return items


@functools.cache
def deep():
    return functools.reduce(lambda inner, _: [inner], range(100_000), [])


class Unprintable(list):
    """Python's own `repr` would never end, and error messages call it."""

    __repr__ = object.__repr__


def shared():
    return Unprintable(functools.reduce(lambda inner, _: [inner, inner], range(60), 1.0))


def optimizer():
    return torch.optim.SGD([torch.ones(3, requires_grad=True)], lr=0.1)


def replaced(entry, sample, key, value):
    """The sample's call with one wrong argument, and a backward pass if there is a result."""
    args, kwargs = list(sample.args), dict(sample.kwargs)
    args = [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in args]
    if args and isinstance(args[0], torch.Tensor) and args[0].is_floating_point():
        args[0] = args[0].requires_grad_().clone()
    position = [each.name for each in entry.parameters].index(key)
    if position < len(args):
        args[position] = value
    else:
        kwargs[key] = value
    results = getattr(entry.owner, entry.name)(*args, **kwargs)
    result = results[0] if isinstance(results, tuple) else results
    if result.numel() < 1000:
        result.sum().backward()


def entry_calls(entry, rng, count):
    """An operator's own samples get further than random arguments do."""
    samples = range(len(samples_of(entry, torch.float32))) if entry.calls != [] else ()
    for parameter in entry.parameters if samples else ():
        counts = {"int": COUNTS, "int[]": [f"[{x}] * {n}" for x in COUNTS for n in (1, 2, 3)]}
        values = rng.sample(WRONG, min(count // 3, len(WRONG)))
        for value in values + counts.get(parameter.type, []):
            sample = f"samples_of(target, torch.float32)[{rng.choice(samples)}]"
            yield f"replaced(target, {sample}, {parameter.name!r}, {value})"


def guess(parameter, rng):
    text = f"{parameter.name} {parameter.annotation}"
    found = next((value for word, value in GUESSES.items() if word in text), None)
    return found if found and rng.random() < 0.85 else rng.choice(FITTING)


def argument_lists(function, rng, count, *, skip=0):
    """Plausible arguments with one or two wrong ones among them. Each count takes its turn."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skip:]
    except (TypeError, ValueError):
        parameters = []
    parameters = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    parameters = parameters or [inspect.Parameter("value", inspect.Parameter.VAR_POSITIONAL)]
    counted = [each for each in parameters if "int" in str(each.annotation)]
    turns = [{each: value} for each in counted for value in COUNTS[2:]]
    for _ in range(count):
        turns.append({rng.choice(parameters): rng.choice(WRONG) for _ in range(rng.randint(1, 2))})
    for wrong in turns:
        by_position, by_name = [], []
        for each in parameters:
            value = wrong.get(each) or guess(each, rng)
            if each.kind is not each.KEYWORD_ONLY and each.default is each.empty:
                by_position.append(value)
            elif each in wrong or each.default is each.empty:
                by_name.append(f"{each.name}={value}")
        yield ", ".join(by_position + by_name)


def function_calls(function, rng, count):
    for text in argument_lists(function, rng, count):
        yield f"target({text})"


def class_calls(cls, rng, count):
    yield from function_calls(cls, rng, count)
    instances = INSTANCES.get(cls) or [f"target({fitting_arguments(cls, rng)})"]
    own = [name for name in vars(cls) if surface.is_public(name) or is_compiled(cls)]
    for name in own:
        member = inspect.getattr_static(cls, name)
        if name in ("__class__", "__dict__", "__doc__", "__module__", "__pyx_vtable__"):
            continue
        if callable(getattr(cls, name, None)):
            yield f"target.{name}({rng.choice(WRONG)})"
            yield f"target.{name}(np.ones(3), {rng.choice(FITTING)})"
            for text in argument_lists(getattr(cls, name), rng, count // 2, skip=1):
                yield f"({rng.choice(instances)}).{name}({text})"
        elif hasattr(member, "__get__"):
            yield f"vars(target)[{name!r}].__get__({rng.choice(WRONG)})"
            for value in rng.sample(WRONG, 3):
                yield f"setattr({rng.choice(instances)}, {name!r}, {value})"
        # An instance that its constructor never saw.
        yield f"target.__new__(target).{name}()"


def fitting_arguments(cls, rng):
    try:
        parameters = inspect.signature(cls).parameters.values()
    except (TypeError, ValueError):
        return ""
    required = [x for x in parameters if x.default is x.empty and x.kind <= x.POSITIONAL_OR_KEYWORD]
    return ", ".join(guess(each, rng) for each in required)


def is_compiled(cls):
    return not cls.__flags__ & (1 << 9) or cls.__flags__ & (
        1 << 8
    )  # Not on the heap, or immutable.


def targets():
    """The name, the object and the maker of calls for each thing to try."""
    seen = set()
    for name, value in surface.exported():
        is_operator = hasattr(value, "_overloads")
        wanted = callable(value) and (is_operator or surface.is_ours(value))
        if wanted and id(value) not in seen and not name.startswith(SKIPPED):
            seen.add(id(value))
            yield name, value, class_calls if isinstance(value, type) else function_calls
    for entry in built_in_entries():
        if surface.is_public(entry.name):
            yield f"entry {entry.full_name}", entry, entry_calls


def make_calls(calls, first, progress):
    """In the child. `progress` holds the index of the call that is running."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (size + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    names = {**globals(), "nan": torch.nan, "inf": torch.inf}
    for index in range(first, len(calls)):
        progress[0], (_, names["target"], text) = index, calls[index]
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        signal.alarm(30 * CPU_SECONDS)
        with contextlib.suppress(Exception):
            eval(text, names)
        reset_modes()
    progress[0] = len(calls)


def reset_modes():
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.set_num_threads(1)


def faults_in(calls):
    progress = memoryview(mmap.mmap(-1, 8)).cast("q")
    first = 0
    while first < len(calls):
        if not (child := os.fork()):
            try:
                make_calls(calls, first, progress)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if progress[0] < len(calls):
            hung = -status in (signal.SIGPROF, signal.SIGALRM)
            name, _, text = calls[progress[0]]
            yield f"{'hang' if hung else f'exit {status}'}: {name}: {text}"
        first = progress[0] + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--part", nargs=2, type=int, default=(0, 1))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", type=int, default=12)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    reset_modes()
    chosen = [x for x in targets() if any(part in x[0] for part in options.names or [""])]
    chosen, total = chosen[options.part[0] :: options.part[1]], 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for start in range(0, len(chosen), 40):  # A fresh child forgets the modes that were set.
            calls = [
                (name, target, text)
                for name, target, maker in chosen[start : start + 40]
                for text in maker(
                    target, random.Random(zlib.crc32(name.encode()) + options.seed), options.calls
                )
            ]
            total += len(calls)
            for fault in faults_in(calls):
                print(fault, flush=True)
    print(f"made {total} calls", file=sys.stderr)


if __name__ == "__main__":
    main()
