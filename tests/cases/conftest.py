"""These cases take the library as a fixture, so that PyTorch can run them as a cross-check."""

import pytest

import cygrad


@pytest.fixture(scope="session")
def torch():
    return cygrad
