import io
import signal
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import cygrad as torch

from .contents import FILES, contents, described, foreign_contents


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return file.getvalue()


def round_trip(value):
    return torch.load(io.BytesIO(saved(value)))


def check(loaded, expected):
    assert described(loaded) == described(expected)
    assert loaded["shapes"][2].stride() == (1, 2)
    loaded["model"]["embed"].fill_(7)
    assert loaded["model"]["head"][0, 0] == loaded["weight"][0, 0] == 7
    rows, column, repeated = loaded["views"]
    rows[1, 2] = -1
    assert column[2] == repeated[0, 2] == -1


def test_round_trip(tmp_path):
    torch.save(contents(torch), tmp_path / "a")
    check(torch.load(str(tmp_path / "a")), contents(torch))
    check(round_trip(contents(torch)), contents(torch))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("version1.safetensors", contents),
        ("torch_zip.pt", foreign_contents),
        ("torch_old.pt", foreign_contents),
    ],
)
def test_kept_files(name, make):
    check(torch.load(FILES / name), make(torch))


def test_plain_safetensors_with_bfloat16():
    loaded = torch.load(FILES / "bfloat16.safetensors")
    assert (loaded["x"].dtype, loaded["x"].tolist()) == (torch.float32, [1.5, -2])
    assert loaded["n"].tolist() == [3]


def test_other_readers_find_a_state_dict_under_its_keys():
    model = torch.nn.Sequential(torch.nn.Linear(2, 3))
    arrays = safetensors.numpy.load(saved(model.state_dict()))
    assert {k: v.tolist() for k, v in arrays.items()} == {
        k: v.tolist() for k, v in model.state_dict().items()
    }


def test_a_slice_does_not_bring_its_whole_storage():
    assert len(saved(torch.zeros(100_000)[::50_000])) < 500


def test_sharing_across_dtypes_and_storages():
    z, array = torch.tensor([1 + 2j, 3 + 4j]), np.arange(4.0)
    imag, whole = round_trip([z.imag, z[1:]])
    whole.mul_(2)
    assert imag.tolist() == [2, 8]
    forward, backward = round_trip([torch.from_numpy(array).data, torch.from_numpy(array[::-1])])
    forward[0] = 9
    assert backward.tolist() == [3, 2, 1, 9]


def test_awkward_names_do_not_collide():
    one, two = torch.ones(1), torch.zeros(1)
    value = {"a.b": one, "a": {"b": two}, "__metadata__": one + 1, "\ud800": two - 1, "": one}
    loaded = round_trip(value)
    assert described(loaded) == described(value)
    assert loaded[""] is loaded["a.b"]


def test_several_checkpoints_in_one_stream():
    stream = io.BytesIO(saved(torch.ones(2)) + (FILES / "torch_old.pt").read_bytes() + saved("end"))
    assert torch.load(stream).tolist() == [1, 1]
    assert "model" in torch.load(stream)
    assert torch.load(stream) == "end"


def test_map_location():
    on_other_device = saved(torch.ones(1)).replace(b"cpu", b"mps")
    with pytest.raises(RuntimeError, match=r"'mps'.*map_location"):
        torch.load(io.BytesIO(on_other_device))
    for rule in ("cpu", torch.device("cpu"), {"mps": "cpu"}, lambda block, _: block):
        assert torch.load(io.BytesIO(on_other_device), rule).tolist() == [1]
    with pytest.raises(ZeroDivisionError):
        torch.load(FILES / "torch_zip.pt", lambda *_: 1 / 0)


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tmp_path):
    path, loop = tmp_path / "a", []
    loop.append(loop)
    torch.save("old", path)
    with pytest.raises(TypeError, match=r"ReLU at net\.0.*state_dict"):
        torch.save({"net": [torch.nn.ReLU()]}, path)
    with pytest.raises(ValueError, match="contains itself"):
        torch.save(loop, path)
    assert torch.load(path) == "old"


@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_stops_half_way_leaves_the_old_file(tmp_path, killed):
    path = tmp_path / "a"
    torch.save("old", path)
    program = (
        "import cygrad.serialization, resource, signal, sys\n"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if killed else 'SIG_IGN'})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "cygrad.save(cygrad.ones(100_000), sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert torch.load(path) == "old"
    if killed:
        assert run.returncode == -signal.SIGXFSZ
    else:
        assert "OSError: cannot write" in run.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link, usual = tmp_path / "a", tmp_path / "latest", tmp_path / "usual"
    torch.save(1, path)
    usual.touch()
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    torch.save(2, link)
    assert (link.is_symlink(), torch.load(path), path.stat().st_mode & 0o777) == (True, 2, 0o640)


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
