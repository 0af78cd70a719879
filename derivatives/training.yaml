# == optimisers ==
# The stages that cygrad/optim chains into one pass over a parameter. A rate may be a tensor.

- name: _weighted_sum(Tensor self, Tensor other, Operand keep, Operand take) -> Tensor
  pointwise: keep * self + take * other
  differentiable: false
  inplace: false

- name: _add_square(Tensor self, Tensor other, Operand keep, Operand take) -> Tensor
  pointwise: keep * self + take * other * other
  differentiable: false
  inplace: false

- name: >-
    _adaptive_step(Tensor self, Tensor direction, Tensor square, Operand keep, Operand rate,
    Operand scale, Operand eps) -> Tensor
  pointwise: keep * self - rate * direction / (sqrt(square) * scale + eps)
  differentiable: false
  inplace: false
  samples: {domain: positive}

- name: _adadelta_delta(Tensor self, Tensor square, Tensor past, Operand eps) -> Tensor
  pointwise: self * sqrt((past + eps) / (square + eps))
  differentiable: false
  inplace: false
  samples: {domain: positive}

- name: _adamax_norm(Tensor self, Tensor other, Operand keep, Operand eps) -> Tensor
  pointwise: maximum(keep * self, abs(other) + eps)
  differentiable: false
  inplace: false

- name: _adamax_step(Tensor self, Tensor direction, Tensor bound, Operand rate) -> Tensor
  pointwise: self - rate * direction / bound
  differentiable: false
  inplace: false
  samples: {domain: positive}

- name: _scale_(Tensor self, Tensor factor) -> Tensor
  primitive: scale_unless_one
  kernel: clipping.scale
  differentiable: false
  batch: composed
  dtypes: [float, complex]
  samples: {calls: ["dense(3, 4), x()"]}

