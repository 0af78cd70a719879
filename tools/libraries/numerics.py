"""Libraries for differential equations, flows, optimisers and shapes."""

import math
from importlib import import_module
from typing import Any

import torch
from torch import nn

from tools.libraries._common import Results, initialised, noise, with_gradients


class Field(nn.Module):
    noise_type, sde_type = "diagonal", "stratonovich"

    def __init__(self) -> None:
        super().__init__()
        self.net = initialised(nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 2)))

    def forward(self, t: Any, y: Any) -> Any:
        return self.net(y)

    f = forward

    def g(self, t: Any, y: Any) -> Any:
        return 0.3 * y.cos()


def torchdiffeq() -> Results:
    library = import_module("torchdiffeq")
    adaptive = ("dopri5", "dopri8", "bosh3", "fehlberg2")
    for method in (*adaptive, "euler", "rk4", "midpoint", "explicit_adams", "implicit_adams"):
        for solve in (library.odeint, library.odeint_adjoint):
            field, times = Field(), torch.linspace(0, 1, 4)
            path = solve(field, noise(3, 2), times, method=method, rtol=1e-6, atol=1e-8)
            yield f"{method} {solve.__name__}", with_gradients(path.square().sum(), field)
    gravity = torch.tensor(9.8, requires_grad=True)
    landing, _ = library.odeint_event(
        lambda t, y: torch.stack([y[1], -gravity]), torch.tensor([10.0, 0]), torch.tensor(0.0),
        event_fn=lambda t, y: y[0],
    )  # fmt: skip
    yield "event", [landing, *torch.autograd.grad(landing, gravity)]


def torchsde() -> Results:
    library = import_module("torchsde")

    def path(start: Any, end: Any, **unused: bool) -> Any:  # A seed would give other draws.
        return (math.sin(9 * float(end)) - math.sin(9 * float(start))) * noise(3, 2, seed=5)

    vars(path).update(shape=(3, 2), levy_area_approximation="none")
    for method in ("midpoint", "heun", "milstein", "reversible_heun"):
        for solve in (library.sdeint, library.sdeint_adjoint):
            field, times = Field(), torch.linspace(0, 1, 3)
            states = solve(field, noise(3, 2), times, bm=path, method=method, dt=0.125)
            yield f"{method} {solve.__name__}", with_gradients(states.square().sum(), field)


def zuko() -> Results:
    flows = import_module("zuko.flows")
    for name in ("MAF", "NSF", "NCSF", "NICE", "SOSPF", "NAF", "UNAF", "CNF", "GF", "BPF", "GMM"):
        flow = initialised(getattr(flows, name)(3, 2, hidden_features=[6]))
        density = flow(noise(2))
        loss, drawn = density.log_prob(noise(4, 3) / 2).sum(), density.sample((2,))
        yield name, [*with_gradients(loss, flow), drawn.isfinite()]


def nflows() -> Results:
    layers = import_module("nflows.transforms")
    spline = layers.MaskedPiecewiseRationalQuadraticAutoregressiveTransform
    transform = layers.CompositeTransform([
        layers.MaskedAffineAutoregressiveTransform(3, 6), layers.ReversePermutation(3),
        layers.LULinear(3), spline(3, 6, tails="linear", tail_bound=3.0), layers.ActNorm(3),
    ])  # fmt: skip
    base = import_module("nflows.distributions").StandardNormal([3])
    flow = initialised(import_module("nflows.flows").Flow(transform, base))
    loss = flow.log_prob(noise(8, 3)).sum()
    yield "flow", [*with_gradients(loss, flow), *transform.inverse(noise(2, 3))]


def pytorch_minimize() -> Results:
    def rosenbrock(x: Any) -> Any:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    minimize, start = import_module("torchmin").minimize, torch.tensor([0.5, 0.2, 0.0])
    second_order = ("newton-cg", "newton-exact", "dogleg", "trust-ncg", "trust-exact")
    for method in ("bfgs", "l-bfgs", "cg", *second_order):
        yield method, [minimize(rosenbrock, start, method=method, max_iter=8).x]


def trained(kind: Any, **options: Any) -> list[Any]:
    model = Field().net
    optimizer = kind(model.parameters(), lr=0.01, **options)
    for seed in range(7):
        optimizer.zero_grad()
        model(noise(4, 2, seed=seed)).square().mean().backward()
        optimizer.step()
    return list(model.parameters())


def torch_optimizer() -> Results:
    library = import_module("torch_optimizer")
    # Adahessian draws random numbers, and Lookahead wraps another optimiser.
    for name in sorted({*library.__all__} - {"Adahessian", "Lookahead", "get"}):
        yield name, trained(getattr(library, name))


def lion_pytorch() -> Results:
    for module in ("lion_pytorch", "lion_pytorch.foreach"):
        yield module, trained(import_module(module).Lion, weight_decay=0.1)


def einops() -> Results:
    library, layers = import_module("einops"), import_module("einops.layers.torch")
    model = initialised(nn.Sequential(
        layers.EinMix("b t c -> b t d", weight_shape="c d", bias_shape="d", c=6, d=4),
        layers.Rearrange("b (t s) d -> b t (s d)", s=2), layers.Reduce("b t d -> b d", "max"),
    ))  # fmt: skip
    x = noise(2, 4, 6)
    yield "layers", with_gradients(model(x).sum(), model)
    repeated, packed = library.repeat(x, "a b c -> a 2 b c"), library.pack([x, x[:, 0]], "a * c")[0]
    yield "functions", [repeated, packed, library.einsum(x, x, "a b c, a b d -> c d")]


def torchinfo() -> Results:
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.LSTM(8, 2))
    summary = import_module("torchinfo").summary(model, input_data=noise(2, 1, 4, 4), verbose=0)
    yield "summary", [torch.tensor([*map(ord, str(summary))])]
