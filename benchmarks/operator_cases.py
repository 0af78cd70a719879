"""The single operators that are timed: an expression, and the inputs that it names.

With `n` the side, these require grad: `x` and `y` (n x n), `p` (within 0.1 to 0.9), `s` (positive
definite), `xt` (transposed), `xs` (every other column), `xr` (the inner rows and columns), `row`,
`column`, `one` (no dims), `image` and `heads` (n * n elements in four dims) and `kernel`; `grid`
(points in `image`); `a3`, `b3` and `v3` (stacks of n * n / 9 positive definite matrices, other
matrices and vectors, of 3 rows; likewise for 2, 4 and 8). These do not: `mask` and `indices`
(n x n), `index` (n), `across` (`index` expanded to n x n) and `order` (a permutation). A name that
ends in 64, such as `x64`, is that input in float64; all others are float32.
"""

import ast
from typing import Any

import numpy as np

CASES = {
    "arithmetic": [
        "x + y", "x * y", "x / p", "x - row", "x * column", "x * one", "x * 2.5", "1 - x", "1 / p",
        "xt * y", "xs + y", "xr * xr", "x64 * y64", "x64 / p64", "x * y64", "-x",
        "torch.addcmul(x, y, p, value=0.5)", "torch.lerp(x, y, 0.3)", "(x + 1).mul_(y)",
    ],
    "powers": ["x ** 2", "p ** 1.7", "p ** y", "p.sqrt()", "p64.rsqrt()"],
    "exponentials": ["x.exp()", "x64.exp()", "xt.exp()", "p.log()", "p64.log1p()"],
    "trigonometry": ["x.sin()", "x64.cos()", "x.tanh()", "xs.tanh()", "torch.atan2(x, y)"],
    "piecewise": [
        "x.abs()", "x.clamp(-0.5, 0.5)", "torch.maximum(x, y)", "torch.where(x > 0, x, y)",
        "x.masked_fill(mask, 0.0)",
    ],
    "complex numbers": ["torch.complex(x, y).abs()"],
    "special functions": ["x.erf()", "p.lgamma()", "(p64 * 30).lgamma()", "p.digamma()",
                          "p.erfinv()", "p64.erfinv()", "torch.logaddexp(x, y)"],
    "activations": [
        "x.relu()", "x.sigmoid()", "F.gelu(x)", "F.silu(x)", "F.softplus(x)", "x.softmax(-1)",
        "x64.log_softmax(0)",
    ],
    "views": ["x.t()", "x.reshape(-1)", "xt.reshape(-1)", "row.expand(n, n)", "x.chunk(2)[0]"],
    "copies": ["x.clone()", "xt.contiguous()", "x.double()", "torch.cat([x, y], 1)",
               "torch.stack([x, y])", "torch.stack([x, y, p], -1)"],
    "reductions": [
        "x.sum()", "x.sum(0)", "xt.sum(0)", "xs.sum(1)", "x64.mean(1)", "x.amax(1)", "x.max(0)[0]",
        "x.max()", "x.logsumexp(1)", "x.norm()", "(p + 0.55).prod(1)", "x.cumsum(1)",
        "(p + 0.55).cumprod(1)",
    ],
    "statistics": ["x.var(1)", "x64.std()", "x.median(1)[0]"],
    "products": [
        "x @ y", "xt @ y", "x64 @ y64", "x @ row", "F.linear(x, y, row)", "torch.outer(row, row)",
        "torch.einsum('ij,jk->ik', x, y)", "torch.cdist(x, y)",
    ],
    "reading": [
        "x[1]", "x[1, 2]", "x[:, 1:-1]", "x[index]", "x[:, index]", "x[index, index]", "x[mask]",
        "x.gather(1, indices)", "x.index_select(0, index)", "F.embedding(index, x)",
    ],
    "writing": [
        "assign(x, 1, row)", "assign(x, (slice(1, -1), slice(1, -1)), xr)", "assign(x, mask, 0.0)",
        "assign(x, order, y)", "x.index_add(0, index, y)", "x.scatter_add(1, indices, y)",
        "x.scatter_add(0, across, y)", "x.scatter_reduce(0, across, y, 'amax')",
        "x.scatter_reduce(0, across, y, 'mean')",
    ],
    "sorting": ["x.sort(dim=1, stable=True)[0]", "x.topk(4, 1)[0]", "x.topk(n // 8, 1)[0]",
                "x.topk(4, 0)[0]", "x.view(-1).topk(n)[0]"],
    "searching": ["mask.nonzero()", "torch.searchsorted(torch.arange(-4.0, 4, 8 / n), x)"],
    "rearranging": [
        "x.flip(0)", "x.roll(1, 1)", "x.tril()", "x.diagonal()", "row.repeat(n, 1)",
        "F.pad(x, (1, 1))", "x.diff()",
    ],
    "linear algebra": [
        "torch.linalg.cholesky(s64)", "torch.linalg.solve(s64, y64)", "torch.linalg.inv(s)",
        "torch.linalg.slogdet(s64)[1]", "torch.linalg.solve(s[:600, :600], y[:600, :600])",
    ],
    "tiny matrices": [
        "torch.linalg.det(a3)", "torch.linalg.det(a264)", "torch.linalg.slogdet(a4)[1]",
        "torch.linalg.inv(a3)", "torch.linalg.inv(a864)", "torch.linalg.solve(a364, v364)",
        "torch.linalg.solve(a4, b4)", "torch.linalg.cholesky(a3)",
        "torch.cholesky_solve(b4, a4.tril())",
        "torch.linalg.solve_triangular(a4, b4, upper=False)", "torch.linalg.qr(a3)[1]",
        "torch.linalg.eigvalsh(a364)", "torch.linalg.svdvals(b3)", "a3 @ b3",
        "torch.complex(a2, b2) @ torch.complex(b2, a2)",
    ],
    "draws": [
        "torch.rand(n, n)", "torch.randn(n, n)", "torch.randn(n, n, dtype=torch.float64)",
        "torch.randint(10, (n, n))", "torch.randperm(n * n)", "torch.empty(n, n).uniform_(-1, 1)",
        "torch.distributions.Gamma(p * 5, 1.0).rsample()",
        "torch.distributions.Beta(p * 5, p + 1).rsample()",
        "torch.distributions.Dirichlet(p * 5).rsample()",
    ],
    "Fourier transforms": ["torch.fft.rfft(x)", "torch.fft.fft2(x64)",
                           "torch.fft.fft2(torch.complex(x, y))"],
    "losses": [
        "F.mse_loss(x, y)", "F.cross_entropy(x, index)", "F.binary_cross_entropy_with_logits(x, p)",
    ],
    "normalisation": [
        "F.layer_norm(x, (n,), row, row)", "F.batch_norm(x, None, None, row, row, True)",
        "F.normalize(x)",
    ],
    "layers": [
        "F.conv2d(image, kernel, padding=1)", "F.max_pool2d(image, 2)", "F.avg_pool2d(image, 2)",
        "F.interpolate(image, scale_factor=2)", "F.dropout(x, 0.1)",
        "F.grid_sample(image, grid, align_corners=False)",
        "F.grid_sample(image[:, :1], grid, padding_mode='border', align_corners=True)",
        "F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)",
    ],
}  # fmt: skip
RANDOM = {"F.dropout(x, 0.1)", *CASES["draws"]}  # Their values cannot be compared.


