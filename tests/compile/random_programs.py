"""Random stateful programs, and all that a user could see of a run of one."""

import random
import re
import warnings

import numpy as np

import cygrad as torch
from cygrad.utils.checkpoint import checkpoint

VARIABLES = "abcde"
# X, Y and Z become variables. All values have the shape (3, n).
EXPRESSIONS = [
    "X + Y", "X * Y", "X - k * Y", "X * k", "k - X", "X / (Y * Y + 1)", "X.tanh()", "X.sin() * Y",
    "(X * X + 1) ** p", "X.sigmoid()", "-X", "X.relu()", "X * count", "X.clamp(-k, 2.0)",
    "torch.where(X > Y, X, Z)", "X.lerp(Y, k)", "X.add(Y, alpha=k)", "X * w", "X + v", "X * s",
    "X.sum(0) * Y", "X - X.mean(1, keepdim=True)", "X.softmax(1)", "X.cumsum(1)", "X.flip(0)",
    "m @ X", "F.linear(X.T, m, v3).T", "torch.stack([X[0], Y[1], Z[2]])", "X[i] * Y", "X[rows]",
    "torch.cat([X[:1], Y[1:]])", "X.T.contiguous().T", "X.view_as(X)", "X[...]", "X.clone()",
    "X.detach()", "X[0, 0] * Y", "X.max(1, keepdim=True).values + Y", "X.float().to(X.dtype)",
    "sum(X.unbind()) + Y", "X.chunk(3)[1] * Y", "F.layer_norm(X, X.shape[1:])", "X.norm() * Y",
    "torch.linalg.solve(m + 9 * torch.eye(3), X)", "X.sort(1).values", "F.dropout(X, 0.3)",
    "X + torch.rand_like(X)", "Cube.apply(X)", "X * float(Y[0, 0].detach())", "X[0].expand(3, -1)",
    "checkpoint(block, X, Y, k, use_reentrant=False)", "torch.einsum('ij,kj,kl->il', X, Y, Z)",
    "X * shared", "torch.vmap(torch.sin)(X)", "X.roll(1, 1)", "X.as_strided(X.shape, X.stride())",
    "torch.func.grad(lambda t: (t * Y).sin().sum())(X)", "X if branch else Y * 2",
    "slope(X.sin() * Y, X)", "slope(X * Y * w, w) + Z", "F.cross_entropy(X.T, labels) * Y",
]  # fmt: skip
WRITES = [
    "X += Y", "X.mul_(Y)", "X[1:] += Y[:-1] * k", "X[i] = Y[0]", "X[:, 0] = k", "X[0].mul_(w[0])",
    "X[1:] = X[:-1] * 0.5", "X.tanh_()", "X[rows] = Y", "X.T[0] -= s", "X.copy_(Y)",
    "X[:, 1:] += X[:, :-1]", "X[:, ::2] *= X[:, ::2].flip(0)", "shared.mul_(0.5)",
    "X.masked_fill_(Y > 0, k)", "X.data.mul_(0.5)", "X.index_add_(0, rows, Y)",
]  # fmt: skip
OTHERS = [
    "with torch.no_grad(): X = Y * Z", "with torch.no_grad(): w -= 0.01 * X", "kept.append(X)",
    "if curious: see(graph_of(X))", "if hooked and X.requires_grad: X.register_hook(hook)",
    "if curious and X.requires_grad: X.retain_grad(); kept.append(X)", "array[:] += 0.25",
    "(X.detach().cupy() if X.is_cuda else X.detach().numpy())[0] *= 0.5",
    "if curious: X.detach_()", "if curious: X.data = X.data * 2", "see(X.requires_grad, X.is_leaf)",
    "if curious: torch.autograd.truncate(X)", "see(X._version, X._base is None)",
    "if X.requires_grad: X.sum().backward(retain_graph=True)", "if fails: X[7]",
    "if X.requires_grad: see(*torch.autograd.grad(X.sum(), leaves, None, True, allow_unused=True))",
    "if fails and X.requires_grad: X.sum().backward()", "if fails: X[rows + 3]",
]  # fmt: skip
ENDINGS = [
    "loss.backward()",
    "loss.backward(inputs=[w, s])",
    "see(*torch.autograd.grad(loss, leaves, allow_unused=True))",
    "state.pending = loss",
]


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.tanh() ** 3

    @staticmethod
    def backward(ctx, grad):
        y = ctx.saved_tensors[0].tanh()
        return 3 * grad * y * y * (1 - y * y)


def block(x, y, k):
    z = (x * y).sin() * k + x.cos()
    z[1:] += y[:-1] * z[:-1].tanh()
    return z * y.exp().sigmoid()


def slope(y, x):
    if not (x.requires_grad and y.requires_grad):
        return y
    return torch.autograd.grad(y.sum(), x, create_graph=True, materialize_grads=True)[0]


