"""A bad file loads or raises CheckpointError. CYGRAD_FUZZ_CASES lengthens the fuzzing."""

import contextlib
import io
import os
import pickle
import pickletools
import random
import zipfile

import pytest

import cygrad as torch
from cygrad.serialization import CheckpointError

from .contents import FILES

CASES = int(os.environ.get("CYGRAD_FUZZ_CASES", "150"))
NAMES = ["version1.safetensors", "bfloat16.safetensors", "torch_zip.pt", "torch_old.pt"]

with zipfile.ZipFile(FILES / "torch_zip.pt") as archive:
    MEMBERS = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def with_pickle(code, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in {**MEMBERS, "data.pkl": code}.items():
            archive.writestr(f"archive/{name}", data)
    return file.getvalue()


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
        with pytest.raises(pickle.UnpicklingError, match=r"mkdir.*never runs code"):
            torch.load(io.BytesIO(data), weights_only=False)
    assert not (tmp_path / "ran").exists()


BAD_PICKLES = {
    "more bytes than its storage": tensor(2, 3, 2),
    "claims more bytes": tensor(0, 2, -1),
    "storages claim more bytes": storage(2**40) + b".",
    "claims 28 bytes, but has 24": storage(7) + b".",
    "expected .* bytes": b"\x8e" + (2**40).to_bytes(8, "little"),
    "huge key": b"})" + b"\x85" * 20_000 + b"Ns.",
    "a set has a huge key": b"})" + b"q\0h\0\x86" * 80 + b"Ns.",
    "far more memory": b"(c__builtin__\nset\nq\0]("
    + b"K\0" * 5000
    + b"e\x85q\1"
    + b"h\0h\1R" * 999,
    "sets attributes on a Builder": b"ccollections\nOrderedDict\n}b.",
    "not a plain number": b"cnumpy\ndtype\n" + text(b"O8") + b"\x85R.",
    "INST": b"(ios\ngetcwd\n.",
}


@pytest.mark.parametrize("cause", BAD_PICKLES)
def test_bad_pickles(cause):
    with pytest.raises(CheckpointError, match=cause):
        torch.load(io.BytesIO(with_pickle(BAD_PICKLES[cause])))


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
    "compressed": with_pickle(b"N.", zipfile.ZIP_DEFLATED),
    "CRC": with_pickle(text(b"abc") + b".").replace(b"abc", b"abd"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cause, tmp_path):
    (tmp_path / "bad").write_bytes(BAD_FILES[cause])
    with pytest.raises(CheckpointError, match=f"bad: .*{cause}"):
        torch.load(tmp_path / "bad")


@pytest.mark.parametrize("name", NAMES)
def test_every_truncation_is_noticed(name):
    data = (FILES / name).read_bytes()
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
        value.detach().clone()
    elif isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            touch(each, seen)


def survive(source):
    with contextlib.suppress(CheckpointError):
        touch(torch.load(source), {})


@pytest.mark.parametrize("name", NAMES)
def test_fuzzed_bytes(name, tmp_path):
    data, generator = (FILES / name).read_bytes(), random.Random(name)
    for case in range(CASES):
        changed = bytes(mutated(data, generator, [*range(256), *b"0123456789-" * 20]))
        (tmp_path / "file").write_bytes(changed)
        survive(tmp_path / "file" if case % 2 else io.BytesIO(changed))


def test_fuzzed_instructions():
    code, generator = MEMBERS["data.pkl"], random.Random(0)
    starts = [position for _, _, position in pickletools.genops(code)]
    instructions = [code[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    extremes = [b"I%d\n" % n for n in (-1, 0, 2**31, 2**62, 2**63, -(2**63), 2**200)]
    for _ in range(CASES):
        survive(io.BytesIO(with_pickle(b"".join(mutated(instructions, generator, extremes)))))
