import pytest

import cygrad
from cygrad._backends.cpu import backend


@pytest.fixture(params=[True, False], ids=["blocks", "blas"])
def either_multiplier(request):
    """Each way to multiply matrices, whichever this CPU prefers. True for our own kernel."""
    before = backend.multiply_in_blocks(request.param)
    if backend.multiply_in_blocks(request.param) != request.param:
        pytest.skip("our own kernel needs AVX2")
    yield request.param
    backend.multiply_in_blocks(before)


@pytest.fixture
def three_threads():
    """An odd number, so that work divides unevenly, and the pool runs even on one core."""
    before = cygrad.get_num_threads()
    cygrad.set_num_threads(3)
    yield
    cygrad.set_num_threads(before)
