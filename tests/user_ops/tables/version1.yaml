# A table in format version 1, with every feature of it. It must load for ever: add, never edit.
- version: 1

- name: softcube(Tensor self) -> Tensor
  doc: A cube that flattens out.
  pointwise: tanh(self ** 3)
  self: grad * 3 * self * self * (1 - result * result)
  aliases: [flat_cube]

- name: blend(Operand self, Operand other, *, Scalar weight=0.25) -> Tensor
  pointwise: self * (1 - weight) + softcube(other) * weight
  self: grad * (1 - weight)
  other: grad * weight * 3 * other ** 2 * (1 - softcube(other) ** 2)

- name: cube(Tensor self) -> Tensor
  pointwise: self ** 3
  self: grad * conj(3 * self * self)
  dtypes: [int, float, complex]
  node: CubedBackward

- name: gate(Tensor self, Mask keep, Tensor? bias=None, str kind="square") -> Tensor
  pointwise: >-
    where(keep, self * self if kind == "square" else silu(self), 0)
    + (0 if bias is None else bias) if kind == "silu" or kind == "square" else unsupported
  self: >-
    where(keep, grad, 0) * (2 * self if kind == "square"
    else sigmoid(self) * (1 + self * (1 - sigmoid(self))))
  bias: grad
  inplace: false

- name: inside(Tensor self, float radius=1.0) -> Tensor
  pointwise: abs(self) < radius
  returns: bool

- name: energy(Tensor self, int dim) -> Tensor
  kernel: sum(self * self, dim)
  self: 2 * grad.unsqueeze(dim) * self
  result: 2 * sum(self * self_t, dim)
  batch: along_dims
  samples: {domain: nonzero, calls: ["x(2, 3), 0", "x(3), dim=-1"]}

- name: moments(Tensor self) -> (Tensor first, Tensor second)
  kernel: (self.sum(), (self * self).sum())
  self: grads[0] + 2 * grads[1] * self

- name: total(TensorList terms, Tensor scale) -> Tensor
  kernel: stack(terms).sum(0) * scale
  terms: unbind((grad * scale).expand(len(terms), *grad.shape))
  scale: grad * stack(terms).sum(0)

- name: flipped(Tensor self) -> Tensor
  kernel: self.transpose(0, 1)
  self: grad.transpose(0, 1)
  result: linear

- name: spread(Tensor self) -> Tensor
  composite: _centred(self).abs().mean()

- name: spread.along(Tensor self, int dim) -> Tensor
  composite: _centred(self).abs().mean(dim)

- name: _centred(Tensor self) -> Tensor
  composite: self - self.mean()
