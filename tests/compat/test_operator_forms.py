"""Operators over lists, and the deprecated orders of arguments."""

import pytest

import cygrad as torch


def test_foreach_operators():
    xs, ys = [torch.ones(2), torch.ones(1)], [torch.full((2,), 2.0), torch.full((1,), 3.0)]
    torch._foreach_add_(xs, ys, alpha=2)
    torch._foreach_mul_(xs, [1, -1])
    torch._foreach_addcmul_(xs, ys, ys, torch.tensor([1.0, 2.0]))
    assert [x.tolist() for x in xs] == [[9, 9], [11]]
    assert [x.item() for x in torch._foreach_norm(xs, ord=1)] == [18, 11]
    assert [x.tolist() for x in torch._foreach_maximum(xs, 10)] == [[10, 10], [11]]
    assert [x.tolist() for x in torch._foreach_pow(2, ys)] == [[4, 4], [8]]
    with pytest.raises(RuntimeError, match="one length"):
        torch._foreach_add_(xs, ys[:1])
    assert not hasattr(torch, "_foreach_backward")


def test_factors_by_position():
    x, eye = torch.ones(2, 2), torch.eye(2)
    with pytest.warns(UserWarning, match="deprecated") as caught:
        results = [
            x.clone().add_(2, eye), torch.sub(x, torch.tensor(2.0), eye), x.addcmul(3, eye, eye),
            x.addmm(2, 3, eye, eye), x.addmm(2, eye, eye), torch.addmm(2, x, 3, eye, eye),
        ]  # fmt: skip
    assert [each[0].tolist() for each in results] == [
        [3, 1],
        [-1, 1],
        [4, 1],
        [5, 2],
        [3, 2],
        [5, 2],
    ]
    assert {each.filename for each in caught} == {__file__}
    for factor, keywords in ((torch.ones((), requires_grad=True), {}), (x, {}), (2, {"alpha": 1})):
        with pytest.raises(TypeError, match="invalid combination"):
            x.add(factor, eye, **keywords)
