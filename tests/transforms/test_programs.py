"""Programs with views and in-place writes, under each transform and the common pairs."""

import pytest

import cygrad as torch
from cygrad.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from tests.transforms.helpers import backward_gradient, close, differences, looped, near, values

# PyTorch refuses some of these writes.
pytestmark = pytest.mark.beyond_torch
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def chained_writes(x):
    return x.clone().mul_(x).sin_().add_(x, alpha=2).exp_()


@program
def write_of_itself(x):
    y = x.sin()
    return y.mul_(y).add_(y)


@program
def write_through_a_view(x):
    y = x * x
    y[0].mul_(x[1])
    y.t()[1].sin_()
    return y


@program
def view_sees_a_later_write(x):
    y = x.cos()
    row, column = y[1], y[:, 0]
    y.mul_(x)
    column.add_(x[:, 2] ** 2)
    return row * column.sum()


@program
def constant_buffer_gets_derivatives(x):
    buffer = x.new_zeros(4, 3)
    earlier = buffer[1:]
    buffer[::2] = x**3
    return earlier * x[0]


@program
def constants_overwrite_derivatives(x):
    y = torch.cat([x.exp(), x.sin(), x * x])
    y[0] = 2.0
    y[1, :2].zero_()
    y[2].copy_(values(3))
    y[3, 1:].fill_(3)
    y[:, 2].masked_fill_(torch.arange(6) == 4, 1.0)
    return y * y


@program
def writes_by_index(x):
    y = x.tanh()[[0, 1, 0]]
    index = torch.tensor([2, 0])
    y[index] = x * x
    y.index_add_(0, index, x.sin())
    y.scatter_add_(1, index.expand(3, 2), x.t() ** 3)
    y.index_put_((torch.tensor([1, 1]),), x.exp(), accumulate=True)
    return y


@program
def masked_write(x):
    y = x * x
    y[values(2, 3, seed=5) > 0] = 0.5
    return y * x


@program
def base_is_transposed(x):
    y = (x.t() * 2).sin().clone()
    y.diagonal().mul_(x[0, :2])
    return y


@program
def shape_changes_in_place(x):
    y = x * x
    y.t_().unsqueeze_(0)
    y[0, 1].mul_(x[:, 0])
    return y.squeeze_(0).sin()


@program
def view_changes_shape_in_place(x):
    y = x * x
    row = y[1].unsqueeze_(1)
    row.mul_(x[0, :, None])
    return y + row.t()


@program
def parts_of_a_complex_tensor(x):
    z = torch.complex(x, x * x)
    z.imag.mul_(x.cos())
    z[0] *= 1j
    return torch.view_as_real(z.exp())


@program
def sum_and_tangent_share_nothing(x):
    shifted = x + 1
    other = shifted + 1
    other *= x
    return shifted * other


@program
def pieces_and_broadcasts(x):
    first, second = x.sin().unbind(0)
    left, right = x.split([1, 2], 1)
    return (first[:, None] * second.expand(3, 3)).sum(0) * left + right.prod()


@program
def recurrence_in_a_buffer(x):
    states = x.new_ones(4, 3)
    for step in range(3):
        states[step + 1] = (states[step].clone() * x[step % 2]).tanh()
    return states


each_program = pytest.mark.parametrize("f", PROGRAMS, ids=lambda each: each.__name__)
X, V, BATCH = values(2, 3), values(2, 3, seed=1), values(4, 2, 3, seed=2)


def scalar(f):
    return lambda x: f(x).sin().sum()


@each_program
def test_first_derivatives(f):
    expected = differences(f, X)
    near(jacrev(f)(X), expected)
    near(jacfwd(f)(X), expected)
    near(jvp(f, (X,), (V,)), (f(X), (expected * V).sum((-2, -1))))


@each_program
def test_second_derivatives_in_every_order(f):
    expected = differences(lambda x: backward_gradient(scalar(f), x), X)
    for outer in (jacrev, jacfwd):
        for inner in (jacrev, jacfwd):
            close(outer(inner(scalar(f)))(X), expected, 1e-5)


@each_program
@pytest.mark.parametrize("dim", [0, 2])
def test_batches(f, dim):
    batch = BATCH.movedim(0, dim).contiguous()
    for transformed in (f, grad(scalar(f)), jacfwd(f), hessian(scalar(f))):
        close(vmap(transformed, dim)(batch), looped(transformed)(BATCH))


@each_program
def test_derivatives_of_a_batch_for_a_shared_argument(f):
    def total(mapper):
        return lambda w: mapper(lambda x: scalar(f)(x * w) + scalar(f)(w))(BATCH).square().sum()

    close(backward_gradient(total(vmap), X), backward_gradient(total(looped), X))
    expected = jacrev(jacrev(total(looped)))(X)
    for outer in (jacrev, jacfwd):
        for inner in (jacrev, jacfwd):
            close(outer(inner(total(vmap)))(X), expected, 1e-8)
