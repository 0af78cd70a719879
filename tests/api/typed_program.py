"""A user's program. mypy checks these types, and a test checks that they are true."""

from typing import Any, assert_type

import numpy as np

import cygrad as torch
from cygrad import Tensor, nn
from cygrad.nn import functional as F


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        return assert_type(self.layer(x), Tensor), len(x)


x = assert_type(torch.randn(4, 3, dtype=torch.float32), Tensor)
assert_type(x.shape[0], int)
assert_type(x.shape[1:], torch.Size)
assert_type(x.view(2, 6).sum(dim=0, keepdim=True), Tensor)
assert_type(x.max(), Tensor)
assert_type(x.max(x), Tensor)
assert_type(x.max(1), torch.return_types.max)
assert_type(torch.linalg.svd(x).S, Tensor)
assert_type(x.nonzero(), Tensor)
assert_type(x.split(2), tuple[Tensor, ...])
assert_type(torch.allclose(x, x), bool)
assert_type(x.numpy(), np.ndarray[Any, Any])
assert_type(F.max_pool1d(x, 2), Tensor)
assert_type(nn.Parameter(x.clone(), False).mul_(2), nn.Parameter)

model = assert_type(Net().train(), Net)
logits, count = model(x)
assert_type(count, int)
optimizer = assert_type(torch.optim.Adam(model.parameters(), lr=0.1), torch.optim.Adam)
loss = assert_type(F.cross_entropy(logits, torch.randint(2, (4,))), Tensor)
assert_type(torch.autograd.grad(loss, model.layer.weight, retain_graph=True), tuple[Tensor, ...])
loss.backward()
with torch.no_grad():
    for parameter in model.parameters():
        parameter -= 0.1 * parameter.grad
        parameter.grad = None

loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x), batch_size=2)
assert_type(len(loader), int)


@torch.no_grad()
def predict(x: Tensor) -> Tensor:
    return model(x)[0]


assert_type(predict(x), Tensor)
assert_type(torch.no_grad(predict)(x), Tensor)
assert_type(torch.inference_mode()(predict)(x), Tensor)
assert_type(nn.init.normal_(torch.empty(2)), Tensor)


# mypy: warn-unused-ignores
def mistakes() -> None:
    """Never called. mypy must refuse each line."""
    torch.sine(x)  # type: ignore[attr-defined]
    x.sine()  # type: ignore[attr-defined]
    x.sum(dims=0)  # type: ignore[call-overload]
    torch.zeros(2, colour=1)  # type: ignore[call-arg]
    model("text")  # type: ignore[arg-type]
    x.shape = (3, 4)  # type: ignore[misc, assignment]
