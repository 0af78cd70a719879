# Names that other operators have, and text that would mean something to a compiler.

- name: add(Tensor self, Tensor other) -> Tensor
  pointwise: self - 2 * other
  self: grad
  other: -2 * grad

- name: sin(Tensor self) -> Tensor
  pointwise: 2 * sin(self)
  self: 2 * grad * cos(self)

- name: softcube(Tensor self) -> Tensor
  pointwise: own.sin(self) + silu(self) * 0 + cygrad.sin(self)
  self: grad * (own.sin(self + pi / 2) + cygrad.sin(self + pi / 2))

- name: sigmoid(Tensor self) -> Tensor
  composite: self * 7

- name: mm(Tensor self) -> Tensor
  kernel: self * 3
  self: grad * 3

- name: max(Tensor self) -> (Tensor low, Tensor high)
  composite: (self.amin(), self.amax())

- name: cdef(Tensor template, Tensor released, *, Scalar include=2, Scalar NULL=3) -> Tensor
  doc: "\"\"\" ''' */ \\n {{ 1 }} ??/ \0 \u00e9 \U0001F600 #include <x>"
  pointwise: template * released * include + NULL
  template: grad * released * include
  released: cdef(grad, template, include=include, NULL=0)

- name: _1st(Tensor T, Tensor own, str errno="*/ \", (  '\\") -> Tensor
  pointwise: T * own if errno == "*/ \", (  '\\" else T + own if errno == '\n#error'  else unsupported
  T: _1st(grad, own) if errno != '\n#error' else grad
  own: grad * T if errno != '\n#error' else grad

- name: extremes(Tensor self, Scalar top=1e999) -> Tensor
  pointwise: where(self > 1e300, nan, minimum(maximum(self, -1e999), top)) + 5e-324
  self: where(self < top, grad, 0)

- name: literals(Tensor formulas) -> Tensor
  kernel: formulas * (-7 // 2)
  formulas: grad * (-7 // 2) * ((1 << 70) >> 70) * (1 if len("*/ \" \0") == 6 else 1e999)

- name: fibs(Tensor self) -> Tensor
  composite: self.shape
  inplace: true
  samples: {calls: ["x(2)"]}
