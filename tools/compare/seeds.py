"""Whether one seed gives both libraries the same numbers, and leaves their streams in step."""

from typing import Any

import numpy as np
import torch

import cygrad

CASES = [
    "t.rand(999)", "t.rand(99, dtype=t.double)", "t.rand(99999, dtype=t.half)",
    "t.rand(9, dtype=t.cfloat)", "e(999).uniform_(-0.3, 0.41)",
    "e(999).double().uniform_(-0.3, 0.41)", "e(9999).half().uniform_(-0.3, 0.41)",
    "e(9, 7).t().uniform_()", "e(9, 8)[:, ::2].uniform_()", "e(600, 700).t().uniform_()",
    "t.randn(())", "t.randn(15)", "t.randn(16)", "t.randn(1001)", "t.randn(300001)",
    "t.randn(1001, dtype=t.double)", "t.randn(1001, dtype=t.half)", "t.randn(9, dtype=t.cfloat)",
    "t.randn(3, dtype=t.cdouble)", "t.cat([t.randn(3), t.randn(3), t.randn(17), t.randn(1)])",
    "e(9, 7).t().normal_(1, 2)", "e(601, 701).t().normal_()", "t.randn_like(e(9, 7).t())",
    "t.rand_like(e(2, 3, 4).permute(2, 0, 1))", "t.normal(t.ones(33), t.ones(33) * 2)",
    "t.normal(1.0, 2.0, (40,))", "t.normal(t.ones(300001), 2.0)",
    "t.nn.Parameter(e(300001)).data.normal_()", "t.randint(10, (999,))", "t.randint(1, (9,))",
    "t.randint(-5, 2**28 - 6, (9999,))", "t.randint(2**28, (99,))", "t.randint(10**18, (999,))",
    "t.randint(2**62, (9,))", "t.randint(9, (9,), dtype=t.float)", "t.randint_like(e(3, 4).t(), 7)",
    "e(9).random_()", "e(9).int().random_()", "e(9).long().random_()", "e(9).double().random_()",
    "e(9).bool().random_()", "e(9).long().random_(-2**63, None)", "e(9).byte().random_(3, 9)",
    "t.randperm(1)", "t.randperm(2)", "t.randperm(50000)", "t.randperm(50, dtype=t.float)",
    "e(99).bernoulli_(0.3)", "t.bernoulli(t.rand(999))", "t.bernoulli(t.rand(999).double())",
    "t.bernoulli(e(99), 0.2)", "e(99).exponential_(3)", "e(99).geometric_(0.2)", "e(99).cauchy_()",
    "e(99).log_normal_()", "F.dropout(t.ones(999), 0.3)", "F.dropout(t.ones(9), 1.0)",
    "F.dropout(t.ones(3, 4, 5).transpose(0, 1), 0.3)", "F.dropout(t.ones(5).expand(4, 5), 0.3)",
    "F.dropout2d(t.ones(3, 4, 5, 2), 0.3)", "F.alpha_dropout(t.ones(99), 0.3, True)",
    "F.feature_alpha_dropout(t.ones(9, 9, 2), 0.3, True)", "F.gumbel_softmax(t.ones(5, 6))",
    "t.multinomial(t.rand(7, 20), 1)", "t.multinomial(t.rand(7, 20), 5)",
    "t.multinomial(t.rand(7, 20), 50, True)", "t._standard_gamma(t.rand(999) * 3)",
    "D.Gamma(t.rand(99).double() * 3, 2.0).sample()", "D.Beta(t.rand(99) + 0.2, 2.0).sample()",
    "D.Dirichlet(t.rand(9, 4) + 0.2).sample()", "D.Categorical(t.rand(5, 4)).sample()",
    "D.Categorical(t.rand(5, 4)).sample((3,))", "D.Normal(t.rand(50), 2.0).sample()",
    "D.Normal(t.rand(50), 2.0).rsample()", "D.Uniform(0.0, 2.0).sample((5,))",
    "D.Bernoulli(t.rand(9)).sample()", "D.MultivariateNormal(t.zeros(3), t.eye(3)).sample((9,))",
    "D.Exponential(2.0).sample((9,))", "D.Laplace(0.0, 1.0).sample((9,))",
    "D.StudentT(3.0).sample((20,))", "D.Gumbel(0.0, 1.0).sample((9,))",
    "D.Cauchy(0.0, 1.0).sample((9,))", "I.trunc_normal_(e(999))",
    "I.trunc_normal_(e(999), std=0.02)", "I.trunc_normal_(e(99), a=1, b=5)",
    "I.trunc_normal_(e(99), a=-0.38, b=0.38)", "I.trunc_normal_(e(99), a=-0.39, b=0.39)",
    "I.trunc_normal_(e(99), 1, 2, -6, -3)", "I.trunc_normal_(e(99).half(), std=0.02)",
    "I.sparse_(e(9, 5), 0.4)", "I.orthogonal_(e(4, 9))", "I.orthogonal_(e(9, 4))",
    "I.kaiming_normal_(e(9, 4))", "I.xavier_uniform_(e(9, 4))", "P(N.Linear(5, 7))",
    "P(N.Conv2d(2, 3, 3))", "P(N.ConvTranspose2d(2, 3, 3))", "P(N.Embedding(9, 4))",
    "P(N.EmbeddingBag(9, 4))", "P(N.Bilinear(2, 3, 4))", "P(N.LSTM(3, 4, 2, bidirectional=True))",
    "P(N.GRUCell(3, 4))", "P(N.MultiheadAttention(8, 2))",
    "P(N.MultiheadAttention(8, 2, add_bias_kv=True, kdim=3))", "P(N.Transformer(8, 2, 1, 1, 16))",
    "N.utils.spectral_norm(N.Linear(5, 7)).weight_u",
    "N.utils.parametrizations.spectral_norm(N.Linear(5, 7)).weight",
    "N.TransformerEncoderLayer(8, 2, 16)(t.randn(5, 3, 8))",
    "N.TransformerEncoderLayer(8, 2, 16, batch_first=True)(t.randn(5, 3, 8))",
    "N.MultiheadAttention(8, 2, 0.3)(*[t.randn(5, 3, 8)] * 3)[0]",
    "F.scaled_dot_product_attention(*[t.randn(2, 2, 5, 8)] * 3, dropout_p=0.3)",
    "N.LSTM(3, 4, 2, dropout=0.3)(t.randn(5, 2, 3))[0]",
    "N.GRU(3, 4, 2, dropout=0.3, batch_first=True)(t.randn(5, 2, 3))[0]", "loader(shuffle=True)",
    "loader(shuffle=True, generator=t.Generator().manual_seed(3))",
    "loader(shuffle=True, num_workers=1, persistent_workers=True)",
    "loader(shuffle=True, num_workers=1, generator=t.Generator().manual_seed(3))",
    "loader(sampler=U.RandomSampler(range(23), True, 70))",
    "loader(sampler=U.WeightedRandomSampler(t.rand(23), 9))",
    "t.tensor(U.random_split(range(20), [0.5, 0.5])[0].indices)",
    "t.tensor(list(U.DistributedSampler(range(20), 2, 0)))", "(t.rand(3), t.get_rng_state())[1]",
]  # fmt: skip


