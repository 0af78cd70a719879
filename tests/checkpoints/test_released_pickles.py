"""What the first release pickled still loads, although its private modules have moved."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import pickle, sys
found = pickle.loads(open(sys.argv[1], "rb").read())  # This imports cygrad.
import cygrad as torch
F = torch.nn.functional
assert found["tensor"].tolist() == [0, 1, 2] and found["parameter"].requires_grad
assert torch.allclose(found["model"][0](torch.ones(2)), torch.tensor(found["output"]))
assert found["optimizer"].state[found["model"][0].bias]["step"] == 1
again = pickle.loads(open(sys.argv[1], "rb").read())["generator"]
assert torch.rand(2, generator=found["generator"]).equal(torch.rand(2, generator=again))
assert [found[key] for key in ("size", "dtype", "device", "format", "layout")] == [
    (2,), torch.int16, torch.device("cpu"), torch.channels_last, torch.strided
]
assert found["result"].indices == found["normal"].scale == 2
assert found["functions"] == [
    F.relu, F.dropout, F.linear, torch.randn, torch.zeros, torch.tensor, torch.randint,
    torch.multinomial, torch.einsum, torch.hann_window, torch.Tensor.sum, torch.FloatTensor,
    torch.bfloat16,
]
"""


def test_a_pickle_of_the_first_release_loads():
    sample = Path(__file__).with_name("files") / "release1.pickle"
    done = subprocess.run([sys.executable, "-c", PROGRAM, sample], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
