import gzip
import io
import os
import pickle
import pickletools
import random
import threading
import tracemalloc
import weakref
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cygrad as torch
from cygrad.serialization import CheckpointError

from .contents import (
    FILES,
    contents,
    described,
    foreign_contents,
    loaded,
    members_of,
    packed,
    round_trip,
    run,
    saved,
)

LEGACY = {"_use_new_zipfile_serialization": False}


def check(found, expected):
    assert described(found) == described(expected)
    assert found["shapes"][2].stride() == (1, 2)
    found["model"]["embed"].fill_(7)
    assert found["model"]["head"][0, 0] == found["weight"][0, 0] == 7
    rows, column, repeated = found["views"]
    rows[1, 2] = -1
    assert column[2] == repeated[0, 2] == -1


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("version1.safetensors", contents),
        ("torch_zip.pt", foreign_contents),
        ("torch_old.pt", foreign_contents),
    ],
)
@pytest.mark.parametrize("options", [{}, {"mmap": True}, {"weights_only": False}])
def test_kept_files(name, make, options):
    check(torch.load(FILES / name, **options), make(torch))


@pytest.mark.parametrize("options", [{}, LEGACY])
def test_sharing_across_dtypes_and_storages(options):
    z, array = torch.tensor([1 + 2j, 3 + 4j]), np.arange(4.0)
    imag, whole = loaded(saved([z.imag, z[1:]], **options))
    whole.mul_(2)
    assert imag.tolist() == [2, 8]
    pair = [torch.from_numpy(array).data, torch.from_numpy(array[::-1])]
    forward, backward = loaded(saved(pair, **options))
    forward[0] = 9
    assert backward.tolist() == [3, 2, 1, 9]


def test_several_checkpoints_in_one_stream():
    stream = io.BytesIO(saved(torch.ones(2)) + (FILES / "torch_old.pt").read_bytes() + saved("end"))
    assert torch.load(stream).tolist() == [1, 1]
    assert "model" in torch.load(stream)
    assert torch.load(stream) == "end"


def test_training_with_dropout_and_shuffling_resumes_bit_for_bit():
    nn, data = torch.nn, torch.utils.data
    loader = data.DataLoader(data.TensorDataset(torch.randn(12, 3)), 4, shuffle=True)

    def start():
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1))
        optimizer = torch.optim.AdamW(model.parameters())
        return model, optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 10)

    def epoch(model, optimizer, scheduler):
        for (batch,) in loader:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
            scheduler.step()
        return described(model.state_dict())

    parts = start()
    epoch(*parts)
    states, random = round_trip([[part.state_dict() for part in parts], torch.get_rng_state()])
    expected, parts = epoch(*parts), start()
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    torch.set_rng_state(random)
    assert epoch(*parts) == expected


@pytest.mark.parametrize("saving", [{}, LEGACY, *({"pickle_protocol": n} for n in (3, 4, -1))])
@pytest.mark.parametrize("loading", [{}, {"mmap": True}, {"weights_only": False}])
def test_round_trip(tmp_path, saving, loading):
    torch.save(contents(torch), tmp_path / "a", **saving)
    check(torch.load(str(tmp_path / "a"), **loading), contents(torch))
    check(loaded(saved(contents(torch), **saving)), contents(torch))


def test_a_run_of_version_1_goes_on_with_streams_that_its_states_seed():
    kept, parts = torch.load(FILES / "version1_run.safetensors"), run(torch)
    for part, state in zip(parts, kept["states"], strict=True):
        part.load_state_dict(state)
    assert described(parts[0].state_dict()) == described(kept["states"][0])
    assert described(parts[1].state_dict()["state"]) == described(kept["states"][1]["state"])
    torch.set_rng_state(kept["random"])
    first = torch.rand(3)
    torch.set_rng_state(kept["random"])
    assert torch.rand(3).equal(first)
    generator = torch.Generator().set_state(kept["generator"])
    assert not torch.rand(3, generator=generator).equal(first)


def test_the_pickle_has_only_what_pytorch_admits_by_default():
    weight = torch.nn.Parameter(torch.ones(2))
    weight.no_decay = True
    torch.nn.utils.freeze(weight, torch.tensor([True, False]))
    states = [each.state_dict() for each in run(torch)]
    data = saved([states, weight, weight.shape, weight.dtype, weight.device, b""])
    code = members_of(data)["data.pkl"]
    assert {name for opcode, name, _ in pickletools.genops(code) if opcode.name == "GLOBAL"} == {
        "collections OrderedDict", "collections Counter", "_codecs encode", "torch FloatStorage",
        "torch BoolStorage", "torch LongStorage", "torch Size", "torch float32", "torch device",
        "torch._utils _rebuild_tensor_v2", "torch._utils _rebuild_parameter_with_state",
    }  # fmt: skip
    assert zipfile.ZipFile(io.BytesIO(data)).testzip() is None


