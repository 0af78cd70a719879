"""Two real ranks with tensors on the emulated GPUs, with and without a mock of NCCL."""

from tests.distributed.launch import run_checks

from ..emulation import toolchain


def test_collectives_and_gradients(tmp_path):
    toolchain.driver()  # Built here, so that the ranks do not both build it.
    assert run_checks(2, "gpus.py", tmp_path)["check_through_nccl"]
