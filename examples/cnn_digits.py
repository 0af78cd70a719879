"""Train a convolutional network on handwritten digits.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998): 1,797 images of 8 by 8 pixels.
"""

import sys

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import cygrad as torch
from cygrad import nn
from cygrad.utils.data import DataLoader, TensorDataset

EPOCHS = 10
REQUIRED_ACCURACY = 0.97


def block(channels_in: int, channels_out: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    pixels = (pixels / 16).astype("float32").reshape(-1, 1, 8, 8)
    split = train_test_split(pixels, digits, test_size=0.2, random_state=0, stratify=digits)
    images, held_images, labels, held_labels = (torch.tensor(part) for part in split)

    torch.manual_seed(0)
    dataset = TensorDataset(images, labels)
    loader: DataLoader[tuple[torch.Tensor, ...]] = DataLoader(dataset, batch_size=32, shuffle=True)
    model = nn.Sequential(
        block(1, 16), block(16, 32), nn.Flatten(), nn.Dropout(0.2), nn.Linear(128, 10)
    )
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

    for _ in (progress := trange(EPOCHS, unit="epoch")):
        total = 0.0
        for batch, targets in loader:
            optimizer.zero_grad()
            loss = criterion(model(batch), targets)
            loss.backward()
            optimizer.step()
            total += float(loss.item()) * len(batch)
        schedule.step()
        progress.set_postfix(loss=total / len(images))

    with torch.no_grad():
        score = float((model.eval()(held_images).argmax(dim=1) == held_labels).float().mean())
    print(f"held-out accuracy: {score:.1%} on {len(held_images)} digits")
    if score < REQUIRED_ACCURACY:
        sys.exit(f"expected at least {REQUIRED_ACCURACY:.0%}")


if __name__ == "__main__":
    main()
