"""A save reaches the file that was named, and one that fails loses nothing."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cygrad as torch

from .contents import loaded


def test_what_cannot_be_pickled_leaves_the_old_file(tmp_path):
    torch.save("old", tmp_path / "a")
    with pytest.raises(TypeError, match="generator"):
        torch.save({"rows": (each for each in "ab")}, tmp_path / "a")
    assert torch.load(tmp_path / "a") == "old"


@pytest.mark.parametrize("name", ["a", "a.safetensors"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_stops_half_way_leaves_the_old_file(tmp_path, killed, name):
    path = tmp_path / name
    torch.save({}, path)
    program = (
        "import cygrad.serialization, resource, signal, sys\n"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if killed else 'SIG_IGN'})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "cygrad.save({'x': cygrad.ones(100_000)}, sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert torch.load(path) == {}
    if killed:
        assert run.returncode == -signal.SIGXFSZ
    else:
        assert run.stderr.endswith(f"OSError: [Errno {errno.EFBIG}] File too large: '{path}'\n")
        assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "number"), [("absent/a", errno.ENOENT), (".", errno.EISDIR), ("a/", errno.EISDIR)]
)
def test_errors_have_their_errno_and_the_name_that_was_given(tmp_path, name, number):
    with pytest.raises(OSError) as caught:
        torch.save(1, f"{tmp_path}/{name}")
    assert (caught.value.errno, caught.value.filename) == (number, f"{tmp_path}/{name}")


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link, usual = tmp_path / "a", tmp_path / "latest", tmp_path / "usual"
    torch.save(1, path)
    usual.touch()
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    os.utime(path, (0, 0))
    link.symlink_to(path)
    torch.save(2, link)
    assert (link.is_symlink(), torch.load(path), path.stat().st_mode & 0o777) == (True, 2, 0o640)
    assert path.stat().st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_saving_keeps_the_owner(tmp_path):
    torch.save(1, path := tmp_path / "a")
    os.chown(path, 1234, 1235)
    torch.save(2, path)
    assert (path.stat().st_uid, path.stat().st_gid, torch.load(path)) == (1234, 1235, 2)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_name_of_a_descriptor_reaches_its_file(tmp_path, is_deleted):
    with (tmp_path / "a").open("w+b") as file:
        if is_deleted:
            (tmp_path / "a").unlink()
        for length in 9, 9999, 99:
            torch.save(torch.ones(length), f"/dev/fd/{file.fileno()}")
            assert loaded(os.pread(file.fileno(), 10**6, 0)).sum() == length
    assert len(list(tmp_path.iterdir())) == (not is_deleted)


def test_a_file_that_cannot_be_replaced_is_overwritten(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EBUSY, "a mount point")

    torch.save(torch.ones(999), path := tmp_path / "a")
    monkeypatch.setattr(Path, "replace", refuse)
    torch.save(2, path)
    assert (torch.load(path), list(tmp_path.iterdir())) == (2, [path])


def test_a_file_that_takes_a_part_of_each_write_and_one_that_fills_up():
    class Slow(io.RawIOBase):
        data, room = b"", 10**6

        def write(self, data):
            if len(self.data) > self.room:
                raise OSError(errno.ENOSPC, "full")
            self.data += bytes(data[:7])
            return min(7, len(data))

    torch.save(torch.ones(99), file := Slow())
    assert loaded(file.data).sum() == 99
    file.room = len(file.data) + 500
    with pytest.raises(OSError, match="full"):
        torch.save(torch.ones(99), file)