def assign(target: Any, key: Any, value: Any) -> Any:
    copy = target.clone()
    copy[key] = value
    return copy


def make_input(torch: Any, name: str, n: int) -> Any:
    """The same values for every library; None if `name` is not an input."""
    kind = name.removesuffix("64")
    random = np.random.default_rng(list(kind.encode()))
    channels, side = (2, 4) if n < 32 else (16, 32)
    fixed = {
        "mask": lambda: random.random((n, n)) < 0.5,
        "index": lambda: random.integers(n, size=n),
        "indices": lambda: random.integers(n, size=(n, n)),
        "order": lambda: random.permutation(n),
    }
    if kind in fixed:
        return torch.tensor(fixed[kind]())
    if kind == "across":
        return make_input(torch, "index", n)[:, None].expand(n, n)
    shapes = {
        **dict.fromkeys(("x", "y", "p", "s", "xt", "xr"), (n, n)),
        "xs": (n, 2 * n), "row": (n,), "column": (n, 1), "one": (),
        "image": (n * n // (channels * side * side), channels, side, side),
        "kernel": (channels, channels, 3, 3),
        "heads": (1, 2, 8, 4) if n < 32 else (n * n // 65536, 8, 128, 64),
        "grid": (n * n // (channels * side * side), side, side, 2),
    }  # fmt: skip
    for rows in (2, 3, 4, 8):
        stack = (n * n // rows**2, rows, rows)
        shapes |= {f"a{rows}": stack, f"b{rows}": stack, f"v{rows}": stack[:2]}
    if kind not in shapes:
        return None
    values = random.standard_normal(shapes[kind])
    if kind == "p":
        values = random.uniform(0.1, 0.9, (n, n))
    elif kind == "s":
        values = (values + values.T) / (4 * n**0.5) + 2 * np.eye(n)
    elif kind == "grid":
        values = random.uniform(-1.1, 1.1, values.shape)
    elif kind.startswith("a"):
        values = values @ values.swapaxes(1, 2) + np.eye(values.shape[-1])
    tensor = torch.tensor(values, dtype=torch.float32 if kind == name else torch.float64)
    if kind == "xt":
        tensor = tensor.t()
    elif kind == "xs":
        tensor = tensor[:, ::2]
    elif kind == "xr":
        tensor = tensor[1:-1, 1:-1]
    return tensor.detach().requires_grad_()


def prepare(torch: Any, expression: str, n: int) -> tuple[Any, list[Any]]:
    """The expression as a function of no arguments, and its inputs that require grad."""
    names = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    made = {name: make_input(torch, name, n) for name in sorted(names)}
    inputs = {name: tensor for name, tensor in made.items() if tensor is not None}
    scope = {"torch": torch, "F": torch.nn.functional, "n": n, "assign": assign, **inputs}
    leaves = [tensor for tensor in inputs.values() if tensor.requires_grad]
    return eval(f"lambda: {expression}", scope), leaves
