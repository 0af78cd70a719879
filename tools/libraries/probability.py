"""Libraries for Gaussian processes, Bayesian inference and optimisation, and privacy."""

from importlib import import_module
from typing import Any

import torch
from torch import nn

from tools.libraries._common import Results, descend, initialised, noise


def _surface(count: int) -> tuple[Any, Any]:
    x = noise(count, 2).sigmoid()
    return x, torch.sin(6 * x[:, 0]) + x[:, 1] + 0.1 * noise(count, seed=1)


def gpytorch() -> Results:
    gp: Any = import_module("gpytorch")
    x, y = _surface(80)

    class Model(gp.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(x, y, gp.likelihoods.GaussianLikelihood())
            self.mean = gp.means.ConstantMean()
            self.kernel = gp.kernels.ScaleKernel(gp.kernels.MaternKernel(ard_num_dims=2))

        def forward(self, points: Any) -> Any:
            return gp.distributions.MultivariateNormal(self.mean(points), self.kernel(points))

    model = Model()
    evidence = gp.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    yield "fit", [descend(optimizer, -evidence(model(x), y)) for _ in range(100)]
    guess = model.likelihood(model.eval()(noise(5, 2, seed=2).sigmoid()))
    yield "prediction", [guess.mean, guess.variance]


def botorch() -> Results:
    library, acquisition = import_module("botorch"), import_module("botorch.acquisition")
    x, y = _surface(20)
    model = library.models.SingleTaskGP(x, y[:, None])
    evidence = import_module("gpytorch").mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    library.fit_gpytorch_mll(evidence)
    yield "fit", [model.posterior(noise(4, 2, seed=3).sigmoid()).mean]
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]])
    sampler = library.sampling.SobolQMCNormalSampler(torch.Size([64]), seed=1)
    for gain in (
        acquisition.LogExpectedImprovement(model, y.max()),
        acquisition.qLogExpectedImprovement(model, y.max(), sampler),
    ):
        torch.manual_seed(0)
        found = library.optim.optimize_acqf(gain, bounds, q=1, num_restarts=4, raw_samples=64)
        yield type(gain).__name__, list(found)


def pyro() -> Results:
    library, infer = import_module("pyro"), import_module("pyro.infer")
    families = import_module("pyro.distributions")
    x = noise(200, 2)
    y = x @ torch.tensor([1.5, -0.7]) + 0.3 * noise(200, seed=1)

    def model() -> None:
        w = library.sample("w", families.Normal(torch.zeros(2), 3.0).to_event(1))
        sigma = library.sample("sigma", families.HalfNormal(1.0))
        with library.plate("data", len(y)):
            library.sample("y", families.Normal(x @ w, sigma), obs=y)

    library.set_rng_seed(0)
    library.clear_param_store()
    guide = import_module("pyro.infer.autoguide").AutoNormal(model)
    optimizer = library.optim.ClippedAdam({"lr": 0.08, "lrd": 0.995})
    svi = infer.SVI(model, guide, optimizer, infer.Trace_ELBO())
    for _ in range(700):
        svi.step()
    yield "SVI", list(guide.median().values())
    chain = infer.MCMC(infer.NUTS(model), num_samples=150, warmup_steps=100, disable_progbar=True)
    chain.run()
    yield "NUTS", [draws.mean(0) for _, draws in sorted(chain.get_samples().items())]


def opacus() -> Results:
    data = torch.utils.data.TensorDataset(noise(64, 1, 6, 6), (noise(64, seed=1) > 0).long())
    for mode in ("hooks", "functorch", "ghost"):
        model = initialised(nn.Sequential(
            nn.Conv2d(1, 4, 3), nn.GroupNorm(2, 4), nn.Tanh(), nn.Flatten(), nn.Linear(64, 2),
        ))  # fmt: skip
        criterion = nn.CrossEntropyLoss()
        model, optimizer, *rest, loader = import_module("opacus").PrivacyEngine().make_private(
            module=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
            criterion=criterion, data_loader=torch.utils.data.DataLoader(data, 16),
            noise_multiplier=0.5, max_grad_norm=1.0, grad_sample_mode=mode,
        )  # fmt: skip
        criterion = rest[0] if rest else criterion
        torch.manual_seed(0)
        for _ in range(5):
            for images, labels in loader:
                optimizer.zero_grad()
                criterion(model(images), labels).backward()
                optimizer.step()
        yield mode, list(model.parameters())
