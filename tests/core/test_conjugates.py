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
