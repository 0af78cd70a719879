"""Embeddings with `sparse=True`, and the optimisers that take their gradients."""

import pytest

import cygrad
from cygrad import nn, optim
from cygrad.nn import functional as F

from .helpers import assert_same, randn, sparse_of

WORDS = cygrad.tensor([[3, 1, 3], [7, 1, 0]])


def tables(**options):
    return [
        nn.Embedding.from_pretrained(randn(9, 2), freeze=False, sparse=sparse, **options)
        for sparse in (True, False)
    ]


@pytest.mark.parametrize("options", [{}, {"padding_idx": 1}, {"scale_grad_by_freq": True}])
@pytest.mark.parametrize("compiles", [False, True])
def test_the_gradient_is_sparse_and_equals_the_dense_one(options, compiles):
    ours, dense = tables(**options)
    for table in (ours, dense):

        def loss(words, table=table):
            return table(words).sin().sum() + table(words[0]).square().sum()

        run = cygrad.compile(loss) if compiles else loss
        for shift in range(6):
            words = (WORDS + shift % 2).int()
            run(words).backward()
            words.zero_()
    assert ours.weight.grad.is_sparse and ours.weight.grad.sparse_dim() == 1
    assert_same(ours.weight.grad, dense.weight.grad)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("padding", [None, 1])
def test_bags(mode, padding):
    results = []
    for sparse in (True, False):
        weight = randn(9, 2).requires_grad_()
        bags = F.embedding_bag(WORDS, weight, mode=mode, sparse=sparse, padding_idx=padding)
        bags.sin().sum().backward()
        assert weight.grad.is_sparse == sparse
        results.append((bags, weight.grad.to_dense()))
    cygrad.testing.assert_close(*results)


@pytest.mark.parametrize("order", ["sd", "ds", "b"])
def test_a_table_that_also_gets_a_dense_gradient(order):
    pair = tables()
    for table in pair:
        for kind in order:
            parts = [table(WORDS).sin().sum()] * (kind != "d") + [table.weight.sum()] * (
                kind != "s"
            )
            sum(parts).backward()
    cygrad.testing.assert_close(*(table.weight.grad for table in pair))


def test_second_derivatives_and_tangents():
    results = []
    for sparse in (True, False):

        def loss(weight, sparse=sparse):
            return F.embedding(WORDS, 2 * weight, sparse=sparse).sin().sum()

        weight = randn(9, 2).requires_grad_()
        (grad,) = cygrad.autograd.grad(loss(weight), weight, create_graph=True)
        (second,) = cygrad.autograd.grad((grad * grad).sum(), weight)
        results.append((second.to_dense(), cygrad.func.jvp(loss, (weight,), (weight,))))
    cygrad.testing.assert_close(*results)


@pytest.mark.parametrize(
    "make",
    [
        lambda p: optim.SGD(p, 0.1),
        lambda p: optim.SGD(p, 0.1, momentum=0.9, nesterov=True, weight_decay=0.1, maximize=True),
        lambda p: optim.Adagrad(p, 0.1, lr_decay=0.1, initial_accumulator_value=0.5),
    ],
)
@pytest.mark.parametrize("dtype", [cygrad.float64, cygrad.float16])
def test_steps_equal_the_dense_ones(make, dtype):
    pair = [table.to(dtype) for table in tables()]
    for table in pair:
        optimizer = make(table.parameters())
        nn.utils.freeze(table.weight, cygrad.arange(9).unsqueeze(1).expand(9, 2) == 7)
        for step in range(4):
            optimizer.zero_grad(set_to_none=step % 2)
            table(WORDS + step % 2).sin().sum().backward()
            nn.utils.clip_grad_norm_(table.parameters(), 2)
            nn.utils.clip_grad_value_(table.parameters(), 0.7)
            optimizer.step()
    cygrad.testing.assert_close(*(table.weight for table in pair))


def test_sparse_adam_moves_only_the_rows_that_were_used():
    table = tables()[0]
    optimizer = optim.SparseAdam(table.parameters(), lr=0.1, eps=0.01)
    scaler = cygrad.amp.GradScaler("cpu")
    weight, mean, square = randn(9, 2), *cygrad.zeros(2, 9, 2, dtype=cygrad.float64)
    for step in range(1, 5):
        optimizer.zero_grad()
        scaler.scale(table(WORDS + step % 2).sin().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        grad = table.weight.grad.to_dense()
        mean = (0.9 * mean + 0.1 * grad).where(grad != 0, mean)
        square = (0.999 * square + 0.001 * grad**2).where(grad != 0, square)
        rate = 0.1 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        weight -= rate * mean / (square.sqrt() + 0.01) * (grad != 0)
        optimizer.load_state_dict(optimizer.state_dict())
    cygrad.testing.assert_close(table.weight, weight)


@pytest.mark.parametrize(
    ("make", "sparse"),
    [
        (optim.Adam, True), (optim.RMSprop, True), (optim.Rprop, True), (optim.Adafactor, True),
        (optim.SparseAdam, False), (lambda p: optim.Adagrad(p, weight_decay=0.1), True),
    ],
)  # fmt: skip
def test_an_optimiser_refuses_what_it_cannot_use(make, sparse):
    table = tables()[not sparse]
    table(WORDS).sum().backward()
    with pytest.raises(RuntimeError, match=r"(?i)sparse"):
        make(table.parameters()).step()
    assert cygrad.equal(table.weight, randn(9, 2))


@pytest.mark.parametrize("kind", [optim.AdamW, optim.Adagrad, optim.SGD])
@pytest.mark.parametrize("layout", ["repeated", "csr"])
def test_a_sparse_parameter_is_trained_at_its_entries(kind, layout):
    matrix = nn.Parameter(sparse_of(randn(9), (4, 5), layout))
    values = nn.Parameter(matrix.detach().to_sparse_csr().values().clone())
    optimizer = kind([matrix, values], lr=0.1, weight_decay=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (matrix.sin().sum() + values.sin().sum()).backward()
        optimizer.step()
    cygrad.testing.assert_close(matrix.to_sparse_csr().values(), values)
