"""Random NumPy programs: lines of text, each of which has run on plain arrays as it was written."""

import random
import re

import numpy as np

START = "v0 = x.reshape(3, 4) * 1; v1 = x[:4] * 2; v2 = np.zeros_like(x[:3])"
PLAIN = {
    "P": np.linspace(0.3, 1.4, 4), "G": np.linspace(-1, 2, 3, dtype=np.float32),
    "I": np.array([2, 0, 1, 1]), "B": np.array([True, False, True]),
}  # fmt: skip
CONSTANTS = [
    *PLAIN,
    "2",
    "0.1",
    "True",
    "np.float32(1.5)",
    "np.int8(3)",
    "np.float64(0.7)",
    "[0.5]",
]
# A and C are variables, O is any operand, K an index into A, and X one of its axes.
EXPRESSIONS = """
    A[K]; A[K]; A[K]; A[K]; A[K]; A; A + O; O - A; A * O; A / (2 + abs(O)); O * A; -A; A ** 2; A @ C
    np.sin(A); np.tanh(A) * O; np.exp(np.cos(A)); np.sqrt(1 + abs(A)); np.hypot(A, 1.5); A.dot(C)
    A.T; A.reshape(-1); A.reshape(2, -1); A.ravel(); A.flatten(); A.copy(); A.squeeze(); A.real
    A.swapaxes(0, -1); np.flip(A); np.expand_dims(A, 0); A.diagonal(); np.moveaxis(A, X, 0)
    A.sum(); A.sum(X); A.mean(axis=X, keepdims=True); A.var(); A.max(); A.min(X); A.cumsum()
    A.prod(X); A.argmax(); A.repeat(2); A.take([0, 0]); A.clip(-0.61, 0.83); A.size; A.trace()
    A > 0.437; (A < 0.213) * 0.1; (A > 0.317) & (C < 0.9); (A * 3.1).astype(int); A.astype('f4')
    A.astype(np.int8); A.astype(float)
    A * (1 + 0.5j); A.imag; A.conj(); np.where(A > 0.519, A, O); np.roll(A, 1)
    np.stack([A, C]); np.concatenate([A, C]); np.append(A, O); np.outer(A, C); np.diff(A)
    np.zeros_like(A); np.full_like(A, 2); list(A)[-1]; sum(A); np.maximum(A, 0.377); A.flat[1]
"""
STATEMENTS = """
    A[K] = O; A[K] = C[L]; A[K] = C[L]; A[K] += O; A[K] *= C[L]; A[K] -= C[L]; A += O; A *= O
    A -= C[L]; A /= 2 + abs(O); A[K], C[L] = C[L], A[K]; A.sort(); A.fill(C.sum()); A.flat[1] = O
    np.multiply(A, O, out=A); np.add.at(A, [0, 0], C.sum()); np.copyto(A, C); A **= 2
    np.fill_diagonal(A, C.mean()); A.real += 1
"""
ORDERS = re.compile("[<>]|max|min|sort|clip")  # Tracked complex numbers have no order.


def _split(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def _key(draw, name, shape):
    def item(n):
        places = [draw.randrange(-n, n) for _ in range(2)]
        mask = [draw.random() < 0.6 for _ in range(n)]
        return draw.choice([
            places[0], places[0], f"np.int64({places[0]})", ":", "1:", ":-1", "::2", "::-1", places,
            f"np.array({[places]})", f"np.array({mask})", "None", "...",
        ])  # fmt: skip

    if not shape or 0 in shape or draw.random() < 0.1:
        return draw.choice([f"{name} > 0.457", "...", "()", "None", "True"])
    return ", ".join(str(item(n)) for n in shape[: draw.randint(1, len(shape))])


def _line(draw, names):
    variables = [name for name in names if name[0] == "v"]
    # Later variables are likelier, so that views of views are made and written.
    a, c = (draw.choice(variables + variables[-3:]) for _ in range(2))
    is_new = draw.random() < 0.6
    template = draw.choice(_split(EXPRESSIONS if is_new else STATEMENTS))
    parts = {
        "A": a, "C": c, "O": draw.choice([c, c, draw.choice(CONSTANTS)]),
        "K": _key(draw, a, np.shape(names[a])), "L": _key(draw, c, np.shape(names[c])),
        "X": str(draw.randrange(-1, max(np.ndim(names[a]), 1))),
    }  # fmt: skip
    text = "".join(parts.get(letter, letter) for letter in template)
    return f"v{len(variables)} = {text}" if is_new else text


def run(lines, x):
    """The variables at the end."""
    names = {"np": np, "x": x, **{name: each.copy() for name, each in PLAIN.items()}}
    exec("\n".join(lines), names)
    return {name: each for name, each in names.items() if name[0] == "v"}


def _is_usable(value):
    return (
        isinstance(value, (np.ndarray, np.generic)) and value.size <= 64 and value.ndim <= 4
        and value.dtype != np.float16 and bool(np.all(np.abs(value) < 100))
    )  # fmt: skip


def program(seed, x, length=14):
    draw, lines = random.Random(seed), [START]
    names = run(lines, x.copy())
    while len(lines) < length:
        line = _line(draw, names)
        if ORDERS.search(line) and any(
            np.iscomplexobj(names.get(x)) for x in re.findall(r"v\d+", line)
        ):
            continue
        if ".at(" in line and not names[line[10:].split(",")[0]].flags.writeable:
            continue  # NumPy's `at` overlooks the flag.
        try:
            found = run([*lines, line], x.copy())
        except (ValueError, TypeError, IndexError, AttributeError, Warning):
            continue
        if all(map(_is_usable, found.values())):
            lines, names = [*lines, line], found
    return lines
