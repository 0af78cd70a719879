"""Compiled kernels are kept on disk, and a cache in any state gives the right kernel."""

import multiprocessing

import pytest

from cygrad._backends.cuda import compiler


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """The programs that reach the compiler."""
    programs = []

    def compile_program(program, capability):
        programs.append(program)
        return f"{program} for {capability}".encode()

    monkeypatch.setenv("CYGRAD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiler, "compile_program", compile_program)
    monkeypatch.setattr(compiler, "compiler_version", lambda: "first")
    return programs


def test_whatever_changes_the_result_compiles_again(compiled, monkeypatch):
    assert compiler.image("a", 90) == compiler.image("a", 90) == b"a for 90"
    assert compiled == ["a"]
    assert (compiler.image("b", 90), compiler.image("a", 80)) == (b"b for 90", b"a for 80")
    monkeypatch.setattr(compiler, "compiler_version", lambda: "second")
    compiler.image("a", 90)
    assert compiled == ["a", "b", "a", "a"]


@pytest.mark.parametrize(("header", "count"), [("dtypes.h", 2), ("softmax.h", 1)])
def test_only_an_included_header_counts(compiled, monkeypatch, header, count):
    compiler.image('#include "pointwise.h"', 90)
    monkeypatch.setitem(compiler.headers(), header, "changed")
    compiler.image('#include "pointwise.h"', 90)
    assert len(compiled) == count


@pytest.mark.parametrize("kept", [0, 10, -1])
def test_a_damaged_file_is_replaced(compiled, tmp_path, kept):
    compiler.image("a", 90)
    (path,) = (tmp_path / "cuda").iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert compiler.image("a", 90) == compiler.image("a", 90) == b"a for 90"
    assert compiled == ["a", "a"]


def test_a_folder_that_cannot_be_made_is_done_without(compiled, tmp_path):
    (tmp_path / "cuda").write_text("a file is in the way")
    assert compiler.image("a", 90) == b"a for 90"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_share_it(compiled, tmp_path):
    requests = [(letter * 100_000, 90) for letter in "abcdefgh" for _ in range(8)]
    with multiprocessing.get_context("fork").Pool(4) as pool:
        images = pool.starmap(compiler.image, requests, chunksize=1)
    assert images == [f"{program} for 90".encode() for program, _ in requests]
    assert len(list((tmp_path / "cuda").iterdir())) == 8


def test_the_folder_is_bounded(compiled, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "MOST_CACHED_BYTES", 1000)
    for number in range(600):
        compiler.image(f"{number:0100}", 90)
    assert 0 < len(list((tmp_path / "cuda").iterdir())) < 100
