# == indexing ==

- name: index(Tensor self, Tensor?[] indices) -> Tensor
  doc: "`self[indices]`, for tensors of integers or booleans; None takes a whole dim."
  kernel: indexing.index
  self: _summed_at(grad, self.shape, indices)
  result: linear
  dtypes: all
  batch: basic_batching.index
  exports: []
  samples:
    calls:
      - x(3, 4), [index(3, 5)]
      - x(3, 4), [None, index(4, 2, 3) - 4]
      - x(3, 2, 3), [index(3, 4), None, index(3, 2, 1)]
      - x(3, 4), [fixed(mask(3, 4))]
      - x(3), [index(3, 0)]

- name: _summed_at(Tensor self, int[] shape, Tensor?[] indices) -> Tensor
  kernel: index_gradients.summed_at
  self: index(grad, indices)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(5, 2), (3, 2), [index(3, 5)]"]}

- name: index_put_(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor
  doc: "`self[indices] = values`, or with `accumulate` a sum. Of repeated indices the last is
    written, and gets the gradient."
  kernel: indexing.index_put
  self: grad if accumulate else index_put(grad, indices, grad.new_zeros(()))
  values: index_gradients.put_values_backward(grad, indices, values.shape, accumulate)
  result: linear
  dtypes: all
  mixes_devices: true
  batch: basic_batching.index_put
  samples: &index_put
    calls:
      - x(3, 2), [index(3, 5)], x(5, 2)
      - x(3, 2), [index(3, 5)], x(1, 1, 2), True
      - x(3, 2, 3), [index(3, 4), None, index(3, 4)], x(2)
      - x(3, 4), [fixed(mask(3, 4))], x()

- name: index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor
  doc: "`index_put_` on a copy."
  composite: index_put_(index_gradients.writable_copy(self, values, *indices), indices, values, accumulate)
  samples: *index_put

- name: index_select(Tensor self, int dim, Tensor index) -> Tensor
  doc: The given positions of `dim`.
  kernel: indexing.index_select
  self: index_gradients.index_select_backward(grad, self.shape, dim, index)
  index: non_differentiable
  result: linear
  dtypes: all
  batch: basic_batching.index_select
  converts_out: false
  samples: {calls: ["x(3, 4), -1, index(4, 6)", "x(3, 2), 0, index(3)", "x(), 0, index(1, 1)"]}

- name: gather(Tensor self, int dim, Tensor index) -> Tensor
  doc: For each element of `index`, the value at its place, but at the position it gives in `dim`.
  primitive: gather
  allocate: indexing.room_for_gather
  raises: true
  kernel: indexing.gather
  self: index_gradients.gather_backward(grad, self.shape, dim, index)
  index: non_differentiable
  result: linear
  batch: along_dims
  dtypes: all
  converts_out: false
  samples: {calls: ["x(3, 4), 1, index(4, 2, 5)", "x(), 0, index(1)", "x(3), 0, index(3, 0)"]}

- name: gather.dense(Tensor self, int dim, Tensor index, *, bool sparse_grad) -> Tensor
  composite: scattering.gather_densely
  converts_out: false
  samples: {calls: ["x(3), 0, index(3, 2), sparse_grad=False"]}

- name: _gather_last(Tensor self, int dim, Tensor index) -> Tensor
  primitive: gather_last
  allocate: indexing.room_for_gather
  raises: true
  composite: index_gradients.gather_last
  samples: {calls: ["x(3, 4), 1, index(4, 2, 5)", "x(3, 4), 0, index(3, 5, 4)"]}

- name: scatter_(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: Writes `src` to the places that `gather` would read. Of repeated ones the last is written,
    and gets the gradient.
  primitive: scatter
  raises: true
  kernel: indexing.scatter(self, dim, index, src, False)
  self: scatter(grad, dim, index, 0)
  index: non_differentiable
  src: index_gradients.scatter_source_backward(grad, dim, index, src.shape, False)
  result: linear
  batch: along_dims
  dtypes: all
  exports: [method]
  samples: &scatter
    calls: ["x(3, 4), 1, index(4, 2, 5), x(3, 5)", "x(), 0, index(1), x()", "x(3), 0, index(3, 0), x(2)"]

- name: scatter_.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor
  composite: scatter_(self, dim, index, self.new_full((), value).expand(index.shape))
  exports: [method]
  samples: &scatter_value {calls: ["x(3, 4), 0, index(3, 2, 4), 2.0"]}

- name: scatter(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: "`scatter_` on a copy."
  composite: scatter_(index_gradients.writable_copy(self, index, src), dim, index, src)
  converts_out: false
  samples: *scatter

- name: scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor
  composite: scatter_(index_gradients.writable_copy(self, index), dim, index, value)
  converts_out: false
  samples: *scatter_value

- name: scatter_add_(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: Adds `src` at the places that `gather` would read.
  primitive: scatter_add
  raises: true
  kernel: indexing.scatter(self, dim, index, src, True)
  self: grad
  index: non_differentiable
  src: index_gradients.scatter_source_backward(grad, dim, index, src.shape, True)
  result: linear
  batch: along_dims
  dtypes: all
  exports: [method]
  samples: *scatter

- name: scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: "`scatter_add_` on a copy."
  composite: scatter_add_(index_gradients.writable_copy(self, index, src), dim, index, src)
  converts_out: false
  samples: *scatter

- name: nonzero(Tensor self, *, bool as_tuple=False) -> object
  doc: The indices of the nonzero elements, one row for each, or one tensor for each dim.
  composite: >-
    unbind(_nonzero(self if self.ndim else unsqueeze(self, 0)), 1) if as_tuple else _nonzero(self)

- name: _nonzero(Tensor self) -> Tensor
  kernel: arrays.nonzero
  differentiable: false
  batch: never
  dtypes: all

# == combinations ==

- name: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 * tensor2`."
  pointwise: self + value * tensor1 * tensor2
  self: grad
  tensor1: grad * conj(value * tensor2)
  tensor2: grad * conj(value * tensor1)
  dtypes: [int, float, complex]

- name: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 / tensor2`."
  pointwise: self + value * tensor1 / tensor2
  self: grad
  tensor1: grad * conj(value / tensor2)
  tensor2: -grad * conj(value * tensor1 / tensor2 / tensor2)
  dtypes: [float, complex]
  samples: {domain: nonzero}

- name: lerp(Tensor self, Tensor end, Operand weight) -> Tensor
  doc: "`self + weight * (end - self)`, exact at both ends."
  pointwise: >-
    where(abs(weight) < 0.5, self + weight * (end - self), end - (1 - weight) * (end - self))
  self: grad * conj(1 - weight)
  end: grad * conj(weight)
  weight: grad * conj(end - self)
  dtypes: [float, complex]
  node: LerpBackward1

- name: xlogy(Tensor self, Operand other) -> Tensor
  doc: "`self * log(other)`, and zero where `self` is, unless `other` is NaN."
  pointwise: where((self == 0) & ~isnan(other), 0, self * log(other))
  self: grad * log(where((self == 0) & (other <= 0), 1, other))
  other: grad * self / where((self == 0) & (other == 0), 1, other)
  exports: [function, method, special]
  samples: {domain: positive}

- name: xlogy.number(Operand self, Tensor other) -> Tensor
  composite: xlogy(elementwise.as_operand(self, other), other)
  dtypes: [float]
  samples: &xlogy {domain: positive, calls: ["2.5, x(3)"]}

- name: xlog1py(Tensor self, Operand other) -> Tensor
  doc: "`self * log1p(other)`, and zero where `self` is, unless `other` is NaN."
  pointwise: where((self == 0) & ~isnan(other), 0, self * log1p(other))
  self: grad * log1p(where((self == 0) & (other <= -1), 0, other))
  other: grad * self / where((self == 0) & (other == -1), 1, 1 + other)
  inplace: false
  node: SpecialXlog1PyBackward0
  exports: [special]
  samples: {domain: positive}

- name: xlog1py.number(Operand self, Tensor other) -> Tensor
  composite: xlog1py(elementwise.as_operand(self, other), other)
  dtypes: [float]
  exports: [special]
  samples: *xlogy

# `self - other`, which is zero for equal infinities too.
- name: _gap(Tensor self, Tensor other) -> Tensor
  pointwise: where(self == other, 0, self - other)
  self: grad
  other: -grad
  dtypes: [float, complex]

- name: logaddexp(Tensor self, Tensor other) -> Tensor
  doc: "`log(exp(self) + exp(other))` without overflow. A term of -inf gets no gradient."
  pointwise: >-
    where(real(self) < real(other), other, self)
    + log1p(exp(where(real(self) < real(other), _gap(self, other), _gap(other, self))))
  self: where(real(self) == -inf, 0, grad * conj(sigmoid(_gap(self, other))))
  other: where(real(other) == -inf, 0, grad * conj(sigmoid(_gap(other, self))))
  dtypes: [float, complex]
  inplace: false

- name: logaddexp2(Tensor self, Tensor other) -> Tensor
  doc: "`logaddexp` to base 2."
  pointwise: maximum(self, other) + log1p(exp2(-abs(_gap(self, other)))) / log(2)
  self: where(self == -inf, 0, grad * sigmoid(_gap(self, other) * log(2)))
  other: where(other == -inf, 0, grad * sigmoid(_gap(other, self) * log(2)))
  inplace: false

- name: fmax(Tensor self, Tensor other) -> Tensor
  doc: The larger of the two, passing over a NaN. At a tie `self` gets the gradient.
  composite: where((self >= other) | isnan(other), self, other)
  dtypes: [bool, int, float]

- name: fmin(Tensor self, Tensor other) -> Tensor
  doc: The smaller of the two, passing over a NaN. At a tie `self` gets the gradient.
  composite: where((self <= other) | isnan(other), self, other)
  dtypes: [bool, int, float]

- name: heaviside(Tensor self, Tensor values) -> Tensor
  doc: 0 below zero, 1 above it, and `values` at zero.
  composite: elementwise.heaviside
  inplace: true
  dtypes: [bool, int, float]
  samples: {domain: nonzero}

- name: float_power(Operand self, Operand exponent) -> Tensor
  doc: "`pow` in double precision."
  composite: elementwise.float_power
  samples: {domain: positive}

- name: deg2rad(Tensor self) -> Tensor
  doc: Degrees as radians.
  composite: elementwise.real_multiple(self, pi / 180)
  inplace: true
  dtypes: [bool, int, float]

- name: rad2deg(Tensor self) -> Tensor
  doc: Radians as degrees.
  composite: elementwise.real_multiple(self, 180 / pi)
  inplace: true
  dtypes: [bool, int, float]

- name: positive(Tensor self) -> Tensor
  doc: The tensor itself.
  composite: elementwise.positive
  dtypes: [int, float, complex]

- name: fill(Tensor self, Operand value) -> Tensor
  doc: "`fill_` on a copy."
  composite: elementwise.filled_copy
  exports: [function]
  samples: {calls: ["x(3, 2), 2.0", "x(3), x()"]}

- name: gcd(Tensor self, Tensor other) -> Tensor
  doc: Greatest common divisor.
  composite: _common_factors(*elementwise.alike(self, other, "gcd", "int"), False)
  inplace: true
  dtypes: [int]

- name: lcm(Tensor self, Tensor other) -> Tensor
  doc: Least common multiple.
  composite: _common_factors(*elementwise.alike(self, other, "lcm", "int"), True)
  inplace: true
  dtypes: [int]

- name: _common_factors(Tensor self, Tensor other, bool multiple) -> Tensor
  kernel: elementwise.by_ufunc(self, other, "lcm" if multiple else "gcd")
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["index(9, 3), index(9, 3), False", "index(9, 3), index(9, 3), True"]}

# == floating point ==

- name: frac(Tensor self) -> Tensor
  doc: "`self - trunc(self)`."
  pointwise: self - trunc(self)
  self: grad

- name: round.decimals(Tensor self, *, int decimals) -> Tensor
  composite: >-
    _round_scaled(self, 10.0 ** decimals, 1) if decimals >= 0
    else _round_scaled(self, 1, 10.0 ** -decimals)
  inplace: true
  dtypes: [float]
  exports: [function, method, special]
  samples: {calls: ["x(3), decimals=1"]}

- name: _round_scaled(Tensor self, float up, float down) -> Tensor
  pointwise: where(isinf(self * up), self, round(self * up / down) * down / up)
  self: 0
  node: RoundBackward1
  samples: {calls: ["x(3), 10.0, 1.0"]}

- name: copysign(Tensor self, Operand other) -> Tensor
  doc: The magnitude of `self` with the sign bit of `other`.
  pointwise: copysign(self, other)
  self: grad * sign(self) * sign(result)
  other: 0
  samples: {domain: nonzero}

- name: signbit(Tensor self) -> Tensor
  doc: Whether the sign bit is set, as it is for -0.0.
  pointwise: signbit(self)
  dtypes: [bool, int, float]
  returns: bool

- name: isposinf(Tensor self) -> Tensor
  doc: Whether each value is +inf.
  composite: isinf(self) & (self > 0)
  dtypes: [bool, int, float]

- name: isneginf(Tensor self) -> Tensor
  doc: Whether each value is -inf.
  composite: isinf(self) & (self < 0)
  dtypes: [bool, int, float]

- name: nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor
  doc: Replaces NaN and the infinities, by default with zero and the extremes of the dtype.
  composite: elementwise.nan_to_num
  inplace: true

- name: _finite(Tensor self, float undefined, float high, float low) -> Tensor
  pointwise: where(isnan(self), undefined, where(isinf(self), where(self > 0, high, low), self))
  self: where(isfinite(self), grad, 0)
  node: NanToNumBackward0
  samples: {calls: ["x(3), 0.0, 9.0, -9.0"]}

- name: nextafter(Tensor self, Tensor other) -> Tensor
  doc: The next number that the dtype has, from `self` towards `other`.
  composite: _nextafter(*elementwise.alike(self, other, "nextafter", "float"))
  inplace: true
  dtypes: [float]

# Not pointwise, since that would compute float16 in float32 and round the step away.
- name: _nextafter(Tensor self, Tensor other) -> Tensor
  kernel: elementwise.by_ufunc(self, other, "nextafter")
  self: where(self == other, 0, grad)
  other: zeros_like(grad)
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(3), x(3)"]}

- name: ldexp(Tensor self, Tensor other) -> Tensor
  doc: "`self * 2 ** other`, which is exact for integer exponents."
  composite: elementwise.ldexp
  inplace: true

- name: _ldexp(Tensor self, Tensor exponent) -> Tensor
  kernel: elementwise.by_ufunc(self, exponent, "ldexp")
  self: _ldexp(grad, exponent)
  exponent: non_differentiable
  result: linear
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(3), index(5, 3) - 2"]}

- name: frexp(Tensor self) -> (Tensor mantissa, Tensor exponent)
  doc: The mantissa in [0.5, 1) and the exponent that `ldexp` puts together again.
  kernel: elementwise.frexp
  self: _ldexp(grad, -exponent)
  batch: leading
  dtypes: [float]
  samples: {domain: nonzero}

# == special functions ==

- name: logit(Tensor self, float? eps=None) -> Tensor
  doc: The inverse of `sigmoid`, after clamping to [eps, 1 - eps] if `eps` is given.
  composite: _logit(self if eps is None else clamp(self, eps, 1 - eps))
  widens: true
  inplace: true
  dtypes: [float]
  exports: [function, method, special]
  samples: {domain: probability, calls: ["x(3, 4)", "x(3, 4), 0.3", "x()"]}

- name: _logit(Tensor self) -> Tensor
  pointwise: log(self / (1 - self))
  self: grad / where((self < 0) | (self > 1), nan, self * (1 - self))
  samples: {domain: probability}

- name: entr(Tensor self) -> Tensor
  doc: "`-self * log(self)`, with zero at zero and -inf below."
  pointwise: where(self < 0, -inf, -xlogy(self, self))
  self: -grad * (1 + log(self))
  inplace: false
  node: SpecialEntrBackward0
  exports: [special]
  samples: {domain: positive}

- name: erfinv(Tensor self) -> Tensor
  doc: The inverse of `erf`.
  pointwise: erfinv(self)
  self: grad * (sqrt(pi) / 2) * exp(result * result)
  exports: [function, method, special]
  samples: {domain: unit}

- name: erfcx(Tensor self) -> Tensor
  doc: "`exp(self ** 2) * erfc(self)`, without overflow."
  pointwise: erfcx(self)
  self: grad * (2 * self * erfcx(self) - 2 / sqrt(pi))
  inplace: false
  node: SpecialErfcxBackward0
  exports: [special]

- name: ndtr(Tensor self) -> Tensor
  doc: The distribution function of the standard normal.
  pointwise: ndtr(self)
  self: grad * sqrt(0.5 / pi) * exp(-0.5 * self * self)
  inplace: false
  exports: [special]

- name: ndtri(Tensor self) -> Tensor
  doc: The inverse of `ndtr`.
  pointwise: ndtri(self)
  self: grad * sqrt(2 * pi) * exp(0.5 * ndtri(self) ** 2)
  inplace: false
  node: SpecialNdtriBackward0
  exports: [special]
  samples: {domain: probability}

- name: log_ndtr(Tensor self) -> Tensor
  doc: The logarithm of `ndtr`, accurate in both tails.
  pointwise: log_ndtr(self)
  self: >-
    grad * where(self < 0, sqrt(2 / pi) / erfcx(-sqrt(0.5) * clamp_max(self, 0)),
    sqrt(0.5 / pi) * exp(-0.5 * self * self - where(self < 0, 0, result)))
  inplace: false
  node: SpecialLogNdtrBackward0
  exports: [special]

- name: lgamma(Tensor self) -> Tensor
  doc: The logarithm of the gamma function's magnitude.
  pointwise: lgamma(self)
  self: grad * digamma(self)
  samples: {domain: positive}

- name: special_gammaln(Tensor self) -> Tensor
  doc: Another name for `lgamma`.
  composite: lgamma(self)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: mvlgamma(Tensor self, int p) -> Tensor
  doc: The logarithm of the multivariate gamma function in `p` dimensions.
  composite: special_functions.mvlgamma
  widens: true
  inplace: true
  dtypes: [float]
  samples: &mvlgamma {domain: above_one, calls: ["x(3, 2), 3", "x(), 1"]}

- name: special_multigammaln(Tensor self, int p) -> Tensor
  doc: Another name for `mvlgamma`.
  composite: mvlgamma(self, p)
  dtypes: [float]
  exports: [special]
  samples: *mvlgamma

- name: digamma(Tensor self) -> Tensor
  doc: The derivative of `lgamma`.
  pointwise: digamma(self)
  self: grad * _polygamma(self, 1)
  exports: [function, method, special]
  aliases: [special_psi]
  samples: {domain: positive}

- name: polygamma(int n, Tensor self) -> Tensor
  doc: The derivative of order `n` of `digamma`.
  composite: special_functions.polygamma(self, n)
  dtypes: [float]
  exports: [function, special]
  samples: {domain: positive, calls: ["1, x(3)"]}

- name: polygamma.method(Tensor self, int n) -> Tensor
  composite: special_functions.polygamma
  inplace: true
  dtypes: [float]
  exports: [method]
  samples: {domain: positive, calls: ["x(3), 0", "x(3), 2"]}

- name: _polygamma(Tensor self, float n) -> Tensor
  pointwise: polygamma(n, self)
  self: grad * _polygamma(self, n + 1)
  samples: {domain: positive, calls: ["x(3), 1.0"]}

- name: i0(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind, of order 0.
  pointwise: i0(self)
  self: grad * i1(self)
  exports: [function, method, special]
  aliases: [special_modified_bessel_i0]

- name: i0e(Tensor self) -> Tensor
  doc: "`exp(-abs(self)) * i0(self)`, without overflow."
  pointwise: i0e(self)
  self: grad * (i1e(self) - sign(self) * i0e(self))
  inplace: false
  exports: [special]
  samples: {domain: nonzero}

# Near zero a series stands for i1(x) / x, which keeps the higher derivatives right.
- name: i1(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind, of order 1.
  pointwise: i1(self)
  self: >-
    grad * (i0(self) - where(abs(self) < 0.03,
    0.5 + self ** 2 * (1 / 16 + self ** 2 * (1 / 384 + self ** 2 / 18432)),
    result / where(abs(self) < 0.03, 1, self)))
  inplace: false
  node: SpecialI1Backward0
  exports: [special]
  aliases: [special_modified_bessel_i1]

- name: i1e(Tensor self) -> Tensor
  doc: "`exp(-abs(self)) * i1(self)`, without overflow."
  pointwise: i1e(self)
  self: >-
    grad * where(self == 0, 0.5,
    i0e(self) - i1e(self) * sign(self) - _ratio_or_zero(i1e(self), self))
  inplace: false
  exports: [special]
  samples: {domain: nonzero}

- name: sinc(Tensor self) -> Tensor
  doc: "`sin(pi * self) / (pi * self)`, and 1 at zero."
  kernel: _sinc(self)
  self: grad * conj(special_functions.sinc_derivative(self, result))
  batch: composed
  inplace: true
  dtypes: all
  exports: [function, method, special]

- name: _sinc(Tensor self) -> Tensor
  pointwise: where(self == 0, 1, sin(pi * self) / (pi * self)) if is_complex else sinc(self)
  differentiable: false
  dtypes: [float, complex]

- name: spherical_bessel_j0(Tensor self) -> Tensor
  doc: "`sin(self) / self`, and 1 at zero."
  composite: where(isinf(self), 0, sinc(self / pi))
  widens: true
  dtypes: [float]
  exports: [special]

- name: zeta(Operand self, Operand other) -> Tensor
  doc: The Hurwitz zeta function. Asking for the gradient of `self` is an error.
  kernel: _zeta(self, other)
  self: special_functions.unknown_derivative(grad, "zeta")
  other: -grad * self * zeta(self + 1, other)
  batch: composed
  exports: [special]
  samples: {domain: above_one, calls: ["2.5, x(3)", "fixed(x(2, 1)), x(3)"]}

- name: _zeta(Operand self, Operand other) -> Tensor
  pointwise: zeta(self, other)
  differentiable: false
  samples: {domain: above_one}

- name: igamma(Tensor self, Tensor other) -> Tensor
  doc: The share of the gamma function's integral at `self` that lies below `other`. Asking for the
    gradient of `self` is an error.
  kernel: _incomplete_gamma(self, other, False)
  self: special_functions.unknown_derivative(grad, "igamma")
  other: grad * special_functions.gamma_density(self, other)
  batch: composed
  inplace: true
  dtypes: [float]
  samples: &igamma {domain: positive, calls: ["fixed(x(2, 3)), x(3)"]}

- name: igammac(Tensor self, Tensor other) -> Tensor
  doc: "`1 - igamma(self, other)`, accurate where it is small."
  kernel: _incomplete_gamma(self, other, True)
  self: special_functions.unknown_derivative(grad, "igammac")
  other: -grad * special_functions.gamma_density(self, other)
  batch: composed
  inplace: true
  dtypes: [float]
  samples: *igamma

- name: _incomplete_gamma(Tensor self, Tensor other, bool upper) -> Tensor
  pointwise: igammac(self, other) if upper else igamma(self, other)
  differentiable: false
  samples: {domain: positive, calls: ["x(3), x(3), False", "x(3), x(3), True"]}

- name: special_gammainc(Tensor self, Tensor other) -> Tensor
  doc: Another name for `igamma`.
  composite: igamma(self, other)
  dtypes: [float]
  exports: [special]
  samples: *igamma

- name: special_gammaincc(Tensor self, Tensor other) -> Tensor
  doc: Another name for `igammac`.
  composite: igammac(self, other)
  dtypes: [float]
  exports: [special]
  samples: *igamma

- name: bessel_j0(Tensor self) -> Tensor
  doc: The Bessel function of the first kind, of order 0. SciPy computes it on the host.
  composite: _bessel(self, "jv", 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: bessel_j1(Tensor self) -> Tensor
  doc: The Bessel function of the first kind, of order 1. SciPy computes it on the host.
  composite: _bessel(self, "jv", 1)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: bessel_y0(Tensor self) -> Tensor
  doc: The Bessel function of the second kind, of order 0. SciPy computes it on the host.
  composite: _bessel(self, "yv", 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: bessel_y1(Tensor self) -> Tensor
  doc: The Bessel function of the second kind, of order 1. SciPy computes it on the host.
  composite: _bessel(self, "yv", 1)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: modified_bessel_k0(Tensor self) -> Tensor
  doc: The modified Bessel function of the second kind, of order 0. SciPy computes it on the host.
  composite: _bessel(self, "kv", 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: modified_bessel_k1(Tensor self) -> Tensor
  doc: The modified Bessel function of the second kind, of order 1. SciPy computes it on the host.
  composite: _bessel(self, "kv", 1)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: scaled_modified_bessel_k0(Tensor self) -> Tensor
  doc: The product of `exp` and `modified_bessel_k0`. SciPy computes it on the host.
  composite: _bessel(self, "kve", 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: scaled_modified_bessel_k1(Tensor self) -> Tensor
  doc: The product of `exp` and `modified_bessel_k1`. SciPy computes it on the host.
  composite: _bessel(self, "kve", 1)
  dtypes: [float]
  exports: [special]
  samples: {domain: positive}

- name: _bessel(Tensor self, str kind, int order) -> Tensor
  kernel: special_functions.bessel
  self: grad * special_functions.bessel_derivative(self, kind, order)
  batch: leading
  samples: {domain: positive, calls: ["x(3), 'jv', 2"]}

- name: airy_ai(Tensor self) -> Tensor
  doc: The Airy function Ai. SciPy computes it on the host.
  composite: _airy(self, False)
  dtypes: [float]
  exports: [special]

- name: _airy(Tensor self, bool derivative) -> Tensor
  kernel: special_functions.airy
  self: grad * (self * _airy(self, False) if derivative else _airy(self, True))
  batch: leading
  samples: {calls: ["x(3), True"]}

# `cygrad/_ops/special_functions/polynomials.py` exports a function for each family.
- name: _polynomial(Tensor self, Tensor degrees, str family, int order) -> Tensor
  kernel: polynomials.derivative
  self: grad * _polynomial(self, degrees, family, order + 1)
  degrees: non_differentiable
  batch: leading
  dtypes: [float]
  samples:
    calls:
      - x(2, 3), index(6, 2, 3) - 1, 'legendre_polynomial_p', 0
      - x(3), index(5, 3), 'shifted_chebyshev_polynomial_v', 1

# == sampling ==

# The samplers themselves are not entries, since no two calls of them agree.
- name: _masked_scale(Tensor self, Mask kept, float scale) -> Tensor
  pointwise: self * where(kept, scale, 0)
  self: grad * where(kept, scale, 0)
  dtypes: [float, complex]
  node: NativeDropoutBackward0
  random: true
  samples: {calls: ["x(3, 4), mask(3, 4), 2.0", "x(2, 3), mask(2, 1), 1.5"]}

- name: _drawn_on_host(Tensor seeds, TensorList parameters, str distribution, dtype dtype) -> Tensor
  kernel: host_samplers.on_host
  differentiable: false
  batch: loop
  random: true
  samples:
    domain: probability
    calls: ["index(99, 2), [index(9, 3), x(3)], 'binomial', int64", "index(99, 2), [x(4)], 'permutation', float64"]

- name: _rehashed_into(Tensor self, int first, int last) -> Tensor
  kernel: integers.rehashed_into
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["index(99, 2, 3) - 50, 0, 2 ** 62", "index(99, 5) * 2 ** 57, -(2 ** 62), 2 ** 62"]}

- name: _pick_categories(Tensor weights, Tensor draws) -> Tensor
  primitive: pick_categories
  allocate: categories.room_for_picks
  raises: true
  kernel: categories.pick
  differentiable: false
  batch: composed
  dtypes: [float]
  random: true
  samples: {domain: probability, calls: ["x(2, 5), x(2, 3).to(float64)", "x(1, 4), x(1, 1).to(float64)"]}

# == rearranging ==

- name: unflatten(Tensor self, int dim, int[] sizes) -> Tensor
  doc: A view with one dim split into several. One size may be -1.
  composite: rearranging.unflatten
  samples: {calls: ["x(2, 6), 1, (2, -1)", "x(0, 4), -1, (-1, 2)"]}

- name: ravel(Tensor self) -> Tensor
  doc: The elements as one contiguous vector.
  composite: view(self.contiguous(), -1)

- name: adjoint(Tensor self) -> Tensor
  doc: The conjugate transpose of the last two dims.
  composite: self.mH
  samples: {calls: ["x(2, 3, 2)"]}

- name: narrow_copy(Tensor self, int dim, int start, int length) -> Tensor
  doc: A copy of what `narrow` views.
  composite: clone(narrow(self, dim, start, length))
  samples: {calls: ["x(2, 4), 1, 1, 2"]}

# `cygrad/_ops/rearranging/variadic.py` exports those that users call with any number of tensors.
- name: atleast_1d(Tensor self) -> Tensor
  doc: A view with at least one dim.
  composite: joining.at_least(self, 1)
  exports: []

- name: atleast_2d(Tensor self) -> Tensor
  doc: A view with at least two dims. A vector becomes a row.
  composite: joining.at_least(self, 2)
  exports: []

- name: atleast_3d(Tensor self) -> Tensor
  doc: A view with at least three dims. A matrix gets a last one.
  composite: joining.at_least(self, 3)
  exports: []

- name: broadcast_tensors(TensorList tensors) -> Tensor[]
  doc: Views of the tensors, all expanded to one shape.
  composite: shapes.broadcast
  exports: []
  samples: {calls: ["[x(2, 1), x(3), x()]"]}

- name: meshgrid(TensorList tensors, *, str? indexing=None) -> Tensor[]
  doc: The coordinates of a grid, as views of the vectors. `"xy"` swaps the first two dims.
  composite: joining.meshgrid
  exports: []
  samples: {calls: ["[x(2), x(3)], indexing='ij'", "[x(2), x(3), x()], indexing='xy'"]}

- name: cartesian_prod(TensorList tensors) -> Tensor
  doc: A row for each way to take one element from each vector.
  composite: joining.cartesian_prod
  exports: []
  samples: {calls: ["[x(2), x(3)]"]}

- name: block_diag(TensorList tensors) -> Tensor
  doc: A matrix with the given ones along its diagonal, and zeros elsewhere.
  composite: triangles.block_diag
  exports: []
  samples: {calls: ["[x(2, 1), x(2), x(), x(0, 1)]"]}

- name: combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor
  doc: A row for each way to choose `r` elements of a vector.
  composite: joining.combinations
  exports: [function]
  samples: {calls: ["x(4), 3", "x(2), 2, True"]}

- name: hstack(TensorList tensors) -> Tensor
  doc: Joins vectors end to end, and other tensors along dim 1.
  composite: joining.hstack
  samples: {calls: ["[x(2), x()]", "[x(2, 1), x(2, 2)]"]}

- name: vstack(TensorList tensors) -> Tensor
  doc: Joins tensors along dim 0, with vectors as rows.
  composite: joining.stack_at_least(tensors, 2, 0)
  aliases: [row_stack]
  samples: {calls: ["[x(3), x(2, 3)]"]}

- name: dstack(TensorList tensors) -> Tensor
  doc: Joins tensors along dim 2, after `atleast_3d`.
  composite: joining.stack_at_least(tensors, 3, 2)
  samples: {calls: ["[x(2), x(1, 2, 2)]"]}

- name: column_stack(TensorList tensors) -> Tensor
  doc: Joins tensors along dim 1, with vectors as columns.
  composite: joining.column_stack
  samples: {calls: ["[x(3), x(3, 2)]"]}

- name: unsafe_split(Tensor self, int split_size, int dim=0) -> Tensor[]
  doc: "`split` into parts that share the memory but do not count as views, so each can be written.
    Autograd does not see that a write to a part changes the input, or the other way round."
  composite: joining.untied(split(self, split_size, dim))
  samples: {calls: ["x(2, 5), 2, 1"]}

- name: unsafe_split_with_sizes(Tensor self, int[] split_sizes, int dim=0) -> Tensor[]
  doc: "`split_with_sizes` by the rules of `unsafe_split`."
  composite: joining.untied(split_with_sizes(self, split_sizes, dim))
  samples: {calls: ["x(2, 5), (1, 0, 4), -1"]}

- name: unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]
  doc: "`chunk` by the rules of `unsafe_split`."
  composite: joining.untied(chunk(self, chunks, dim))
  samples: {calls: ["x(5, 2), 3", "x(0, 2), 2"]}

- name: _untied(Tensor self) -> Tensor
  kernel: joining.with_own_version
  self: grad
  result: linear
  batch: composed
  dtypes: all
  node: UnsafeSplitBackward0

- name: tensor_split(Tensor self, int sections, int dim=0) -> Tensor[]
  doc: Views of so many nearly equal parts of `dim`, or of the parts between the given indices.
  composite: joining.split_evenly
  samples: {calls: ["x(2, 5), 3, 1"]}

- name: tensor_split.indices(Tensor self, int[] indices, int dim=0) -> Tensor[]
  composite: joining.split_at
  samples: {calls: ["x(5), (3, 1, 7)"]}

- name: tensor_split.tensor(Tensor self, Tensor tensor_indices_or_sections, int dim=0) -> Tensor[]
  composite: joining.split_by_tensor
  samples: {calls: ["x(5), fixed(index(5, 2))"]}

- name: hsplit(Tensor self, int sections) -> Tensor[]
  doc: "`tensor_split` of dim 1, or of a vector. Sections must be equal."
  composite: joining.split_named(self, sections, "hsplit")
  samples: &two_sections {calls: ["x(2, 2, 2), 2"]}

- name: hsplit.indices(Tensor self, int[] indices) -> Tensor[]
  composite: joining.split_named(self, indices, "hsplit")
  samples: &one_cut {calls: ["x(2, 2, 2), [1]"]}

- name: vsplit(Tensor self, int sections) -> Tensor[]
  doc: "`tensor_split` of dim 0. Sections must be equal."
  composite: joining.split_named(self, sections, "vsplit")
  samples: *two_sections

- name: vsplit.indices(Tensor self, int[] indices) -> Tensor[]
  composite: joining.split_named(self, indices, "vsplit")
  samples: *one_cut

- name: dsplit(Tensor self, int sections) -> Tensor[]
  doc: "`tensor_split` of dim 2. Sections must be equal."
  composite: joining.split_named(self, sections, "dsplit")
  samples: *two_sections

- name: dsplit.indices(Tensor self, int[] indices) -> Tensor[]
  composite: joining.split_named(self, indices, "dsplit")
  samples: *one_cut

- name: _triangle(Tensor self, int diagonal, bool upper) -> Tensor
  primitive: triangle
  allocate: self.new_empty(self.shape)
  kernel: triangles.by_mask
  self: _triangle(grad, diagonal, upper)
  result: linear
  batch: leading
  dtypes: all
  samples: {calls: ["x(3, 4), 0, False", "x(2, 3, 2), -1, True"]}

- name: tril(Tensor self, int diagonal=0) -> Tensor
  doc: A copy with zeros above a diagonal of the last two dims.
  kernel: triangles.triangle(self, diagonal, False)
  self: tril(grad, diagonal)
  result: linear
  batch: composed
  inplace: true
  dtypes: all
  samples: &triangle {calls: ["x(3, 4)", "x(2, 3, 2), -1", "x(0, 2), 1"]}

- name: triu(Tensor self, int diagonal=0) -> Tensor
  doc: A copy with zeros below a diagonal of the last two dims.
  kernel: triangles.triangle(self, diagonal, True)
  self: triu(grad, diagonal)
  result: linear
  batch: composed
  inplace: true
  dtypes: all
  samples: *triangle

- name: tril_indices(int row, int col, int offset=0, *, dtype? dtype=None, device? device=None) -> Tensor
  doc: The rows and, below them, the columns of the elements that `tril` keeps.
  composite: triangles.indices(row, col, offset, dtype, device, False)
  samples: &triangle_indices {calls: ["3, 4, 1"]}

- name: triu_indices(int row, int col, int offset=0, *, dtype? dtype=None, device? device=None) -> Tensor
  doc: The rows and, below them, the columns of the elements that `triu` keeps.
  composite: triangles.indices(row, col, offset, dtype, device, True)
  samples: *triangle_indices

- name: diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
  doc: Matrices with the last dim on a diagonal, and zeros elsewhere.
  kernel: triangles.diag_embed
  self: diagonal(grad, offset, dim1, dim2)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(3)", "x(2, 2), -1, 2, 0"]}

- name: diag(Tensor self, int diagonal=0) -> Tensor
  doc: The matrix with a vector on a diagonal, or a copy of that diagonal of a matrix.
  composite: triangles.diag
  samples: {calls: ["x(2), 1", "x(3, 4), -1"]}

- name: diagflat(Tensor self, int offset=0) -> Tensor
  doc: The matrix with all elements on a diagonal.
  composite: diag_embed(reshape(self, -1), offset)
  samples: {calls: ["x(2, 2), 1"]}

- name: fill_diagonal_(Tensor self, Scalar fill_value, bool wrap=False) -> Tensor
  doc: Writes one value on the main diagonal. `wrap` starts it again further down a tall matrix.
  composite: triangles.fill_diagonal
  exports: [method]
  samples: {calls: ["x(5, 2), 2.0, True", "x(2, 2, 2), 1.0"]}

- name: roll(Tensor self, int[] shifts, int[]? dims=None) -> Tensor
  doc: Shifts elements along dims, or in the flattened tensor. What leaves one end enters the other.
  kernel: rearranging.roll
  self: roll(grad, rearranging.negated(shifts), dims)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(2, 3), 2", "x(3, 4), (1, -5), (0, -1)", "x(0), 1, 0"]}

- name: rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor
  doc: A copy after `k` quarter turns from the first of `dims` towards the second.
  composite: rearranging.rot90
  samples: {calls: ["x(2, 3)", "x(2, 1, 3), -1, (2, 0)", "x(2, 2), 2"]}

- name: flipud(Tensor self) -> Tensor
  doc: A copy with dim 0 reversed.
  composite: rearranging.flip_existing(self, 0)
  samples: &one_matrix {calls: ["x(2, 3)"]}

- name: fliplr(Tensor self) -> Tensor
  doc: A copy with dim 1 reversed.
  composite: rearranging.flip_existing(self, 1)
  samples: *one_matrix

- name: tile(Tensor self, int[] dims) -> Tensor
  doc: "`repeat`, with a count of 1 for leading dims that have none."
  composite: repeat(self, (1,) * (self.ndim - len(dims)) + dims)
  samples: {calls: ["x(2, 3), 2", "x(2), (2, 2)"]}

- name: repeat_interleave(Tensor self, int repeats, int? dim=None, *, int? output_size=None) -> Tensor
  doc: Repeats each position of `dim`, or each element, in its place. With counts alone, each index
    as often as its count says.
  composite: rearranging.repeat_each
  samples: {calls: ["x(2, 3), 2, 0", "x(2, 2), 3"]}

- name: repeat_interleave.counts(Tensor self, Tensor repeats, int? dim=None, *, int? output_size=None) -> Tensor
  composite: rearranging.repeat_by
  samples: {calls: ["x(2, 4), fixed(index(3, 4)), -1"]}

- name: repeat_interleave.positions(Tensor repeats, *, int? output_size=None) -> Tensor
  kernel: rearranging.repeated_positions
  differentiable: false
  batch: never
  dtypes: [int]
  samples: {calls: ["index(3, 4)"]}

- name: unravel_index(Tensor indices, int[] shape) -> Tensor[]
  doc: For flat indices into `shape`, the index along each dim.
  composite: rearranging.unravel_index
  dtypes: [int]
  exports: [function]
  samples: {calls: ["index(6, 4), (2, 3)"]}

# == scattering ==

- name: index_add_(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor
  doc: Adds `alpha` times the slices of `source` at the given positions of `dim`.
  composite: scattering.index_add
  exports: [method]
  samples: &index_add {calls: ["x(2, 3), 1, index(3, 4), x(2, 4), alpha=2", "x(), 0, index(1), x()"]}

- name: index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor
  doc: "`index_add_` on a copy."
  composite: index_add_(index_gradients.writable_copy(self, index, source), dim, index, source, alpha=alpha)
  converts_out: false
  samples: *index_add

- name: index_copy_(Tensor self, int dim, Tensor index, Tensor source) -> Tensor
  doc: Writes the slices of `source` at the given positions of `dim`. Of repeated ones the last is
    written, and gets the gradient.
  composite: scattering.index_copy
  exports: [method]
  samples: &index_copy {calls: ["x(3, 2), 0, index(3, 4), x(4, 2)"]}

- name: index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor
  doc: "`index_copy_` on a copy."
  composite: index_copy_(index_gradients.writable_copy(self, index, source), dim, index, source)
  converts_out: false
  samples: *index_copy

- name: index_fill_(Tensor self, int dim, Tensor index, Operand value) -> Tensor
  doc: Writes one value at the given positions of `dim`.
  composite: scattering.index_fill
  exports: [method]
  samples: &index_fill {calls: ["x(2, 4), -1, index(4, 2), 2.0", "x(3, 2), 0, index(3, 4), x()"]}

- name: index_fill(Tensor self, int dim, Tensor index, Operand value) -> Tensor
  doc: "`index_fill_` on a copy."
  composite: index_fill_(index_gradients.writable_copy(self, index, value), dim, index, value)
  converts_out: false
  samples: *index_fill

- name: index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> Tensor
  doc: "`scatter_reduce` of whole slices, at the given positions of `dim`."
  composite: >-
    scatter_reduce(self, dim, *scattering.spread_for_reduce(self, dim, index, source, reduce),
    reduce, include_self=include_self)
  dtypes: [int, float]
  converts_out: false
  samples: &index_reduce {calls: ["x(3, 2), 0, index(3, 4), x(4, 2), 'mean'"]}

- name: index_reduce_(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> Tensor
  doc: "`index_reduce`, in place."
  composite: >-
    scatter_reduce_(self, dim, *scattering.spread_for_reduce(self, dim, index, source, reduce),
    reduce, include_self=include_self)
  dtypes: [int, float]
  samples: *index_reduce

- name: scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor
  doc: Combines the values that `scatter` would write to one place, by `"sum"`, `"prod"`, `"mean"`,
    `"amax"` or `"amin"`. Ties share the gradient.
  composite: scatter_reductions.scatter_reduce
  converts_out: false
  samples: &scatter_reduce
    calls:
      - x(2, 3), 1, index(3, 2, 4), x(2, 5), 'sum', include_self=False
      - x(2), 0, index(2, 5), x(5), 'prod'
      - x(3), 0, index(3, 4), x(4), 'mean', include_self=False
      - x(50), 0, index(2, 3), x(3), 'prod'

- name: scatter_reduce_(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor
  doc: "`scatter_reduce`, in place."
  composite: scatter_reductions.scatter_reduce_
  samples: *scatter_reduce

# It keeps nothing of what it overwrites. The next three call it on a copy, and have the gradients.
- name: _scatter_reduce_(Tensor self, int dim, Tensor index, Tensor src, str reduce, bool include_self) -> Tensor
  primitive: scatter_reduce
  raises: true
  kernel: scatter_reductions.by_operators
  differentiable: false
  batch: along_dims
  dtypes: all
  samples:
    calls:
      - x(2, 3), 1, index(3, 2, 4), x(2, 4), 'sum', False
      - x(3, 2), 0, index(3, 5, 2), x(5, 2), 'prod', True
      - x(50), 0, index(2, 3), x(3), 'mean', True

- name: _scatter_mean(Tensor self, int dim, Tensor index, Tensor src, bool include_self) -> Tensor
  kernel: scatter_reductions.on_copy(self, dim, index, src, "mean", include_self)
  self, src: scatter_reductions.mean_backward(grad, dim, index, include_self, *wanted)
  index: non_differentiable
  result: linear
  batch: along_dims
  dtypes: all
  samples: &scatter_mean
    calls: ["x(2, 3), 1, index(3, 2, 4), x(2, 4), True", "x(3, 2), 0, index(2, 4, 2), x(4, 2), False"]

- name: _scatter_product(Tensor self, int dim, Tensor index, Tensor src, bool include_self) -> Tensor
  kernel: scatter_reductions.on_copy(self, dim, index, src, "prod", include_self)
  self, src: _scatter_product_backward(grad, self, dim, index, src, include_self, wanted[1])
  index: non_differentiable
  batch: along_dims
  dtypes: all
  samples: *scatter_mean

- name: _scatter_product_backward(Tensor gradient, Tensor self, int dim, Tensor index, Tensor src, bool include_self, bool of_src) -> (Tensor of_table, Tensor of_values)
  primitive: scatter_product_backward
  allocate: (self.new_empty(self.shape), src.new_empty(src.shape) if of_src else None)
  raises: true
  composite: scatter_reductions.product_backward
  widens: true
  samples:
    calls:
      - x(2, 3), x(2, 3), 1, index(3, 2, 4), x(2, 4), True, True
      - x(3, 2), x(3, 2), 0, index(2, 4, 2), x(4, 2), False, True

- name: _scatter_extreme(Tensor self, int dim, Tensor index, Tensor src, bool largest, bool include_self) -> Tensor
  kernel: scatter_reductions.on_copy(self, dim, index, src, "amax" if largest else "amin", include_self)
  self, src: scatter_reductions.extreme_backward(grad, self, dim, index, src, result, include_self, *wanted)
  index: non_differentiable
  batch: along_dims
  node: ScatterReduceBackward0
  samples:
    calls:
      - x(2, 3), 1, index(3, 2, 4), x(2, 4), True, True
      - x(3), 0, index(2, 4), x(4), False, False

- name: scatter.reduce(Tensor self, int dim, Tensor index, Operand src, *, str reduce) -> Tensor
  composite: scatter_reductions.scatter_with(self, dim, index, src, reduce, False)
  converts_out: false
  samples: &scatter_with {calls: ["x(3), 0, index(3, 4), 2.0, reduce='multiply'"]}

- name: scatter_.reduce(Tensor self, int dim, Tensor index, Operand src, *, str reduce) -> Tensor
  composite: scatter_reductions.scatter_with(self, dim, index, src, reduce, True)
  exports: [method]
  samples: *scatter_with

- name: masked_select(Tensor self, Tensor mask) -> Tensor
  doc: A vector of the elements where the mask is true.
  composite: scattering.masked_select
  samples: {calls: ["x(3, 4), fixed(mask(4))"]}

- name: masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor
  doc: The elements of `source` in turn where the mask is true, and `self` elsewhere.
  composite: scattering.masked_scatter
  samples: &masked_scatter {calls: ["x(2, 3), mask(3), x(2, 4)"]}

- name: masked_scatter_(Tensor self, Tensor mask, Tensor source) -> Tensor
  doc: "`masked_scatter`, in place."
  composite: scattering.masked_scatter_
  samples: *masked_scatter

- name: _masked_scatter_(Tensor self, Mask mask, Tensor source) -> Tensor
  primitive: masked_scatter
  raises: true
  kernel: scattering.scatter_by_ranks
  self: where(mask, 0, grad)
  source: _masked_gather(grad, mask, source.shape)
  result: linear
  batch: composed
  dtypes: all
  node: MaskedScatterBackward0
  samples: {calls: ["x(2, 3), mask(2, 3), x(2, 4)", "x(2, 3), mask(2, 3), x(4)", "x(0), mask(0), x(2)"]}

- name: _masked_gather(Tensor self, Mask mask, int[] shape) -> Tensor
  primitive: masked_gather
  allocate: self.new_empty(shape)
  composite: scattering.gather_by_ranks
  samples: {calls: ["x(2, 3), mask(2, 3), (2, 4)"]}

- name: take(Tensor self, Tensor index) -> Tensor
  doc: Elements of the flattened tensor, in the shape of `index`.
  composite: scattering.take
  converts_out: false
  samples: {calls: ["x(2, 3), index(6, 2, 2) - 3"]}

- name: put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor
  doc: A copy with `source` written, or added, at the places that `take` would read.
  composite: put_(index_gradients.writable_copy(self, index, source), index, source, accumulate)
  converts_out: false
  samples: &put
    calls: ["x(2, 3), index(6, 4), x(2, 2)", "x(3), index(3, 4), x(4), True", "x(5, 7), index(35, 2) - 20, x(2)"]

- name: put_(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor
  doc: "`put`, in place."
  composite: scattering.put_
  samples: *put

- name: take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor
  doc: "`gather`, with the other dims broadcast."
  composite: scattering.take_along_dim
  samples: {calls: ["x(2, 3), index(3, 1, 4), 1", "x(2, 3), index(6, 2)"]}

- name: select_scatter(Tensor self, Tensor src, int dim, int index) -> Tensor
  doc: A copy with `src` in the place that `select` views.
  composite: scattering.into_view(self, src, "select", (dim, index))
  converts_out: false
  samples: {calls: ["x(2, 3), x(2), 1, -1"]}

- name: slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor
  doc: A copy with `src` at `start:end:step` along `dim`.
  composite: scattering.into_view(self, src, "slice", (dim, start, end, step))
  samples: {calls: ["x(2, 4), x(2, 2), 1, 1, None, 2"]}

- name: diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor
  doc: A copy with `src` in the place that `diagonal` views.
  composite: scattering.into_view(self, src, "diagonal", (offset, dim1, dim2))
  samples: {calls: ["x(3, 3), x(2), 1"]}

