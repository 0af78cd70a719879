"""A convolution, batch-norm and max-pool classifier on 3x32x32 images, batch 64."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

KIND = "large"
DTYPE = "float32"

Tensor = Any


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(8)
    digits = load_digits()
    # Enlarged, tinted and noisy, stored height-width-channel as image files are.
    pixels = np.kron(digits.images, np.ones((4, 4)))[..., None].astype(np.float32)
    pixels = pixels * rng.uniform(6, 13, (len(pixels), 1, 1, 3)).astype(np.float32)
    pixels += 40 * rng.random(pixels.shape, dtype=np.float32)
    images = torch.from_numpy(pixels.astype(np.uint8))
    labels = torch.from_numpy(digits.target).long()

    def stage(c_in: int, c_out: int) -> Any:
        return nn.Sequential(
            nn.Conv2d(c_in, c_out, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(c_out),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
        )

    class Net(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.features = nn.Sequential(stage(3, 32), stage(32, 64), stage(64, 64))
            self.fc1 = nn.Linear(64 * 4 * 4, 128)
            self.fc2 = nn.Linear(128, 10)

        def forward(self, x: Tensor) -> Tensor:
            x = torch.flatten(self.features(x), 1)
            return F.log_softmax(self.fc2(F.relu(self.fc1(x))), dim=1)

    model = Net()
    with torch.no_grad():
        for m in model.modules():
            if isinstance(m, (nn.Conv2d, nn.Linear)):
                scale = m.weight[0].numel() ** -0.5
                m.weight.copy_(torch.from_numpy(rng.normal(0, scale, m.weight.shape)))
                if m.bias is not None:
                    m.bias.zero_()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=5e-4)

    def step() -> float:
        model.train()
        batch = torch.from_numpy(rng.integers(len(images), size=64))
        x = images[batch].permute(0, 3, 1, 2).contiguous().float().div_(255)
        optimizer.zero_grad()
        loss = F.nll_loss(model(x), labels[batch])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
