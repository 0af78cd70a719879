import pytest

import cygrad
from cygrad import sparse


def test_sparse_results_and_gradients_equal_the_cpus(gpu):
    def run(device):
        values = cygrad.tensor([4.0, 1, 5, 2, 6, 1], device=device, requires_grad=True)
        x = cygrad.tensor([[1.0, 2], [3, 4], [5, 7]], device=device, requires_grad=True)
        a = cygrad.sparse_coo_tensor([[0, 2, 1, 0, 2, 0], [0, 0, 1, 2, 2, 0]], values)
        result = (a @ a.t()).to_sparse_csr() @ sparse.spsolve(a, x)
        grads = cygrad.autograd.grad(result.square().sum(), (values, x))
        assert result.device.type == device
        return [each.cpu() for each in (result, *grads, a.cpu().to_dense())]

    cygrad.testing.assert_close(run("cuda"), run("cpu"), rtol=1e-4, atol=0)


CASES = {
    "times dense": lambda a, x: a @ x,
    "dense times columns": lambda a, x: x.T @ a.to_sparse_csc(),
    "sum": lambda a, x: sparse.sum(a + a.t(), 0),
    "softmax": lambda a, x: sparse.softmax(a, 1),
    "scaled": lambda a, x: (a * x).relu(),
    "rows": lambda a, x: a.index_select(0, cygrad.tensor([2, 2, 0], device=x.device)),
    "sampled": lambda a, x: sparse.sampled_addmm(a.to_sparse_csr(), x, x.T),
    "from dense": lambda a, x: (x - 1).to_sparse(),
    "lookup": lambda a, x: cygrad.nn.functional.embedding(x[0].long(), x, sparse=True),
}


@pytest.mark.parametrize("dtype", [cygrad.float64, cygrad.bfloat16], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_operators_equal_the_cpus(gpu, case, dtype):
    def run(device):
        options = {"dtype": dtype, "device": device, "requires_grad": True}
        values = cygrad.tensor([2, 1, -1, 0.5, 1], **options)
        x = cygrad.tensor([[1, 2, 1], [0, -1, 3], [2, 1, 1]], **options)
        a = cygrad.sparse_coo_tensor([[0, 2, 1, 0, 0], [0, 0, 1, 2, 0]], values)
        result = CASES[case](a, x).to_dense()
        grads = cygrad.autograd.grad(result.square().sum(), (values, x), materialize_grads=True)
        return [each.cpu().to_dense() for each in (result, *grads)]

    cygrad.testing.assert_close(run("cuda"), run("cpu"))
