"""`conj()` is a view: writes reach its source, and it sees the source's."""

import copy
import gc
import weakref

import numpy as np
import pytest

import cygrad as torch

VALUES = np.array([[1 + 2j, 3 - 1j, 2j], [4, -1 + 1j, 2 + 5j]])
VIEWS = {
    "conj": lambda z: z.conj(),
    "mH": lambda z: z.mH.T,
    "H": lambda z: z.H.T,
    "adjoint": lambda z: torch.adjoint(z).T,
    "thrice": lambda z: z.conj().T.conj().conj().T,
    "detached": lambda z: z.conj().detach(),
}
WRITES = {
    "scale": lambda c: c.__imul__(2j),
    "element": lambda c: c.__setitem__((0, 1), 7j),
    "imag": lambda c: c.imag.__iadd__(1),
    "mask": lambda c: c.__setitem__(c.real > 1, 1j),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_writes_go_both_ways(view, write):
    z, expected = torch.tensor(VALUES), VALUES.conj()
    mirror, other = view(z), z[:, ::2].conj()
    write(mirror), write(expected)
    assert z.tolist() == expected.conj().tolist()
    assert other.tolist() == expected[:, ::2].tolist()
    z.add_(1j)
    assert (mirror + 0).tolist() == (expected - 1j).tolist()


@pytest.mark.parametrize(
    "read",
    [
        torch.Tensor.item,
        torch.Tensor.numpy,
        lambda c: copy.deepcopy(c).item(),
        lambda c: torch.as_tensor([c]).item(),
        lambda c: torch.stack([c]).item(),
    ],
)
def test_every_way_of_reading_sees_a_write(read):
    z = torch.tensor(1j)
    mirror = z.conj()
    z.mul_(3)
    assert read(mirror) == -3j


def test_copies_are_independent():
    z = torch.tensor(VALUES)
    copies = z.conj_physical(), z.conj().resolve_conj(), z.conj().clone(), np.conj(z)
    for each in copies:
        each.zero_()
    assert z.tolist() == VALUES.tolist()
    assert z.resolve_conj() is z


def test_an_array_cannot_write_to_a_mirror_unless_its_source_is_gone():
    z = torch.tensor(VALUES)
    assert not z.conj().numpy().flags.writeable
    array = (z + 1).conj().numpy()
    assert array.flags.writeable


def through_the_mirror(x, y):
    z = x.clone()
    mirror = z.conj()
    mirror[0].mul_(y[1]).exp_()
    return z, mirror


def through_the_source(x, y):
    z = x.clone()
    row = z[1].conj()
    z.mul_(y)
    return row * y[0]


def by_its_own_conjugate(x, y):
    z = x * y
    return z.mul_(z.conj())


@pytest.mark.parametrize("function", [through_the_mirror, through_the_source, by_its_own_conjugate])
def test_gradients_follow_the_writes(function):
    x, y = (torch.tensor(VALUES / n, requires_grad=True) for n in (3, 4))
    assert torch.autograd.gradcheck(function, (x, y))
    assert torch.autograd.gradgradcheck(function, (x, y))


def test_a_refused_write_changes_nothing():
    z = torch.tensor(VALUES, requires_grad=True)
    mirror = z.conj()
    with pytest.raises(RuntimeError, match="leaf"):
        mirror.mul_(2)
    with pytest.raises(RuntimeError, match="single memory location"):
        z.detach()[0].expand(2, 3).conj().mul_(2)
    assert mirror.tolist() == VALUES.conj().tolist()
    with torch.no_grad():
        mirror.mul_(2)
    assert z.tolist() == (2 * VALUES).tolist()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_saved_mirror_notices_a_write_to_its_source(create_graph):
    x, z = torch.tensor(VALUES, requires_grad=True), torch.tensor(VALUES)
    loss = (x * z.conj()).real.sum()
    z.mul_(2)
    with pytest.raises(RuntimeError, match="modified"):
        torch.autograd.grad(loss, x, create_graph=create_graph)


def test_writes_arrive_under_vmap():
    def double(row):
        row.conj().mul_(2j)
        return row

    assert torch.vmap(double)(torch.tensor(VALUES)).tolist() == (-2j * VALUES).tolist()


def test_no_cycle_and_no_chain_is_made():
    z = torch.tensor(VALUES, requires_grad=True).clone()
    z.conj().exp_()
    alive = weakref.ref(z)
    gc.disable()
    try:
        del z
        assert alive() is None
    finally:
        gc.enable()
    for tracked in (False, True):
        view = z = torch.tensor(VALUES, requires_grad=tracked)
        for _ in range(1000):
            view = view.conj().T
        assert view.tolist() == z.tolist()


@pytest.mark.parametrize("change", [torch.Tensor.t_, lambda x: x.unsqueeze_(0)])
def test_a_mirror_that_was_reshaped_in_place_stays_in_step(change):
    def scaled(x):
        z = x.clone()
        mirror = change(z.conj())
        mirror.mul_(2)
        z.mul_(1j)
        return z, mirror + 0

    x = torch.tensor(VALUES, requires_grad=True)
    assert scaled(x)[0].tolist() == (2j * VALUES).tolist()
    assert torch.equal(scaled(x)[1], change(torch.tensor((2j * VALUES).conj())))
    assert torch.autograd.gradcheck(scaled, x)


@pytest.mark.parametrize("through", [lambda z: z.data, torch.Tensor.numpy])
def test_a_write_that_has_no_version_is_seen_and_kept(through):
    z = torch.tensor(VALUES)
    mirror = z.conj()
    through(z)[0, 0] = 9j
    assert mirror[0, 0].item() == -9j
    through(z)[0, 1] = 8j
    mirror[1] = 0
    assert z.tolist() == [[9j, 8j, 2j], [0, 0, 0]]


def test_a_mirror_is_up_to_date_as_a_gradient_and_a_tangent():
    z, w = torch.tensor([1j]), torch.tensor([1j], requires_grad=True)
    mirror = z.conj()
    z.mul_(2)
    assert torch.autograd.grad(w * 1, w, mirror)[0].item() == -2j
    product = w * 1
    product.register_hook(lambda grad: mirror)
    z.mul_(2)
    assert torch.autograd.grad(product, w, w.detach())[0].item() == -4j

    def scaled(factor):
        source = torch.tensor([1j])
        view = source.conj()
        source.mul_(factor)
        return view

    with pytest.raises(RuntimeError, match="tangent"):
        torch.func.jvp(scaled, (z,), (z,))


def test_history_that_was_written_to_a_dropped_source_is_kept():
    z, w = torch.tensor([1j]), torch.tensor([2.0], requires_grad=True)
    mirror = z.conj()
    z.mul_(w)
    del z
    assert torch.autograd.grad(mirror.imag.sum(), w)[0].item() == -1


def test_what_would_cut_a_mirror_from_its_source_is_refused():
    class Conjugate(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.conj())
        backward = staticmethod(lambda ctx, grad: grad.conj())

    z = torch.tensor(VALUES, requires_grad=True) * 1
    result = Conjugate.apply(z)
    z.mul_(2)
    with pytest.raises(RuntimeError, match="custom Function"):
        result + 1
    z = z.detach()
    for move in (torch.Tensor.share_memory_, lambda x: x.resize_(100)):
        with pytest.raises(RuntimeError, match="resolve_conj"):
            move(z.conj())
