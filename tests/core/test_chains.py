"""Long chains of objects that keep each other alive are freed without recursion."""

import subprocess
import sys
from pathlib import Path

import pytest

import cygrad as torch

# A small stack lets a short chain show what a long one would do to an ordinary stack.
PROGRAM = """
import threading, weakref
import numpy as np
import cygrad as torch

def work():
    array = np.ones(2)
    alive, x = weakref.ref(array), torch.from_numpy(array).requires_grad_()
    del array
    for _ in range(20_000):
        {step}
    del x
    print(alive() is None)

threading.stack_size(256 * 1024)
threading.Thread(target=work).start()
"""
STEPS = {
    "owners": "x = torch.from_numpy(x.detach().numpy())",
    "bases": "with torch.no_grad(): x = x.view(2).requires_grad_()",
    "cuts": "x, cut = x.split([2, 0]); torch.autograd.truncate(cut); del cut",
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_long_chain_is_freed(step):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(step=step)],
        capture_output=True,
        text=True,
        cwd=Path(torch.__file__).parents[1],
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr
