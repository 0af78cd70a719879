# No entry has samples. Those whose names start with `wrong` have a fault, and the rest have none.

- name: mixed_domains(Tensor a, Tensor b, Tensor c) -> Tensor
  pointwise: asin(a) + acosh(b) + log(-c)
  a: grad / sqrt(1 - a * a)
  b: grad / sqrt(b * b - 1)
  c: grad / c

- name: far_out(Tensor self, Scalar p) -> Tensor
  pointwise: sqrt(self - 10) * log(1 - p)
  self: grad * log(1 - p) / (2 * sqrt(self - 10))

- name: product(Tensor self, Tensor other, Tensor? bias=None, bool twice=False) -> Tensor
  kernel: matmul(self, other) * (2 if twice else 1) + (0 if bias is None else bias)
  self: matmul(grad, other.mT) * (2 if twice else 1)
  other: matmul(self.mT, grad) * (2 if twice else 1)
  bias: grad

- name: root(Tensor self) -> Tensor
  composite: linalg_cholesky(self)

- name: along(Tensor self, int dim) -> Tensor
  composite: self.log().sum(dim)

- name: wrong_factor(Tensor self) -> Tensor
  pointwise: self ** 3
  self: grad * 3.001 * self * self

- name: wrong_conjugate(Tensor self) -> Tensor
  pointwise: self ** 3
  self: grad * 3 * self * self
  dtypes: [float, complex]

- name: wrong_far_branch(Tensor self) -> Tensor
  pointwise: where(self > 6, 2 * self, self)
  self: grad

- name: wrong_second_order(Tensor self) -> Tensor
  kernel: self * self
  self: 2 * grad * self.detach()

- name: wrong_tangent(Tensor self) -> Tensor
  kernel: self * self
  self: 2 * grad * self
  result: linear

- name: wrong_batch(Tensor self) -> Tensor
  kernel: self.flip(0)
  self: grad.flip(0)
  batch: leading

- name: wrong_optional(Tensor self, Tensor? bias=None) -> Tensor
  kernel: self * 2 if bias is None else self * 2 - bias
  self: grad * 2
  bias: grad

- name: wrong_flag(Tensor self, bool negate=False) -> Tensor
  kernel: -self if negate else self * 1
  self: grad

- name: wrong_everywhere(Tensor self) -> Tensor
  composite: (-1 - self * self).log()
