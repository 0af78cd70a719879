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
