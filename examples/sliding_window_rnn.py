"""Train a recurrent network on an endless stream, over a sliding window, in constant memory.

The network learns to repeat the input that it saw DELAY steps ago. Every step backpropagates
through the last WINDOW states, and no state is computed twice: `autograd.truncate` cuts the graph
that is already recorded, and frees what lay behind the cut.
"""

import argparse
import resource
import sys
from collections import deque
from collections.abc import Iterator

import cygrad as torch

DELAY = 4
WINDOW = 8
HIDDEN = 32
BATCH = 32
LEARNING_RATE = 0.05


def losses() -> Iterator[float]:
    """Train for ever, and yield the mean squared error of each step."""
    shapes = [(1, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 1)]
    weights = [(torch.randn(shape) * 0.7 / HIDDEN**0.5).requires_grad_() for shape in shapes]
    inputs = deque([torch.zeros(BATCH, 1)] * (DELAY + 1), maxlen=DELAY + 1)
    states: deque[torch.Tensor] = deque()
    state = torch.zeros(BATCH, HIDDEN)
    while True:
        # Older steps in the window saved the weights as they were then, so each step gets a copy.
        w_in, w_hidden, w_out = (weight.clone() for weight in weights)
        inputs.append(torch.randn(BATCH, 1))
        state = (inputs[-1] @ w_in + state @ w_hidden).tanh()
        states.append(state)
        if len(states) > WINDOW:
            torch.autograd.truncate(states.popleft())

        loss = ((state @ w_out - inputs[0]) ** 2).mean()
        grads = torch.autograd.grad(loss, weights, retain_graph=True)
        with torch.no_grad():
            for weight, grad in zip(weights, grads, strict=True):
                weight -= LEARNING_RATE * grad
        yield float(loss.item())


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    recent: deque[float] = deque(maxlen=max(1, steps // 10))
    for step, loss in zip(range(1, steps + 1), losses(), strict=False):
        recent.append(loss)
        if step % max(1, steps // 10) == 0:
            mean = sum(recent) / len(recent)
            print(f"step {step:6}  loss {mean:.4f}  peak memory {peak_megabytes():.1f} MB")


if __name__ == "__main__":
    main()
