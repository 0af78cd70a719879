"""A bad file loads or raises CheckpointError. CYGRAD_FUZZ_CASES lengthens the fuzzing."""

import contextlib
import io
import os
import pickle
import pickletools
import random
import zipfile

import numpy as np
import pytest

import cygrad as torch
from cygrad.serialization import CheckpointError

from .contents import FILES, contents, described, loaded, members_of, packed, saved
from .test_values import PLAIN_VALUES

CASES = int(os.environ.get("CYGRAD_FUZZ_CASES", "150"))
NAMES = ["version1.safetensors", "bfloat16.safetensors", "torch_zip.pt", "torch_old.pt"]

SAMPLES = {name: (FILES / name).read_bytes() for name in NAMES}
SAMPLES["ours"] = saved([contents(torch), PLAIN_VALUES])
MEMBERS = members_of(SAMPLES["torch_zip.pt"])
SAMPLES["compressed"] = packed(MEMBERS, zipfile.ZIP_DEFLATED)


def with_pickle(code, compression=zipfile.ZIP_STORED):
    return packed({**MEMBERS, "data.pkl": code}, compression)


def text(value):
    return b"X" + len(value).to_bytes(4, "little") + value


def storage(count):
    kind = b"(" + text(b"storage") + b"ctorch\nFloatStorage\n"
    return kind + text(b"0") + text(b"cpu") + b"I%d\ntQ" % count


def tensor(offset, length, stride):
    place = b"I%d\n(I%d\nt(I%d\nt" % (offset, length, stride)
    return b"ctorch._utils\n_rebuild_tensor\n(" + storage(6) + place + b"tR."


def test_the_handwritten_pickles_are_sound():
    assert torch.load(io.BytesIO(with_pickle(tensor(1, 3, 2)))).tolist() == [1, 3, 5]


def test_a_file_cannot_run_code(tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for protocol in (2, 5):
        data = with_pickle(pickle.dumps(Intruder(), protocol))
        with pytest.raises(pickle.UnpicklingError, match=r"mkdir.*runs no code"):
            loaded(data)
    assert not (tmp_path / "ran").exists()


def numbers(*values):
    return b"(" + b"".join(b"I%d\n" % each for each in values) + b"t"


def array_with(shape, data, dtype=b"f4"):
    kind = b"cnumpy\ndtype\n" + text(dtype) + b"\x85R(K\3" + text(b"<") + b"NNNK\0K\0K\x3ftb"
    blank = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n\x85R"
    return blank + b"(K\1" + shape + kind + b"\x89" + data + b"tb."


def test_a_false_flag_does_not_make_an_array_hold_objects():
    array = loaded(with_pickle(array_with(numbers(1), text(b"AAAAAAAA"), b"i8")))
    assert (array.dtype.hasobject, array.tolist()) == (False, [0x4141414141414141])


def expanded(*shape):
    place = b"K\0" + numbers(*shape) + numbers(*[0] * len(shape))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage(6) + place


HUGE = expanded(2**40)
SET = b"c__builtin__\nset\n"
DEQUE = b"ccollections\ndeque\n)R"
BAD_PICKLES = [
    ("more bytes than its storage", tensor(2, 3, 2)),
    ("claims more bytes", tensor(0, 2, -1)),
    ("strides or offset is not valid", tensor(0, 1, 2**64)),
    ("overflow|too large", expanded(2**40, 2**40) + b"tR."),
    ("claims 4398046511104 bytes", storage(2**40) + b"."),
    ("claims 28 bytes, but has 24", storage(7) + b"."),
    ("claims 1099511627776 bytes", b"\x8e" + (2**40).to_bytes(8, "little")),
    ("nested too deep", b"})" + b"\x85" * 20_000 + b"Ns."),
    ("nested too deep", DEQUE * 20_000 + b"a" * 19_999 + b"."),
    ("nested too deep", DEQUE + b"q\0" + (b"h\0" + DEQUE + b"q\0a0") * 20_000 + b"."),
    ("far more memory", b"})" + b"q\0h\0\x86" * 80 + b"Ns."),
    ("far more memory", SET + b"q\0](" + b"K\0" * 5000 + b"e\x85q\1" + b"h\0h\1R" * 999),
    ("far more memory", HUGE + b"\x89N}" + text(b"neg") + b"\x88stR."),
    ("memory or time", b"}(" + b"".join(b"I%d\nN" % (n * 2**61 - n) for n in range(9999)) + b"u."),
    ("out of place", b"c__builtin__\nbytearray\nI%d\n\x85R." % 2**40),
    ("out of place", SET + b"c__builtin__\nrange\n" + numbers(2**40) + b"R\x85R."),
    ("out of place", b"ctorch\nSize\n" + HUGE + b"tR\x85R."),
    ("generator's state", b"ccygrad\nGenerator\n" + text(b"cpu") + b"\x85R" + HUGE + b"tRb."),
    ("invalid literal", b"cfractions\nFraction\n" + text(b"1e999999999") + b"\x85R."),
    ("calls ndarray", b"cnumpy\nndarray\n" + numbers(2**40) + b"R."),
    ("calls Tensor", b"ctorch\nTensor\n" + numbers(2**40) + b"R."),
    ("changes a type", b"ccollections\nOrderedDict\n}b."),
    ("hides a method", b"ccollections\nOrderedDict\n)R}" + text(b"items") + b"Nsb."),
    ("any object.*weights_only=False", array_with(numbers(9), b"]", b"O8")),
    ("cannot reshape", array_with(numbers(2**40), text(b"AAAA"))),
    ("lacks its state", b"cnumpy\ndtype\n" + text(b"f4") + b"\x85R."),
    ("_rebuild_qtensor.*cygrad lacks", b"ctorch._utils\n_rebuild_qtensor\n."),
    ("INST", b"(ios\ngetcwd\n."),
]  # fmt: skip


@pytest.mark.parametrize(("cause", "code"), BAD_PICKLES, ids=[each for each, _ in BAD_PICKLES])
def test_bad_pickles(cause, code):
    with pytest.raises(CheckpointError, match=cause):
        loaded(with_pickle(code))


def test_a_deep_nest_of_lists_loads_and_is_freed():
    nest, depth = loaded(with_pickle(b"]" * 100_000 + b"a" * 99_999 + b".")), 1
    inner = nest
    while inner:
        inner, depth = inner[0], depth + 1
    assert depth == 100_000


def test_what_would_inflate_absurdly_is_refused():
    members = members_of(saved(torch.zeros(10_000_000)))
    with pytest.raises(CheckpointError, match="would inflate to 40000000"):
        loaded(packed(members, zipfile.ZIP_DEFLATED))
    with pytest.raises(CheckpointError, match="would inflate"):
        loaded(with_pickle(b"N" * 2_000_000, zipfile.ZIP_DEFLATED))
    with pytest.raises(CheckpointError, match="far more memory"):
        loaded(with_pickle(b"\x8f" * 900_000, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
@pytest.mark.parametrize("mmap", [False, True])
def test_no_changed_byte_changes_what_is_loaded(tmp_path, name, mmap):
    value, path = {"weight": torch.arange(6.0).view(2, 3), "n": torch.tensor(7)}, tmp_path / name
    torch.save(value, path)
    data, noticed = path.read_bytes(), 0
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        try:
            assert described(torch.load(path, mmap=mmap)) == described(value)
        except CheckpointError:
            noticed += 1
    assert noticed > len(data) / 2


def header(content):
    return len(content).to_bytes(8, "little") + content


BAD_FILES = {
    "empty": b"",
    "neither": b"<!DOCTYPE html><html>",
    "Git LFS": b"version https://git-lfs",
    "header claims 1099511627776": (2**40).to_bytes(8, "little") + b"{}",
    "claims 9000": header(b'{"a":{"dtype":"U8","shape":[9],"data_offsets":[0,9000000]}}'),
    "F8_E4M3": header(b'{"a":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}') + b"\0",
    "format version 2": header(rb'{"__metadata__":{"cygrad":"{\"version\":2}"}}'),
    "not deflate": with_pickle(b"N.", zipfile.ZIP_BZIP2),
    "does not fit": header(b'{"a":{"dtype":"F32","shape":[9],"data_offsets":[0,1]}}') + b"\0",
    "RecursionError": header(b'{"a":' + b"[" * 200_000),
    "CRC": with_pickle(text(b"abc") + b".").replace(b"abc", b"abd"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cause, tmp_path):
    (tmp_path / "bad").write_bytes(BAD_FILES[cause])
    with pytest.raises(CheckpointError, match=f"bad: .*{cause}"):
        torch.load(tmp_path / "bad")


@pytest.mark.parametrize("name", SAMPLES)
def test_every_truncation_is_noticed(name):
    data = SAMPLES[name]
    for length in [*range(32, len(data), len(data) // 60), len(data) - 1]:
        with pytest.raises(CheckpointError, match="truncated"):
            torch.load(io.BytesIO(data[:length]))


def mutated(parts, generator, spare):
    parts = list(parts)
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(parts))
        removed, added = generator.choice([(1, 1), (1, 1), (1, 1), (1, 0), (0, 1)])
        parts[at : at + removed] = [generator.choice(generator.choice([parts, spare]))] * added
    return parts


def touch(value, seen):
    """Read all that was loaded: a view that reached outside its memory could crash here."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, torch.Tensor) and value.numel() < 10**6:
        torch.clone(value)
    elif isinstance(value, np.ndarray) and value.size < 10**6:
        value.copy()
    elif isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            touch(each, seen)


def survive(source):
    with contextlib.suppress(CheckpointError):
        touch(torch.load(source), {})


@pytest.mark.parametrize("name", SAMPLES)
def test_fuzzed_bytes(name, tmp_path):
    data, generator = SAMPLES[name], random.Random(name)
    for case in range(CASES):
        changed = bytes(mutated(data, generator, [*range(256), *b"0123456789-" * 20]))
        (tmp_path / "file").write_bytes(changed)
        survive(tmp_path / "file" if case % 2 else io.BytesIO(changed))


@pytest.mark.parametrize("name", ["torch_zip.pt", "ours"])
def test_fuzzed_instructions(name):
    members, generator = members_of(SAMPLES[name]), random.Random(0)
    code = members["data.pkl"]
    starts = [position for _, _, position in pickletools.genops(code)]
    instructions = [code[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    extremes = [b"I%d\n" % n for n in (-1, 0, 2**31, 2**62, 2**63, -(2**63), 2**200)]
    for _ in range(CASES):
        code = b"".join(mutated(instructions, generator, extremes))
        survive(io.BytesIO(packed({**members, "data.pkl": code})))
