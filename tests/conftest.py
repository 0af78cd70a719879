import pytest

from cygrad._backends.cpu import backend


@pytest.fixture(params=[True, False], ids=["blocks", "blas"])
def either_multiplier(request):
    """Each way to multiply matrices, whichever this CPU prefers. True for our own kernel."""
    before = backend.multiply_in_blocks(request.param)
    if backend.multiply_in_blocks(request.param) != request.param:
        pytest.skip("our own kernel needs AVX2")
    yield request.param
    backend.multiply_in_blocks(before)
