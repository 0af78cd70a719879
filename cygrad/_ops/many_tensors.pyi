from cygrad._core.tensor.tensor import Tensor

def lengths_of(tensors: list[Tensor]) -> Tensor | None: ...
def scale_all(tensors: list[Tensor], factor: Tensor) -> bool: ...
def track_moments(
    running_mean: Tensor,
    running_var: Tensor,
    means: Tensor,
    variances: Tensor,
    momentum: float,
    factor: float,
) -> bool: ...
