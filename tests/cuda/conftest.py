"""These tests run on the emulation, or on a real GPU if CYGRAD_TEST_EMULATE is 0."""

import pytest

from cygrad._backends import cuda
from cygrad._core.dispatch.loading import load_all

from . import emulation
from .support import EMULATED

load_all()  # So that every kernel is listed.
collect_ignore = ["test_huge.py"] if EMULATED else ["without_gpu"]


@pytest.fixture(scope="session")
def gpu():
    if EMULATED:
        emulation.install()
    return cuda.backend(0)


@pytest.fixture(autouse=True)
def ordered_work():
    """No test leaves two pieces of work that CUDA might run in either order."""
    before = emulation.count("races") if EMULATED else 0
    yield
    assert not EMULATED or emulation.count("races") == before