def stored_bytes(value):
    members = members_of(saved(value))
    return sum(len(data) for name, data in members.items() if name.startswith("data/"))


def test_only_what_was_given_is_stored_and_only_once():
    x = torch.rand(300, 300)
    assert stored_bytes(x[::150, 1]) == 8
    assert stored_bytes(x[0, :1].expand(2000, 2000)) == 4
    assert stored_bytes([x, x.t(), x[5:], x.view(-1)]) == x.nbytes
    assert stored_bytes([x[:, 0], x[:, 7]]) == stored_bytes([x[:, :2], x[:, 1]]) == 2400
    assert stored_bytes(x[0].unfold(0, 100, 1)) == 1200
    cross = members_of(saved([x[0], x[:, 0]]))["data/0"]
    assert np.count_nonzero(np.frombuffer(cross, np.float32)) == 599


def random_view(array, generator):
    view = array.reshape(generator.choice([(120,), (10, 12), (4, 5, 6), (12, 10), (2, 3, 20)]))
    cuts = []
    for length in view.shape:
        start = generator.choice([0, generator.randrange(length)])
        stop = generator.choice([length, generator.randint(start, length)])
        cuts.append(slice(start, stop, generator.choice([1, 1, 2, 3])))
    view = view[tuple(cuts)].transpose(generator.sample(range(view.ndim), view.ndim))
    tensor = torch.from_numpy(view[::-1] if generator.random() < 0.2 else view)
    if generator.random() < 0.2 and len(tensor) > 2:
        tensor = tensor.unfold(0, 3, generator.randint(1, 2))
    if generator.random() < 0.2:
        tensor = tensor.expand(2, *tensor.shape)
    return tensor


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_any_views_keep_their_values_and_share_the_same_elements(tmp_path, name):
    generator = random.Random(0)
    for _ in range(int(os.environ.get("CYGRAD_FUZZ_CASES", "150"))):
        array = np.arange(1, 121, dtype=np.int32)
        views = {str(n): random_view(array, generator) for n in range(generator.randint(1, 4))}
        torch.save(views, tmp_path / name)
        found = torch.load(tmp_path / name)
        for key, view in views.items():
            assert described(found) == described(views)
            for each in found[key], view:
                each.numpy()[...] = each.numpy() + 1000


@pytest.mark.parametrize("options", [{}, LEGACY])
def test_tensors_larger_than_a_chunk(options):
    x = torch.rand(3, 700, 600)
    values = [x[:2], x[1:].permute(2, 0, 1), torch.rand(900, 900)[:, ::2], torch.rand(10**6)]
    assert all(map(torch.equal, loaded(saved(values, **options)), values))


def test_values_that_are_held_twice_or_hold_themselves():
    loop, x = ([],), torch.ones(1)
    loop[0].append(loop)
    first, second, a, b = round_trip([loop, loop, x, x])
    assert (first is second, first[0][0] is first, a is b) == (True, True, True)


@pytest.mark.parametrize("weights_only", [True, False])
def test_storages(weights_only):
    x = torch.arange(3.0)
    for storage in x.storage(), x.untyped_storage():
        found, tail = round_trip([storage, x[1:]], weights_only=weights_only)
        assert (type(found), found.tolist()) == (type(storage), storage.tolist())
        assert tail.data_ptr() == found.data_ptr() + 4


def test_map_location():
    members = members_of(saved(torch.ones(1)))
    data = packed(members | {"data.pkl": members["data.pkl"].replace(b"cpu", b"mps")})
    for rule in None, {"cuda:0": "cpu"}, lambda storage, _: None:
        with pytest.raises(RuntimeError, match=r"'mps'.*map_location"):
            loaded(data, rule)
    for rule in (
        "cpu", torch.device("cpu"), {"mps": "cpu"}, lambda storage, _: storage,
        lambda storage, _: storage.cpu().clone(),
        lambda storage, _: torch.serialization.default_restore_location(storage, "cpu"),
    ):  # fmt: skip
        assert loaded(data, rule).tolist() == loaded(data, rule, weights_only=False).tolist() == [1]
    with pytest.raises(ZeroDivisionError):
        torch.load(FILES / "torch_zip.pt", lambda *_: 1 / 0)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc")
@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_mmap_maps_the_file_and_never_changes_it(tmp_path, name):
    path, value = tmp_path / name, {"a": torch.ones(3).bool(), "b": torch.ones(99).double()}
    torch.save(value, path)
    found = torch.load(path, mmap=True)
    line = next(x for x in Path("/proc/self/maps").read_text().splitlines() if str(path) in x)
    start, end = (int(each, 16) for each in line.split()[0].split("-"))
    assert all(start <= each.data_ptr() < end for each in found.values())
    assert found["b"].data_ptr() % (64 if name == "a.pt" else 8) == 0
    found["b"][0] = 5
    assert described(torch.load(path)) == described(value)
    torch.save(found, path)
    assert torch.load(path)["b"].sum() == found["b"].sum() == 103
    with path.open("rb") as file, pytest.raises(ValueError, match="needs a path"):
        torch.load(file, mmap=True)


