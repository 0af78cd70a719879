"""Train a two-layer classifier of handwritten digits, from plain tensors.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998): 1,797 images of 8 by 8 pixels.
"""

import sys
import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import cygrad as torch

HIDDEN = 128
EPOCHS = 30
BATCH = 32
LEARNING_RATE = 0.3
REQUIRED_ACCURACY = 0.95


def layer(fan_in: int, fan_out: int) -> list[torch.Tensor]:
    weight = torch.randn(fan_in, fan_out) * (2 / fan_in) ** 0.5
    return [weight.requires_grad_(), torch.zeros(fan_out, requires_grad=True)]


def predict(parameters: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    w1, b1, w2, b2 = parameters
    return (torch.relu(images @ w1 + b1) @ w2 + b2).log_softmax(dim=1)


def train_epoch(
    parameters: list[torch.Tensor], images: torch.Tensor, labels: torch.Tensor, rate: float
) -> float:
    """Take one pass of stochastic gradient descent, and return its mean loss."""
    order = torch.randperm(len(images))
    total = 0.0
    for start in range(0, len(images), BATCH):
        batch = order[start : start + BATCH]
        log_probs = predict(parameters, images[batch])
        loss = -log_probs[torch.arange(len(batch)), labels[batch]].mean()
        grads = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            for parameter, grad in zip(parameters, grads, strict=True):
                parameter -= rate * grad
        total += float(loss.item()) * len(batch)
    return total / len(images)


def accuracy(parameters: list[torch.Tensor], images: torch.Tensor, labels: torch.Tensor) -> float:
    with torch.no_grad():
        return float((predict(parameters, images).argmax(dim=1) == labels).float().mean().item())


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    split = train_test_split(
        (pixels / 16).astype("float32"), digits, test_size=0.2, random_state=0, stratify=digits
    )
    images, held_images, labels, held_labels = (torch.tensor(part) for part in split)

    torch.manual_seed(0)
    parameters = layer(64, HIDDEN) + layer(HIDDEN, 10)
    print(f"training a 64-{HIDDEN}-10 network on {len(images)} digits")
    started = time.perf_counter()
    for epoch in range(EPOCHS):
        loss = train_epoch(parameters, images, labels, LEARNING_RATE * (1 - epoch / EPOCHS))
        fit = accuracy(parameters, images, labels)
        print(
            f"epoch {epoch + 1:2}/{EPOCHS}  loss {loss:.4f}  train accuracy {fit:.1%}", flush=True
        )
    print(f"trained in {time.perf_counter() - started:.2f} s")

    score = accuracy(parameters, held_images, held_labels)
    print(f"held-out accuracy: {score:.1%} on {len(held_images)} digits")
    if score < REQUIRED_ACCURACY:
        sys.exit(f"expected at least {REQUIRED_ACCURACY:.0%}")


if __name__ == "__main__":
    main()