def graph_of(tensor):
    numbers, found, waiting = {}, [], [tensor.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in numbers:
            numbers[node] = len(numbers)
            found.append((node.name(), node.variables_were_released_))
            found += [(numbers.get(each), nr) for each, nr in node.next_functions]
            waiting += [each for each, _ in node.next_functions]
    return found


def source_of(seed):
    """Each program uses a few kinds of line, so that some stay on the record for long."""
    rng = random.Random(seed)
    kinds = [f"R = {each}" for each in rng.sample(EXPRESSIONS, rng.randint(3, 12))]
    kinds += [f"X = X * 1; {each}" for each in rng.sample(WRITES, rng.randint(0, 2))]
    kinds += rng.sample(WRITES, rng.choice([0, 0, 1])) + rng.sample(OTHERS, rng.randint(0, 3))
    lines = ["a, b, c, d, e = x * w, y + v, state.h * s, w.cos(), (x + v).sin()"]
    for _ in range(rng.randint(4, 25)):
        line = rng.choice(kinds)
        for letter in "RXYZ":
            line = line.replace(letter, rng.choice(VARIABLES))
        lines.append(line)
    carried = rng.choice(["c.detach().tanh()", "c.tanh() if carries else c.detach().tanh()"])
    lines += [f"state.h = {carried}", "see(a, b, c, d, e)", "loss = (a * b + c * d + e).mean()"]
    lines.append(f"if loss.requires_grad: {rng.choice(ENDINGS)}")
    return "def step(x, y):\n    global w\n" + "".join(f"    {line}\n" for line in lines)


class Run:
    """Calls a program many times. Now and then something changes between two calls."""

    def __init__(self, seed, wrap, width=4):
        self.seen, self.rng = [], random.Random(seed)
        self.dtype = self.rng.choice([torch.float32, torch.float64])
        if width > 4:  # Sums differ in their last bits, and these leave room for that.
            self.dtype = torch.float64
        self.names = {
            "torch": torch, "F": torch.nn.functional, "Cube": Cube, "checkpoint": checkpoint,
            "block": block, "slope": slope, "graph_of": graph_of, "see": self.see, "kept": [],
            "state": self, "hook": lambda grad: self.see(grad) or grad * 2,
            "k": 0.5, "p": 2, "i": 1, "count": 1, "branch": True, "carries": False,
        }  # fmt: skip
        self.width, self.pending, self.aliased = width, None, False
        torch.manual_seed(seed)
        self.resize(width)
        exec(source_of(seed), self.names)
        self.step = wrap(self.names["step"])

    def resize(self, n):
        shapes = {"w": (3, n), "v": (n,), "s": (), "m": (3, 3), "v3": (3,)}
        for name, shape in shapes.items():
            self.names[name] = torch.randn(shape, dtype=self.dtype, requires_grad=True)
        self.n, self.h = n, torch.randn(3, n, dtype=self.dtype)
        values = torch.randn(n, dtype=self.dtype)
        array = values.cupy() if values.is_cuda else values.numpy().copy()
        self.names |= {"shared": torch.as_tensor(array), "array": array}
        self.names["leaves"] = [self.names[name] for name in shapes]

    def see(self, *values):
        for each in values:
            if isinstance(each, torch.Tensor):
                each = each.dtype, each.shape, each.stride(), each.requires_grad, values_of(each)
            self.seen.append(each)

    def change_something(self):
        rng, names = self.rng, self.names
        choice = rng.randrange(9)
        if choice == 0:
            self.resize(self.width + rng.randint(0, 1))
        elif choice == 1:
            names["p"] = rng.choice([2, 0.5, 1, 1.7, -1])
        elif choice == 2:
            names["i"] = rng.randrange(3)
        elif choice == 3:
            names[rng.choice(["branch", "carries"])] ^= True
        elif choice == 4:
            self.aliased = not self.aliased
        elif choice == 5:
            names["v"].requires_grad_(not names["v"].requires_grad)
            names["leaves"] = [names[name] for name in "wvsm" if names[name].requires_grad]
        elif choice == 6:
            names["m"].register_hook(names["hook"])
        else:
            names[rng.choice(["curious", "hooked", "fails"])] = True

    def call(self, may_change):
        names = self.names
        names |= {"curious": False, "hooked": False, "fails": False, "count": names["count"] + 1}
        names["k"] = self.rng.uniform(0.1, 1)
        if may_change and self.rng.random() < 0.4:
            self.change_something()
        names["rows"], names["labels"] = torch.randperm(3), torch.randint(3, (self.n,))
        x = torch.randn(3, self.n, dtype=self.dtype)
        try:
            self.step(x, x if self.aliased else torch.randn_like(x))
            if self.pending is not None:
                (self.pending * 2).backward()
        except (RuntimeError, IndexError) as error:
            # A tape names the node that made a saved value, and not the one that overwrote it.
            self.see(type(error), re.sub(r", which is output \d+ of \S+,", "", str(error)))
            self.h = self.h.detach()
        self.pending = None
        for leaf in names["leaves"]:
            self.see(leaf, leaf.grad)
            if self.rng.random() < 0.7:
                leaf.grad = None

    def everything_seen(self, calls=24, steady_calls=5):
        with warnings.catch_warnings(action="ignore"):
            for call in range(calls):
                self.call(may_change=call >= steady_calls)
            for each in self.names["kept"]:
                self.see(each, each.grad)
        self.see(torch.rand(2))
        return self.seen


def values_of(tensor):
    """Bit for bit, but for the signs of zeros and NaNs."""
    return np.nan_to_num(tensor.numpy(force=True) + 0, nan=123.0).tobytes()
