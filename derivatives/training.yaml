# == optimisers ==
# The stages that cygrad/optim chains into one pass over a parameter.

- name: _weighted_sum(Tensor self, Tensor other, Scalar keep, Scalar take) -> Tensor
  pointwise: keep * self + take * other
  differentiable: false
  inplace: false

- name: _add_square(Tensor self, Tensor other, Scalar keep, Scalar take) -> Tensor
  pointwise: keep * self + take * other * other
  differentiable: false
  inplace: false

- name: >-
    _adaptive_step(Tensor self, Tensor direction, Tensor square, Scalar keep, Scalar rate,
    Scalar scale, Scalar eps) -> Tensor
  pointwise: keep * self - rate * direction / (sqrt(square) * scale + eps)
  differentiable: false
  inplace: false
  samples: {domain: positive}

- name: _adadelta_delta(Tensor self, Tensor square, Tensor past, Scalar eps) -> Tensor
  pointwise: self * sqrt((past + eps) / (square + eps))
  differentiable: false
  inplace: false
  samples: {domain: positive}

- name: _adamax_norm(Tensor self, Tensor other, Scalar keep, Scalar eps) -> Tensor
  pointwise: maximum(keep * self, abs(other) + eps)
  differentiable: false
  inplace: false

- name: _adamax_step(Tensor self, Tensor direction, Tensor bound, Scalar rate) -> Tensor
  pointwise: self - rate * direction / bound
  differentiable: false
  inplace: false
  samples: {domain: positive}