def outcome(t: Any, case: str) -> tuple[np.ndarray, float]:
    """The case's result, and the next number of the stream."""

    def loader(**options: Any) -> Any:
        batches = t.utils.data.DataLoader(list(range(23)), batch_size=4, **options)
        return t.cat([batch for _ in range(3) for batch in batches])

    scope = {
        "t": t, "e": t.empty, "N": t.nn, "F": t.nn.functional, "I": t.nn.init, "D": t.distributions,
        "U": t.utils.data, "loader": loader,
        "P": lambda module: t.nn.utils.parameters_to_vector(module.parameters()),
    }  # fmt: skip
    t.manual_seed(7)
    return eval(case, scope).detach().numpy(), float(t.rand(()))


def agrees(case: str) -> bool:
    (ours, our_next), (theirs, their_next) = outcome(cygrad, case), outcome(torch, case)
    if ours.dtype.kind not in "fc":
        return our_next == their_next and np.array_equal(ours, theirs)
    rounding = 1e-3 if ours.dtype == np.float16 else 1e-5
    return our_next == their_next and np.allclose(ours, theirs, rounding, 3e-6)


def main() -> int:
    """Print each case that differs, and return 1 if there is any."""
    different = [case for case in CASES if not agrees(case)]
    print(*different, f"Seeds: {len(different)} of {len(CASES)} cases differ", sep="\n")
    return int(bool(different))