def test_archives_without_checksums_compressed_or_of_another_byte_order():
    members = members_of(saved(torch.tensor([1 + 2j])))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(f"other/{name}", data)
            archive.getinfo(f"other/{name}").CRC = 0
        archive.comment = b"a comment"
    big = {"byteorder": b"big", "data/0": np.array([1 + 2j], ">c8").tobytes()}
    for data in file.getvalue(), packed(members, zipfile.ZIP_DEFLATED), packed(members | big):
        assert loaded(data).tolist() == [1 + 2j]
    assert "byteorder" not in members_of(saved(1, _disable_byteorder_record=True))


def test_the_records_of_zip64(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 2)
    data = saved(torch.ones(2))
    assert b"PK\x06\x06" in data
    assert loaded(data).tolist() == loaded(data + saved(0)).tolist() == [1, 1]


def test_pipes_and_compressed_streams(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        torch.save(contents(torch), file)
    with gzip.open(tmp_path / "a.gz") as file:
        check(torch.load(file), contents(torch))
    for path in tmp_path / "pipe", tmp_path / "pipe.safetensors":
        os.mkfifo(path)
        writer = threading.Thread(target=torch.save, args=({"a": torch.ones(99_999)}, path))
        writer.start()
        assert torch.load(path)["a"].sum() == 99_999
        writer.join()


def test_another_pickle_module_is_used():
    used = []

    class Module:
        class Pickler(pickle._Pickler):
            def dump(self, value):
                used.append("dump")
                super().dump(value)

        class Unpickler(pickle._Unpickler):
            def load(self):
                used.append("load")
                return super().load()

    data = saved(contents(torch), pickle_module=Module, pickle_protocol=4)
    check(loaded(data, pickle_module=Module), contents(torch))
    assert used == ["dump", "load"]
    with pytest.raises(RuntimeError, match="weights_only=False"):
        loaded(data, pickle_module=Module, weights_only=True)
    with pytest.raises(ValueError, match="pickle_protocol"):
        saved(1, pickle_protocol=1)


@pytest.mark.parametrize("weights_only", [True, False])
def test_the_encoding_of_python_2(weights_only):
    data = packed({"data.pkl": b"\x80\2U\1\xe9."})
    assert loaded(data, encoding="latin1", weights_only=weights_only) == "é"
    assert loaded(data, encoding="bytes", weights_only=weights_only) == b"\xe9"
    with pytest.raises((CheckpointError, UnicodeDecodeError), match="utf-8"):
        loaded(data, weights_only=weights_only)


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "options"), [("a", {}), ("a", LEGACY), ("a.safetensors", {})])
def test_no_copy_of_the_data_is_made(tmp_path, name, options):
    x, path = torch.ones(3000, 3000), tmp_path / name
    assert peak_of(lambda: torch.save({"x": x, "y": x[:, ::2]}, path, **options)) < x.nbytes / 4
    # The tensors' own memory is not traced.
    assert peak_of(lambda: torch.load(path)) < x.nbytes / 4


def test_a_large_array_is_streamed(tmp_path):
    array = np.random.default_rng(0).random((2000, 2000)).T
    for protocol in 2, 5:
        peak = peak_of(lambda n=protocol: torch.save(array, tmp_path / "a", pickle_protocol=n))
        assert peak < array.nbytes / 3
        for weights_only in True, False:
            found = torch.load(tmp_path / "a", weights_only=weights_only)
            assert np.array_equal(found, array) and found.flags.f_contiguous


@pytest.mark.parametrize("weights_only", [True, False])
def test_nothing_waits_for_the_collector(weights_only):
    array = np.ones(99)
    data, alive = saved(torch.from_numpy(array)), weakref.ref(array)
    del array
    assert alive() is None
    alive = weakref.ref(loaded(data, weights_only=weights_only))
    assert alive() is None


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_a_loaded_tensor_is_an_ordinary_one(tmp_path, name):
    torch.save({"a": torch.ones(99), "b": torch.ones(99)}, tmp_path / name)
    a, b = torch.load(tmp_path / name).values()
    assert a.resize_(999)[:99].sum() == 99
    assert b.share_memory_().is_shared()


def test_a_frozen_parameter_is_loaded_frozen():
    weight = torch.nn.Parameter(torch.ones(2))
    torch.nn.utils.freeze(weight, torch.tensor([True, False]))
    loaded = torch.load(io.BytesIO(saved(weight)))
    loaded.sum().backward()
    assert loaded.grad.tolist() == [0, 1]
