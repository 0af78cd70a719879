# Every operator of cygrad. docs/adding-an-operator.md explains the keys.
# A heading `# == name ==` starts a family. Run `make build` after a change.

# == arithmetic ==

- name: add(Operand self, Operand other, *, Scalar alpha=1) -> Tensor
  doc: "`self + alpha * other`."
  pointwise: self + alpha * other
  self: grad
  other: grad * conj(alpha)
  dtypes: all
  wraps: true

- name: sub(Operand self, Operand other, *, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`."
  pointwise: self - alpha * other
  self: grad
  other: -grad * conj(alpha)
  dtypes: [int, float, complex]
  wraps: true
  aliases: [subtract]

- name: rsub(Tensor self, Operand other, *, Scalar alpha=1) -> Tensor
  doc: "`other - alpha * self`."
  pointwise: other - alpha * self
  self: -grad * conj(alpha)
  other: grad
  dtypes: [int, float, complex]
  node: RsubBackward1
  inplace: false
  wraps: true
  exports: [function]

- name: mul(Operand self, Operand other) -> Tensor
  doc: Product.
  pointwise: self * other
  self: grad * conj(other)
  other: grad * conj(self)
  dtypes: all
  wraps: true
  aliases: [multiply]

- name: div(Operand self, Operand other) -> Tensor
  doc: Quotient, in floating point unless it is rounded by `"floor"` or `"trunc"`.
  pointwise: self / other
  self: grad / conj(other)
  other: -grad * conj(self / other / other)
  dtypes: [float, complex]
  aliases: [divide, true_divide]
  samples: {domain: nonzero}

- name: div.rounded(Operand self, Operand other, *, str? rounding_mode) -> Tensor
  composite: >-
    div(self, other) if rounding_mode is None
    else floor_divide(self, other) if rounding_mode == "floor"
    else _trunc_divide(self, other) if rounding_mode == "trunc"
    else checks.unsupported_rounding(rounding_mode)
  samples:
    domain: nonzero
    calls: ["x(3, 4), x(4), rounding_mode='floor'", "x(3), 0.7, rounding_mode='trunc'"]

- name: floor_divide(Operand self, Operand other) -> Tensor
  doc: Quotient, rounded down.
  pointwise: floor_divide(self, other)
  integer_check: checks.divisor
  self: 0
  other: 0
  dtypes: [int, float]
  samples: {domain: nonzero}

- name: _trunc_divide(Operand self, Operand other) -> Tensor
  pointwise: trunc_divide(self, other)
  integer_check: checks.divisor
  self: 0
  other: 0
  dtypes: [int, float]
  node: DivBackward2
  samples: {domain: nonzero}

- name: remainder(Tensor self, Operand other) -> Tensor
  doc: Remainder with the sign of `other`, as Python's `%` gives it.
  pointwise: remainder(self, other)
  integer_check: checks.divisor
  self: grad
  other: -grad * floor_divide(self, other)
  dtypes: [int, float]
  node: RemainderBackward1
  samples: {domain: nonzero}

- name: remainder.number(Operand self, Tensor other) -> Tensor
  composite: remainder(elementwise.as_operand(self, other), other)
  dtypes: [int, float]
  samples: {domain: nonzero, calls: ["2.5, x(3)"]}

- name: fmod(Tensor self, Operand other) -> Tensor
  doc: Remainder with the sign of `self`.
  pointwise: fmod(self, other)
  integer_check: checks.divisor
  self: grad
  other: -grad * round((self - result) / other)
  dtypes: [int, float]
  node: FmodBackward1
  samples: {domain: nonzero}

- name: neg(Tensor self) -> Tensor
  doc: Negation.
  pointwise: -self
  self: -grad
  dtypes: [int, float, complex]
  aliases: [negative]

- name: reciprocal(Tensor self) -> Tensor
  doc: "`1 / self`."
  pointwise: 1 / self
  autocast: {cuda: float32}
  self: -grad * conj(result * result)
  dtypes: [float, complex]
  samples: {domain: nonzero}

- name: abs(Tensor self) -> Tensor
  doc: Magnitude. Its gradient at zero is zero.
  pointwise: abs(self)
  self: grad * sgn(self)
  dtypes: [int, float, complex]
  returns: real
  aliases: [absolute]
  samples: {domain: nonzero}

- name: _squared_abs(Tensor self) -> Tensor
  pointwise: real(self) ** 2 + imag(self) ** 2 if is_complex else self * self
  self: 2 * grad * self
  dtypes: [float, complex]
  returns: real

- name: _ratio_or_zero(Tensor self, Tensor other) -> Tensor
  pointwise: where(other == 0, 0, self / other)
  self: _ratio_or_zero(grad, conj(other))
  other: -grad * conj(_ratio_or_zero(result, other))
  dtypes: [float, complex]
  samples: {domain: nonzero}

# == powers ==

- name: pow.number(Tensor self, Number exponent) -> Tensor
  doc: Power. Where its derivative is infinite only because of a zero factor, as for `0 ** 0`, the
    gradient is zero.
  pointwise: >-
    self * self if exponent == 2 else self * self * self if exponent == 3
    else self if exponent == 1 else 1 if exponent == 0
    else pow(self, exponent) if is_integer
    else sqrt(self) if exponent == 0.5 else 1 / sqrt(self) if exponent == -0.5
    else 1 / self if exponent == -1 else 1 / (self * self) if exponent == -2
    else pow(self, exponent)
  autocast: {cuda: float32}
  integer_check: checks.exponent
  self: >-
    grad * conj(2 * self) if exponent == 2 else grad * conj(3 * self * self) if exponent == 3
    else grad if exponent == 1 else 0 if exponent == 0
    else grad * conj(0.5 / sqrt(self)) if exponent == 0.5
    else grad * conj(-0.5 / (self * sqrt(self))) if exponent == -0.5
    else grad * conj(-1 / (self * self)) if exponent == -1
    else grad * conj(-2 / (self * self * self)) if exponent == -2
    else grad * conj(exponent * pow(self, exponent - 1))
  dtypes: all
  samples: {domain: positive}

- name: pow(Operand self, Tensor exponent) -> Tensor
  pointwise: pow(self, exponent)
  autocast: {cuda: float32}
  self: grad * conj(exponent * pow(where((self == 0) & (exponent == 0), 1, self), exponent - 1))
  exponent: grad * conj(result * log(where((self == 0) & (real(exponent) >= 0), 1, self)))
  dtypes: [int, float, complex]
  samples: {domain: positive}

- name: square(Tensor self) -> Tensor
  doc: "`self * self`."
  composite: pow(self, 2)
  autocast: {cuda: float32}
  inplace: true

- name: sqrt(Tensor self) -> Tensor
  doc: Square root.
  pointwise: sqrt(self)
  self: grad / conj(2 * result)
  dtypes: [float, complex]
  samples: {domain: positive}

- name: rsqrt(Tensor self) -> Tensor
  doc: "`1 / sqrt(self)`."
  pointwise: 1 / sqrt(self)
  autocast: {cuda: float32}
  self: -0.5 * grad * conj(result ** 3)
  dtypes: [float, complex]
  samples: {domain: positive}

- name: hypot(Tensor self, Tensor other) -> Tensor
  doc: Length of the vector (self, other). Its gradient at the origin is zero.
  pointwise: hypot(self, other)
  self: grad * _ratio_or_zero(self, hypot(self, other))
  other: grad * _ratio_or_zero(other, hypot(self, other))

# == exponentials ==

- name: exp(Tensor self) -> Tensor
  doc: Exponential.
  pointwise: exp(self)
  autocast: {cuda: float32}
  self: grad * conj(result)
  dtypes: [float, complex]

- name: exp2(Tensor self) -> Tensor
  doc: Two to the power of `self`.
  pointwise: exp2(self)
  self: grad * conj(result) * log(2)
  dtypes: [float, complex]
  exports: [function, method, special]

- name: expm1(Tensor self) -> Tensor
  doc: "`exp(self) - 1`, accurate near zero."
  pointwise: expm1(self)
  autocast: {cuda: float32}
  self: grad * conj(exp(self))
  dtypes: [float, complex]
  exports: [function, method, special]

- name: log(Tensor self) -> Tensor
  doc: Natural logarithm.
  pointwise: log(self)
  autocast: {cuda: float32}
  self: grad / conj(self)
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log2(Tensor self) -> Tensor
  doc: Logarithm to base 2.
  pointwise: log2(self)
  autocast: {cuda: float32}
  self: grad / conj(self * log(2))
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log10(Tensor self) -> Tensor
  doc: Logarithm to base 10.
  pointwise: log10(self)
  autocast: {cuda: float32}
  self: grad / conj(self * log(10))
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log1p(Tensor self) -> Tensor
  doc: "`log(1 + self)`, accurate near zero."
  pointwise: log1p(self)
  autocast: {cuda: float32}
  self: grad / conj(1 + self)
  dtypes: [float, complex]
  exports: [function, method, special]
  samples: {domain: positive}

- name: sigmoid(Tensor self) -> Tensor
  doc: "`1 / (1 + exp(-self))`."
  pointwise: sigmoid(self)
  self: _sigmoid_backward(grad, result)
  dtypes: [float, complex]
  exports: [function, method, functional]
  aliases: [special_expit]

- name: _sigmoid_backward(Tensor weight, Tensor value) -> Tensor
  pointwise: weight * conj(value * (1 - value))
  weight: _sigmoid_backward(grad, conj(value))
  value: conj(grad) * weight * conj(1 - 2 * value)
  dtypes: [float, complex]

- name: erf(Tensor self) -> Tensor
  doc: Error function.
  pointwise: erf(self)
  self: grad * (2 / sqrt(pi)) * exp(-self * self)
  exports: [function, method, special]

- name: erfc(Tensor self) -> Tensor
  doc: "`1 - erf(self)`, accurate for large values."
  pointwise: erfc(self)
  self: grad * (-2 / sqrt(pi)) * exp(-self * self)
  exports: [function, method, special]

- name: _finite_or_zero(Tensor self) -> Tensor
  pointwise: where(isfinite(self), self, 0)
  differentiable: false

- name: _exp_difference(Tensor self, Tensor other) -> Tensor
  pointwise: exp(self - other)
  self: grad * conj(result)
  other: -grad * conj(result)
  dtypes: [float, complex]

# A term of -inf has no share in its sum, even if the sum is -inf too.
- name: _share_of_logsumexp(Tensor weight, Tensor term, Tensor total) -> Tensor
  pointwise: where(real(term) == -inf, 0, weight * conj(exp(term - total)))
  weight: _share_of_logsumexp(grad, conj(term), conj(total))
  term: conj(grad) * result
  total: -conj(grad) * result
  dtypes: [float, complex]

# == trigonometry ==

- name: sin(Tensor self) -> Tensor
  doc: Sine.
  pointwise: sin(self)
  self: grad * conj(cos(self))
  dtypes: [float, complex]

- name: cos(Tensor self) -> Tensor
  doc: Cosine.
  pointwise: cos(self)
  self: -grad * conj(sin(self))
  dtypes: [float, complex]

- name: tan(Tensor self) -> Tensor
  doc: Tangent.
  pointwise: tan(self)
  autocast: {cuda: float32}
  self: grad * conj(1 + result * result)
  dtypes: [float, complex]
  samples: {domain: unit}

- name: asin(Tensor self) -> Tensor
  doc: Inverse sine.
  pointwise: asin(self)
  autocast: {cuda: float32}
  self: grad / conj(sqrt((1 - self) * (1 + self)))
  dtypes: [float, complex]
  aliases: [arcsin]
  samples: {domain: unit}

- name: acos(Tensor self) -> Tensor
  doc: Inverse cosine.
  pointwise: acos(self)
  autocast: {cuda: float32}
  self: -grad / conj(sqrt((1 - self) * (1 + self)))
  dtypes: [float, complex]
  aliases: [arccos]
  samples: {domain: unit}

- name: atan(Tensor self) -> Tensor
  doc: Inverse tangent.
  pointwise: atan(self)
  self: grad / conj(1 + self * self)
  dtypes: [float, complex]
  aliases: [arctan]

- name: atan2(Tensor self, Tensor other) -> Tensor
  doc: Angle of the point (other, self). Its gradient at the origin is zero.
  pointwise: atan2(self, other)
  autocast: {cuda: widest}
  self: grad * _ratio_or_zero(_ratio_or_zero(other, hypot(self, other)), hypot(self, other))
  other: -grad * _ratio_or_zero(_ratio_or_zero(self, hypot(self, other)), hypot(self, other))
  aliases: [arctan2]
  samples: {domain: nonzero}

- name: sinh(Tensor self) -> Tensor
  doc: Hyperbolic sine.
  pointwise: sinh(self)
  autocast: {cuda: float32}
  self: grad * conj(cosh(self))
  dtypes: [float, complex]

- name: cosh(Tensor self) -> Tensor
  doc: Hyperbolic cosine.
  pointwise: cosh(self)
  autocast: {cuda: float32}
  self: grad * conj(sinh(self))
  dtypes: [float, complex]

- name: tanh(Tensor self) -> Tensor
  doc: Hyperbolic tangent.
  pointwise: tanh(self)
  self: _tanh_backward(grad, result)
  dtypes: [float, complex]
  exports: [function, method, functional]

# As an entry, it stays one loop when it is recorded for a second derivative.
- name: _tanh_backward(Tensor weight, Tensor value) -> Tensor
  pointwise: weight * conj(1 - value * value)
  weight: _tanh_backward(grad, conj(value))
  value: -2 * conj(grad) * weight * conj(value)
  dtypes: [float, complex]

- name: asinh(Tensor self) -> Tensor
  doc: Inverse hyperbolic sine.
  pointwise: asinh(self)
  self: grad / conj(sqrt(self * self + 1)) if is_complex else grad / hypot(self, 1)
  dtypes: [float, complex]
  aliases: [arcsinh]

- name: acosh(Tensor self) -> Tensor
  doc: Inverse hyperbolic cosine.
  pointwise: acosh(self)
  self: >-
    grad / conj(sqrt(self - 1) * sqrt(self + 1)) if is_complex
    else grad / (sqrt(abs(self) - 1) * sqrt(abs(self) + 1))
  dtypes: [float, complex]
  aliases: [arccosh]
  samples: {domain: above_one}

- name: atanh(Tensor self) -> Tensor
  doc: Inverse hyperbolic tangent.
  pointwise: atanh(self)
  self: grad / conj((1 - self) * (1 + self))
  dtypes: [float, complex]
  aliases: [arctanh]
  samples: {domain: unit}

# == piecewise ==

- name: sign(Tensor self) -> Tensor
  doc: -1, 0 or 1.
  pointwise: sign(self)
  self: 0
  dtypes: [bool, int, float]

- name: sgn(Tensor self) -> Tensor
  doc: "`self / abs(self)`, and zero at zero."
  pointwise: sgn(self)
  self: _ratio_or_zero(1j * result * imag(grad * conj(result)), abs(self)) if is_complex else 0
  dtypes: all
  samples: {domain: nonzero}

- name: floor(Tensor self) -> Tensor
  doc: Rounds down.
  pointwise: floor(self)
  self: 0
  dtypes: [int, float]

- name: ceil(Tensor self) -> Tensor
  doc: Rounds up.
  pointwise: ceil(self)
  self: 0
  dtypes: [int, float]

- name: trunc(Tensor self) -> Tensor
  doc: Rounds towards zero.
  pointwise: trunc(self)
  self: 0
  dtypes: [int, float]
  aliases: [fix]

- name: round(Tensor self) -> Tensor
  doc: Rounds to the nearest integer or to `decimals` places, and halves to the even one.
  pointwise: round(self)
  self: 0
  dtypes: [int, float]
  exports: [function, method, special]

- name: maximum(Tensor self, Tensor other) -> Tensor
  doc: The larger of the two, or NaN if either is. A tie shares the gradient.
  pointwise: maximum(self, other)
  self: where(self < other, 0, where(self == other, grad / 2, grad))
  other: where(self > other, 0, where(self == other, grad / 2, grad))
  dtypes: [bool, int, float]
  inplace: false

- name: minimum(Tensor self, Tensor other) -> Tensor
  doc: The smaller of the two, or NaN if either is. A tie shares the gradient.
  pointwise: minimum(self, other)
  self: where(self > other, 0, where(self == other, grad / 2, grad))
  other: where(self < other, 0, where(self == other, grad / 2, grad))
  dtypes: [bool, int, float]
  inplace: false

- name: clamp_min(Tensor self, Operand min) -> Tensor
  doc: Raises values below `min` to it.
  pointwise: maximum(self, min)
  self: where(self >= min, grad, 0)
  min: where(self < min, grad, 0)
  dtypes: [bool, int, float]

- name: clamp_max(Tensor self, Operand max) -> Tensor
  doc: Lowers values above `max` to it.
  pointwise: minimum(self, max)
  self: where(self <= max, grad, 0)
  max: where(self > max, grad, 0)
  dtypes: [bool, int, float]

- name: clamp(Tensor self, Operand? min=None, Operand? max=None) -> Tensor
  doc: Brings values into [min, max]. If the bounds cross, the result is `max`.
  pointwise: >-
    unsupported if min is None and max is None
    else minimum(self, max) if min is None else maximum(self, min) if max is None
    else minimum(maximum(self, min), max)
  self: >-
    where(self <= max, grad, 0) if min is None else where(self >= min, grad, 0) if max is None
    else where((self >= min) & (self <= max), grad, 0)
  min: where(self < min, grad, 0) if max is None else where((self < min) & (min <= max), grad, 0)
  max: where(self > max, grad, 0) if min is None else where((self > max) | (max < min), grad, 0)
  dtypes: [int, float]
  node: ClampBackward1
  aliases: [clip]

- name: relu(Tensor self) -> Tensor
  doc: "`max(self, 0)`. Its gradient at zero is zero."
  pointwise: maximum(self, 0)
  self: where(result <= 0, 0, grad)
  dtypes: [int, float]

- name: where(Mask condition, Operand self, Operand other) -> Tensor
  doc: "`self` where the condition holds, and `other` elsewhere. With a condition alone, the
    indices at which it holds."
  pointwise: where(condition, self, other)
  self: where(condition, grad, 0)
  other: where(condition, 0, grad)
  dtypes: all
  exports: [function]

- name: where.indices(Tensor condition) -> object
  composite: nonzero(condition, as_tuple=True)
  exports: [function]

- name: _masked_fill(Tensor self, Mask mask, Operand value) -> Tensor
  pointwise: where(mask, value, self)
  self: where(mask, 0, grad)
  value: where(mask, grad, 0)
  dtypes: all
  node: MaskedFillBackward0

- name: masked_fill(Tensor self, Tensor mask, Operand value) -> Tensor
  doc: "`value` where the mask is true, and `self` elsewhere."
  composite: index_gradients.masked_fill
  inplace: true
  samples: {calls: ["x(3, 4), mask(4), 2.0", "x(3, 4), mask(3, 4), x()"]}

# == logic ==

- name: eq(Tensor self, Operand other) -> Tensor
  doc: "`self == other`."
  pointwise: self == other
  dtypes: all
  returns: bool
  inplace: true

- name: ne(Tensor self, Operand other) -> Tensor
  doc: "`self != other`."
  pointwise: self != other
  dtypes: all
  returns: bool
  inplace: true
  aliases: [not_equal]

- name: lt(Tensor self, Operand other) -> Tensor
  doc: "`self < other`."
  pointwise: self < other
  dtypes: [bool, int, float]
  returns: bool
  inplace: true
  aliases: [less]

- name: le(Tensor self, Operand other) -> Tensor
  doc: "`self <= other`."
  pointwise: self <= other
  dtypes: [bool, int, float]
  returns: bool
  inplace: true
  aliases: [less_equal]

- name: gt(Tensor self, Operand other) -> Tensor
  doc: "`self > other`."
  pointwise: self > other
  dtypes: [bool, int, float]
  returns: bool
  inplace: true
  aliases: [greater]

- name: ge(Tensor self, Operand other) -> Tensor
  doc: "`self >= other`."
  pointwise: self >= other
  dtypes: [bool, int, float]
  returns: bool
  inplace: true
  aliases: [greater_equal]

- name: _same(Tensor self, Tensor other) -> Tensor
  pointwise: (self == other) | (isnan(self) & isnan(other))
  returns: bool

- name: isnan(Tensor self) -> Tensor
  doc: Whether each value is NaN.
  pointwise: isnan(self)
  dtypes: all
  returns: bool

- name: isinf(Tensor self) -> Tensor
  doc: Whether each value is infinite.
  pointwise: isinf(self)
  dtypes: all
  returns: bool

- name: isfinite(Tensor self) -> Tensor
  doc: Whether each value is neither infinite nor NaN.
  pointwise: isfinite(self)
  dtypes: all
  returns: bool

- name: isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor
  doc: Whether `abs(self - other) <= atol + rtol * abs(other)`.
  pointwise: >-
    (self == other) | (isnan(self) & isnan(other) & equal_nan)
    | (isfinite(self - other) & (abs(self - other) <= abs(atol + rtol * abs(other))))
  dtypes: [float, complex]
  returns: bool

- name: allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> object
  doc: Whether `isclose` holds everywhere.
  composite: isclose(self, other, rtol, atol, equal_nan).all().item()

- name: equal(Tensor self, Tensor other) -> object
  doc: Whether the shapes and all values are equal.
  composite: self.shape == other.shape and eq(self, other).all().item()

- name: logical_not(Tensor self) -> Tensor
  doc: Whether each value is zero.
  pointwise: self == 0
  dtypes: all
  returns: bool
  inplace: true

- name: logical_and(Tensor self, Tensor other) -> Tensor
  doc: Whether both values are nonzero.
  pointwise: self & other
  dtypes: all
  returns: bool
  inplace: true

- name: logical_or(Tensor self, Tensor other) -> Tensor
  doc: Whether either value is nonzero.
  pointwise: self | other
  dtypes: all
  returns: bool
  inplace: true

- name: logical_xor(Tensor self, Tensor other) -> Tensor
  doc: Whether exactly one value is nonzero.
  pointwise: self ^ other
  dtypes: all
  returns: bool
  inplace: true

- name: bitwise_not(Tensor self) -> Tensor
  doc: Flips every bit.
  composite: logical_not(self) if self.dtype is bool else bitwise_xor(self, -1)
  inplace: true
  dtypes: [bool, int]

- name: bitwise_and(Operand self, Operand other) -> Tensor
  doc: "`self & other`."
  pointwise: bit_and(self, other)
  differentiable: false
  dtypes: [bool, int]
  wraps: true

- name: bitwise_or(Operand self, Operand other) -> Tensor
  doc: "`self | other`."
  pointwise: bit_or(self, other)
  differentiable: false
  dtypes: [bool, int]
  wraps: true

- name: bitwise_xor(Operand self, Operand other) -> Tensor
  doc: "`self ^ other`."
  pointwise: bit_xor(self, other)
  differentiable: false
  dtypes: [bool, int]
  wraps: true

- name: bitwise_left_shift(Operand self, Operand other) -> Tensor
  doc: "`self << other`."
  pointwise: shift_left(self, other)
  differentiable: false
  dtypes: [int]

- name: bitwise_right_shift(Operand self, Operand other) -> Tensor
  doc: "`self >> other`."
  pointwise: shift_right(self, other)
  differentiable: false
  dtypes: [int]

# == complex numbers ==

- name: conj(Tensor self) -> Tensor
  doc: Complex conjugate, as a view. A real tensor is returned as it is.
  composite: conjugates.conjugate

- name: conj_physical(Tensor self) -> Tensor
  doc: Complex conjugate, as a new tensor. A real tensor is returned as it is.
  composite: _conj(self) if self.is_complex() else self
  inplace: true

- name: _conj(Tensor self) -> Tensor
  pointwise: conj(self)
  self: conj(grad)
  dtypes: [float, complex]

- name: _real_part(Tensor self) -> Tensor
  pointwise: real(self)
  self: grad
  dtypes: [float, complex]
  returns: real

- name: _imag_part(Tensor self) -> Tensor
  pointwise: imag(self)
  self: 1j * grad if is_complex else 0
  dtypes: [float, complex]
  returns: real

- name: real(Tensor self) -> Tensor
  doc: A view of the real part.
  composite: shapes.real
  exports: [function]

- name: imag(Tensor self) -> Tensor
  doc: A view of the imaginary part of a complex tensor.
  composite: shapes.imag
  dtypes: [complex]
  exports: [function]

- name: view_as_real(Tensor self) -> Tensor
  doc: A view of complex numbers as pairs in a new last dim.
  kernel: views.view_as_real
  self: view_as_complex(copies.packed_pairs(grad))
  result: linear
  view: true
  dtypes: [complex]
  exports: [function]

- name: view_as_complex(Tensor self) -> Tensor
  doc: A view of the pairs in the last dim as complex numbers.
  kernel: views.view_as_complex
  autocast: {cpu: float32}
  self: view_as_real(grad)
  result: view_as_complex(copies.packed_pairs(self_t))
  view: true
  dtypes: [float]
  exports: [function]
  samples: {calls: ["dense(3, 2)"]}

- name: complex(Tensor real, Tensor imag) -> Tensor
  doc: Complex numbers from their two parts.
  composite: _complex(*elementwise.parts(real, imag, "complex"))
  dtypes: [float]
  exports: []

- name: _complex(Tensor self, Tensor other) -> Tensor
  kernel: view_as_complex(stack((self, other), -1))
  self: _real_part(grad)
  other: _imag_part(grad)
  result: linear
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(3, 2), x(3, 2)"]}

- name: polar(Tensor abs, Tensor angle) -> Tensor
  doc: Complex numbers from their magnitudes and angles.
  composite: elementwise.polar
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [function]

- name: angle(Tensor self) -> Tensor
  doc: The angle in the complex plane. Its gradient at zero is zero.
  pointwise: angle(self)
  self: _ratio_or_zero(1j * grad, conj(self)) if is_complex else 0
  dtypes: [float, complex]
  returns: real
  inplace: false
  samples: {domain: nonzero}

- name: isreal(Tensor self) -> Tensor
  doc: Whether each imaginary part is zero.
  composite: _imag_part(self) == 0

- name: resolve_conj(Tensor self) -> Tensor
  doc: A copy of a view that `conj` made, and any other tensor as it is.
  composite: conjugates.resolved
  aliases: [resolve_neg]

# == views ==

- name: alias(Tensor self) -> Tensor
  doc: A view of the whole tensor.
  kernel: views.alias
  self: grad
  result: linear
  view: true
  dtypes: all
  exports: []

- name: select(Tensor self, int dim, int index) -> Tensor
  doc: A view of one position of `dim`, without that dim.
  kernel: views.select
  self: _select_backward(grad, self.shape, dim, index)
  result: linear
  view: true
  picks: true
  dtypes: all
  samples: {calls: ["x(3, 4), 1, -1", "x(3), 0, 1", "x(2, 0), 0, 1"]}

- name: slice(Tensor self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor
  doc: A view of `start:end:step` along `dim`.
  kernel: views.slice
  self: _slice_backward(grad, self.shape, dim, start, end, step)
  result: linear
  view: true
  picks: true
  dtypes: all
  exports: []
  samples: {calls: ["x(3, 5), 1, 1, None, 2", "x(5), 0, None, None, -2", "x(3), 0, 2, 1"]}

- name: narrow(Tensor self, int dim, int start, int length) -> Tensor
  doc: A view of `length` positions of `dim`, from `start`.
  composite: views.narrow
  samples: {calls: ["x(3, 5), 1, -3, 2"]}

- name: view(Tensor self, int[] size) -> Tensor
  doc: A view in another shape, if the strides allow one. One length may be -1. With a dtype, a view
    of the same bytes, which has no gradient.
  kernel: views.view
  self: reshape(grad, self.shape)
  result: reshape(self_t, size)
  view: true
  dtypes: all
  exports: [method]
  samples: {calls: ["dense(3, 4), (2, -1)", "x(4, 3), (2, 2, 3)", "x(), (1, 1)", "x(0, 2), (0,)"]}

- name: view.dtype(Tensor self, dtype dtype) -> Tensor
  composite: rearranging.reinterpret
  exports: [method]
  samples: {calls: ["fixed(index(9, 2, 2).contiguous()), int16"]}

- name: reshape(Tensor self, int[] shape) -> Tensor
  doc: The same elements in another shape, as a view if the strides allow one.
  composite: views.reshape
  samples: {calls: ["x(3, 4), (2, -1)", "x(), (1,)"]}

- name: flatten(Tensor self, int start_dim=0, int end_dim=-1) -> Tensor
  doc: Merges a run of dims into one.
  composite: views.flatten
  samples: {calls: ["x(2, 3, 2), 1", "x()"]}

- name: view_as(Tensor self, Tensor other) -> Tensor
  doc: "`view` in the shape of `other`."
  composite: view(self, other.shape)
  exports: [method]
  samples: {calls: ["dense(3, 4), mask(2, 6)"]}

- name: reshape_as(Tensor self, Tensor other) -> Tensor
  doc: "`reshape` to the shape of `other`."
  composite: reshape(self, other.shape)
  exports: [method]
  samples: {calls: ["x(3, 4), mask(2, 6)"]}

- name: expand(Tensor self, int[] size) -> Tensor
  doc: A view that repeats dims of length 1, and adds leading ones. -1 keeps a length.
  kernel: views.expand
  self: grad
  result: linear
  view: true
  dtypes: all
  exports: [method]
  samples: {calls: ["x(3, 1), (2, -1, 4)", "x(), (3,)", "x(1), (0,)"]}

- name: expand_as(Tensor self, Tensor other) -> Tensor
  doc: "`expand` to the shape of `other`."
  composite: expand(self, other.shape)
  exports: [method]
  samples: {calls: ["x(3, 1), mask(3, 4)"]}

- name: broadcast_to(Tensor self, int[] size) -> Tensor
  doc: Another name for `expand`.
  composite: expand(self, size)
  samples: {calls: ["x(3, 1), (3, 4)"]}

- name: unsqueeze(Tensor self, int dim) -> Tensor
  doc: A view with a new dim of length 1.
  kernel: views.unsqueeze
  self: squeeze(grad, dim)
  result: linear
  view: true
  inplace: true
  dtypes: all
  samples: {calls: ["x(3, 4), 1", "x(), -1"]}

- name: squeeze(Tensor self) -> Tensor
  doc: A view without the dims of length 1, or without those among `dim`.
  kernel: views.squeeze
  self: reshape(grad, self.shape)
  result: linear
  view: true
  inplace: true
  dtypes: all
  samples: {calls: ["x(1, 3, 1)", "x()"]}

- name: squeeze.dims(Tensor self, int[] dim) -> Tensor
  kernel: views.squeeze
  self: reshape(grad, self.shape)
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(1, 3, 1), -1", "x(1, 3, 1), (0, 1)", "x(), 0"]}

- name: t(Tensor self) -> Tensor
  doc: The transpose of a matrix, as a view.
  kernel: views.t
  self: t(grad)
  result: linear
  view: true
  inplace: true
  dtypes: all

- name: transpose(Tensor self, int dim0, int dim1) -> Tensor
  doc: A view with two dims swapped.
  kernel: views.transpose
  self: transpose(grad, dim0, dim1)
  result: linear
  view: true
  inplace: true
  dtypes: all
  aliases: [swapaxes, swapdims]
  samples: {calls: ["x(2, 3, 4), 0, -1", "x(), 0, 0"]}

- name: permute(Tensor self, int[] dims) -> Tensor
  doc: A view with the dims in the given order.
  kernel: views.permute
  self: permute(grad, views.inverse_order(dims))
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(2, 3, 4), (1, -1, 0)", "x(), ()"]}

- name: movedim(Tensor self, int[] source, int[] destination) -> Tensor
  doc: A view with some dims moved, and the others in their order.
  composite: shapes.movedim
  aliases: [moveaxis]
  samples: {calls: ["x(2, 3, 4), 0, -1", "x(2, 3, 4), (2, 0), (0, 1)"]}

- name: diagonal(Tensor self, int offset=0, int dim1=0, int dim2=1) -> Tensor
  doc: A view of a diagonal of two dims, as the last dim.
  kernel: views.diagonal
  self: views.diagonal_backward(grad, self.shape, offset, dim1, dim2)
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(3, 4)", "x(3, 2, 4), -1, 2, 0", "x(2, 2), 5"]}

- name: unfold(Tensor self, int dimension, int size, int step) -> Tensor
  doc: A view of the windows of `size` along a dim, `step` apart. They fill a new last dim.
  kernel: views.unfold
  self: strided.unfold_backward(grad, self.shape, dimension, size, step)
  result: linear
  view: true
  dtypes: all
  exports: [method]
  samples: {calls: ["x(6, 2), 0, 2, 1", "x(2, 6), -1, 4, 2", "x(), 0, 1, 1"]}

- name: unbind(Tensor self, int dim=0) -> Tensor[]
  doc: A view for each position of `dim`.
  kernel: views.unbind
  self: stack(grads, dim)
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(2, 3), 1", "x(2)"]}

- name: split(Tensor self, int split_size, int dim=0) -> Tensor[]
  doc: Views of consecutive parts of `dim`, of one size or of those given.
  kernel: views.split
  self: cat(grads, dim)
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(2, 5), 2, 1"]}

- name: split.sizes(Tensor self, int[] split_size, int dim=0) -> Tensor[]
  composite: split_with_sizes(self, split_size, dim)
  samples: {calls: ["x(5), (1, 4)"]}

- name: split_with_sizes(Tensor self, int[] split_sizes, int dim=0) -> Tensor[]
  doc: Views of consecutive parts of `dim`.
  kernel: views.split_with_sizes
  self: cat(grads, dim)
  result: linear
  view: true
  dtypes: all
  samples: {calls: ["x(2, 5), (1, 0, 4), -1"]}

- name: chunk(Tensor self, int chunks, int dim=0) -> Tensor[]
  doc: At most `chunks` views of equal size, apart from the last.
  composite: views.chunk
  samples: {calls: ["x(5, 2), 3"]}

- name: as_strided(Tensor self, int[] size, int[] stride, int? storage_offset=None) -> Tensor
  doc: A view of the tensor's memory with any shape and strides that stay inside it.
  kernel: views.as_strided
  self: strided.view_backward(grad, geometry(result), geometry(self))
  view: true
  inplace: true
  dtypes: all
  samples: {calls: ["dense(8), (2, 3), (3, 1)", "dense(2, 3), (3, 3), (1, 1)"]}

# What a view becomes once its base has been written.
- name: _strided_view(Tensor self, object place) -> Tensor
  kernel: views.strided_view
  self: strided.view_backward(grad, geometry(result), geometry(self))
  view: true
  dtypes: all
  node: AsStridedBackward1
  samples: {calls: ["dense(8), place((2, 2), (1, 2), 1)"]}

- name: _relayout(Tensor self, object source, object target) -> Tensor
  kernel: strided.relayout
  self: _relayout(grad, target, source)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(2, 3), place((2, 3), (1, 1), 1), place((3, 2), (2, 1), 0)"]}

# == transforms ==
# These share memory with their input, but have a history and tangents of their own.
# Every test of `vmap` runs `_batch` and `_unbatch`, which need a level and so have no samples.

- name: _same_memory(Tensor self) -> Tensor
  kernel: views.alias
  self: grad
  result: self_t
  batch: composed
  dtypes: all

- name: _batch(Tensor self, object level, int dim) -> Tensor
  kernel: vmap_levels.batch
  self: _unbatch(grad, level, dim)
  result: linear
  batch: composed
  dtypes: all
  samples: &through_vmap {calls: []}

- name: _unbatch(Tensor self, object level, int dim) -> Tensor
  kernel: vmap_levels.unbatch
  self: _batch(grad, level, dim)
  result: linear
  batch: composed
  dtypes: all
  samples: *through_vmap

- name: _widen(Tensor self, object levels) -> Tensor
  kernel: vmap_levels.widen
  self: grad
  result: self_t
  batch: composed
  dtypes: all
  samples: {calls: ["x(3), ()"]}

- name: _batched_like(Tensor self, object others) -> Tensor
  composite: vmap_levels.batched_like
  samples: {calls: ["x(3), [mask(2)]"]}

# == copies ==

- name: clone(Tensor self, *, object memory_format=None) -> Tensor
  doc: A copy, which keeps the order of the dims in memory unless a format is given.
  kernel: copies.clone
  self: grad
  result: linear
  dtypes: all
  batch: basic_batching.clone

- name: contiguous(Tensor self, *, object memory_format=None) -> Tensor
  doc: The tensor itself if it is laid out in the format, and otherwise such a copy.
  composite: copies.contiguous
  exports: [method]

- name: _reshaped_copy(Tensor self, int[] shape) -> Tensor
  kernel: copies.reshaped_copy
  self: reshape(grad, self.shape)
  result: linear
  batch: composed
  dtypes: all
  node: UnsafeViewBackward0
  samples: {calls: ["x(3, 4), (2, 6)"]}

- name: _to_copy(Tensor self, dtype? dtype=None, device? device=None) -> Tensor
  kernel: copies.to_copy
  self: copies.moved_back(grad, self.device)
  result: linear
  dtypes: all
  batch: broadcast

# `_to_copy` that does not wait. It needs a GPU, so its tests are in tests/cuda.
- name: _upload(Tensor self, device device) -> Tensor
  kernel: copies.upload
  self: copies.moved_back(grad, self.device)
  result: _to_copy(self_t, None, device)
  node: ToCopyBackward2
  dtypes: all
  batch: _to_copy(self, None, device)
  samples: {calls: []}

# A cast of `self` whose values are at hand. Its tests are those of `autocast`.
- name: _known_cast(Tensor self, Tensor values) -> Tensor
  kernel: values.detach()
  self: grad
  values: non_differentiable
  node: ToCopyBackward1
  batch: never
  dtypes: [float]
  samples: {calls: []}

- name: copy_(Tensor self, Tensor src, bool non_blocking=False) -> Tensor
  doc: Writes `src` into the tensor, broadcast, converted and moved as needed.
  kernel: copies.copy
  self: zeros_like(grad)
  src: copies.moved_back(grad, src.device)
  result: linear
  dtypes: all
  mixes_devices: true
  node: CopyBackwards
  batch: broadcast
  exports: [method]
  samples: {calls: ["x(3, 4), x(4)", "x(), x()"]}

- name: fill_(Tensor self, Scalar value) -> Tensor
  doc: Writes one value everywhere.
  kernel: copies.fill
  self: zeros_like(grad)
  result: zeros_like(self_t)
  dtypes: all
  node: FillBackward2
  batch: broadcast
  samples: {calls: ["x(3, 4), 2.0"]}

- name: fill_.tensor(Tensor self, Tensor value) -> Tensor
  kernel: copies.fill_from
  self: zeros_like(grad)
  value: grad
  result: linear
  batch: composed
  dtypes: all
  mixes_devices: true
  node: FillBackward3
  samples: {calls: ["x(3, 4), x()"]}

- name: zero_(Tensor self) -> Tensor
  doc: Writes zero everywhere.
  kernel: copies.fill(self, False)
  self: zeros_like(grad)
  result: linear
  dtypes: all
  batch: broadcast

- name: cat(TensorList tensors, int dim=0) -> Tensor
  doc: Joins tensors along a dim that they have.
  kernel: copies.cat
  tensors: copies.cat_backward(grad, shapes(tensors), dim)
  result: linear
  batch: along_dims
  dtypes: all
  aliases: [concat, concatenate]
  samples: {calls: ["[x(2, 3), x(2, 1), x(2, 0)], -1", "[x(2, 2), x(0)]"]}

- name: stack(TensorList tensors, int dim=0) -> Tensor
  doc: Joins tensors of one shape along a new dim.
  kernel: copies.stack
  tensors: unbind(grad, dim)
  result: linear
  batch: cat(copies.unsqueezed(tensors, dim), dim)
  dtypes: all
  samples: {calls: ["[x(2, 3), x(2, 3)], -1", "[x(), x(), x()]"]}

- name: flip(Tensor self, int[] dims) -> Tensor
  doc: A copy with the given dims reversed.
  kernel: shapes.flip
  self: flip(grad, dims)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(2, 3), (0, -1)", "x(), 0"]}

- name: repeat(Tensor self, int[] repeats) -> Tensor
  doc: Copies of the tensor side by side, as many along each dim as is given.
  kernel: shapes.repeat
  self: shapes.repeat_backward(grad, self.shape, repeats)
  result: linear
  batch: composed
  dtypes: all
  exports: [method]
  samples: {calls: ["x(2, 3), (2, 1, 2)", "x(), ()", "x(2), (0,)"]}

# As operators, these are one linear step to higher orders and to forward mode, not a write to a view.
- name: _select_backward(Tensor self, int[] shape, int dim, int index) -> Tensor
  kernel: views.select_backward
  self: select(grad, dim, index)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(3), (3, 4), 1, -1", "x(), (3,), 0, 1"]}

- name: _slice_backward(Tensor self, int[] shape, int dim, int? start, int? end, int step) -> Tensor
  kernel: views.slice_backward
  self: slice(grad, dim, start, end, step)
  result: linear
  batch: composed
  dtypes: all
  samples: {calls: ["x(3, 2), (3, 5), 1, 1, None, 2", "x(3), (5,), 0, None, None, -2"]}

# == reductions ==

- name: sum(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Sum of all elements, or along `dim`. Integers are summed as int64.
  kernel: reductions.sum_all
  autocast: {cuda: float32}
  self: expand(grad, self.shape)
  result: linear
  batch: sum(self, None, dtype=dtype)
  dtypes: all

- name: sum.dim(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.sum
  autocast: {cuda: float32}
  self: reductions.spread(grad, self.shape, dim, keepdim)
  result: linear
  dtypes: all
  batch: along_dims
  samples: &along_dims
    calls: ["x(2, 3, 4), 1", "x(2, 3, 2), (0, -1), keepdim=True", "x(), 0", "x(0, 2), 1"]

- name: sum_to_size(Tensor self, int[] size) -> Tensor
  doc: Sums over the dims that broadcasting from `size` would fill.
  composite: shapes.sum_to_size
  exports: [method]
  samples: {calls: ["x(2, 3, 4), (3, 1)"]}

- name: mean(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Mean of all elements, or along `dim`.
  kernel: reductions.mean_all
  self: expand(grad / reductions.count(self.shape, None), self.shape)
  result: linear
  batch: mean(self, None, dtype=dtype)
  dtypes: all
  samples: &whole {calls: ["x(3, 4)", "x()"]}

- name: mean.dim(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.mean
  self: reductions.spread(grad / reductions.count(self.shape, dim), self.shape, dim, keepdim)
  result: linear
  dtypes: all
  batch: along_dims
  samples: *along_dims

- name: prod(Tensor self, *, dtype? dtype=None) -> Tensor
  doc: Product of all elements, or along `dim`. Its derivatives are exact with zeros.
  kernel: reductions.prod(self, None, False, dtype)
  autocast: float32
  self: extremes_and_products.prod_backward(grad, self, None, False)
  batch: prod(reshape(self, -1), 0, dtype=dtype)
  dtypes: all
  samples: {calls: ["x(2, 3)", "x()", "x(0)", "x(5) * mask(5)"]}

- name: prod.dim(Tensor self, int dim, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  kernel: reductions.prod
  autocast: float32
  self: extremes_and_products.prod_backward(grad, self, dim, keepdim)
  dtypes: all
  batch: along_dims
  samples: &along_dim {calls: ["x(3, 5), 1", "x(2, 3, 2), -2, True", "x(), 0", "x(0, 2), 1"]}

- name: _products_of_others(Tensor self, Tensor? weight, int dim) -> Tensor
  primitive: products_of_others
  allocate: self.new_empty(self.shape)
  composite: extremes_and_products.products_by_tree
  dtypes: [float, complex]
  samples: {calls: ["x(3, 5), x(3, 1), 1", "x(3, 2), None, 0"]}

- name: amax(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Largest value along dims. Ties share the gradient.
  kernel: reductions.amax
  self: extremes_and_products.extreme_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  samples: *along_dims

- name: amin(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Smallest value along dims. Ties share the gradient.
  kernel: reductions.amin
  self: extremes_and_products.extreme_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  samples: *along_dims

- name: max(Tensor self) -> Tensor
  doc: Largest element, where ties share the gradient. Along `dim`, the first largest and its
    index. With a second tensor, `maximum`.
  kernel: reductions.amax
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: amax(self)
  node: MaxBackward1
  samples: *whole

- name: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: reductions.max_along
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  node: MaxBackward0
  batch: along_dims
  samples: *along_dim

- name: max.other(Tensor self, Tensor other) -> Tensor
  composite: maximum(self, other)
  dtypes: [bool, int, float]

- name: min(Tensor self) -> Tensor
  doc: Smallest element, where ties share the gradient. Along `dim`, the first smallest and its
    index. With a second tensor, `minimum`.
  kernel: reductions.amin
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: amin(self)
  node: MinBackward1
  samples: *whole

- name: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: reductions.min_along
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  node: MinBackward0
  batch: along_dims
  samples: *along_dim

- name: min.other(Tensor self, Tensor other) -> Tensor
  composite: minimum(self, other)
  dtypes: [bool, int, float]

- name: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: Index of the first largest value along `dim`, or in the flattened tensor.
  kernel: extremes_and_products.position_of_extreme(self, dim, keepdim, True)
  differentiable: false
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: Index of the first smallest value along `dim`, or in the flattened tensor.
  kernel: extremes_and_products.position_of_extreme(self, dim, keepdim, False)
  differentiable: false
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: all(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether every value is nonzero.
  kernel: extremes_and_products.truth(self, dim, keepdim, True)
  differentiable: false
  batch: composed
  dtypes: all
  samples: *along_dims

- name: any(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether some value is nonzero.
  kernel: extremes_and_products.truth(self, dim, keepdim, False)
  differentiable: false
  batch: composed
  dtypes: all
  samples: *along_dims

- name: var(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor
  doc: Variance. The sum of squares is divided by the count less `correction`, which is 1 unless
    `unbiased` is false.
  composite: >-
    _var(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim)
  samples: &spread {calls: ["x(3, 4)", "x(3, 4), 1, False, True", "x(2, 3, 2), (0, 2), correction=2"]}

- name: var.all(Tensor self, bool unbiased) -> Tensor
  composite: var(self, None, unbiased)
  samples: {calls: ["x(3, 4), False"]}

- name: _var(Tensor self, int[] dim, float correction, bool keepdim) -> Tensor
  primitive: var
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: variance.spread_of(self, dim, correction, keepdim, False)
  self: _variance_backward(grad, self, dim, correction, keepdim, False)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False"]}

- name: std(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor
  doc: Square root of `var`. Its gradient is zero where all values are equal.
  composite: >-
    _std(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim)
  samples: *spread

- name: std.all(Tensor self, bool unbiased) -> Tensor
  composite: std(self, None, unbiased)
  samples: {calls: ["x(3, 4), False"]}

- name: _std(Tensor self, int[] dim, float correction, bool keepdim) -> Tensor
  primitive: std
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: variance.spread_of(self, dim, correction, keepdim, True)
  self: _variance_backward(grad, self, dim, correction, keepdim, True)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False"]}

- name: _variance_backward(Tensor incoming, Tensor self, int[] dim, float correction, bool keepdim, bool root) -> Tensor
  primitive: variance_backward
  allocate: self.new_empty(self.shape)
  composite: variance.variance_backward
  dtypes: [float]
  samples: {calls: ["x(3), x(3, 4), 1, 1, False, False", "x(1, 2), x(4, 2), 0, 0, True, True"]}

- name: logsumexp(Tensor self, int[] dim, bool keepdim=False) -> Tensor
  doc: "`log(sum(exp(self)))` without overflow. Terms of -inf get no gradient."
  primitive: logsumexp
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: log_sums.logsumexp
  autocast: {cuda: float32}
  self: _logsumexp_backward(grad, self, result, dim, keepdim)
  batch: along_dims
  dtypes: all
  exports: [function, method, special]
  samples: *along_dims

# An entry that needs the true result of another has no samples. That one's gradient checks it.
- name: _logsumexp_backward(Tensor incoming, Tensor self, Tensor output, int[] dim, bool keepdim) -> Tensor
  primitive: logsumexp_backward
  allocate: self.new_empty(self.shape)
  composite: log_sums.logsumexp_backward
  samples: {calls: []}

- name: norm(Tensor self, object p="fro", int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The vector norm of order `p` over dims, whose gradient at zero is zero, or with `"nuc"` the
    nuclear norm.
  composite: >-
    linalg_norm(self, p, dim, keepdim, dtype=dtype) if p == "nuc"
    else norms.norm(self, p, dim, keepdim, dtype)
  autocast: {cuda: float32}
  samples: {calls: ["x(3, 4)", "x(3, 4), 1, 0, True"]}

- name: _vector_norm(Tensor self, float ord, int[] dim, bool keepdim) -> Tensor
  primitive: vector_norm
  allocate: reductions.unset_result(self, dim, keepdim)
  kernel: norms.vector_norm
  self: _vector_norm_backward(grad, self, result, ord, dim, keepdim)
  batch: along_dims
  dtypes: [float, complex]
  node: LinalgVectorNormBackward0
  samples:
    domain: nonzero
    calls:
      - x(3, 4), 2, 1, False
      - x(3, 4), 1, (), True
      - x(3, 4), 2.5, 0, False
      - x(3), -1, 0, False
      - x(3, 4), inf, 1, False
      - x(3), 0, 0, False

- name: _vector_norm_backward(Tensor incoming, Tensor self, Tensor output, float ord, int[] dim, bool keepdim) -> Tensor
  primitive: vector_norm_backward
  allocate: self.new_empty(self.shape)
  composite: norms.vector_norm_backward
  samples: {calls: []}

- name: cumsum(Tensor self, int dim, *, dtype? dtype=None) -> Tensor
  doc: Running sum along `dim`.
  kernel: _running_sums(scans.accumulated_as(self, dtype), dim, False)
  autocast: {cuda: float32}
  self: _running_sums(grad, dim, True)
  result: linear
  batch: along_dims
  inplace: true
  dtypes: all
  samples: &scan {calls: ["x(3, 4), 1", "x(2, 3, 2), -3", "x(), 0", "x(0, 2), 0"]}

- name: _running_sums(Tensor self, int dim, bool backwards) -> Tensor
  primitive: running_sums
  allocate: self.new_empty(self.shape)
  kernel: scans.running(self, dim, "cumsum", backwards)
  self: _running_sums(grad, dim, not backwards)
  result: linear
  batch: along_dims
  dtypes: all
  samples: {calls: ["x(3, 4), 1, False", "x(3, 2), 0, True"]}

- name: softmax(Tensor self, int dim, dtype? dtype=None) -> Tensor
  doc: "`exp(self)`, scaled to sum to 1 along `dim`."
  composite: _softmax(self if dtype is None else self.to(dtype), dim)
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [function, method, special]
  samples: *scan

- name: _softmax(Tensor self, int dim) -> Tensor
  kernel: reductions.softmax(self, dim, False)
  self: _softmax_backward(grad, result, dim)
  result: _softmax_backward(self_t, result, dim)
  dtypes: [float]
  batch: along_dims
  samples: *scan

- name: _softmax_backward(Tensor incoming, Tensor output, int dim) -> Tensor
  kernel: reductions.softmax_backward(incoming, output, dim, False)
  incoming: _softmax_backward(grad, output, dim)
  output: >-
    grad * (incoming - sum(incoming * output, dim, True)) - incoming * sum(grad * output, dim, True)
  dtypes: [float]
  batch: along_dims
  samples: &softmax_gradient {calls: ["x(3, 4), x(3, 4), 0", "x(), x(), 0"]}

- name: log_softmax(Tensor self, int dim, dtype? dtype=None) -> Tensor
  doc: Logarithm of `softmax`, without overflow.
  composite: _wide_log_softmax(self if dtype is None else self.to(dtype), dim)
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [function, method, special]
  samples: *scan

# The gradient exponentiates the result, of which float16 keeps too few places.
- name: _wide_log_softmax(Tensor self, int dim) -> Tensor
  composite: _log_softmax(self, dim)
  widens: true
  dtypes: [float]
  samples: *scan

- name: _log_softmax(Tensor self, int dim) -> Tensor
  kernel: reductions.softmax(self, dim, True)
  self: _log_softmax_backward(grad, result, dim)
  result: self_t - sum(self_t * exp(result), dim, True)
  dtypes: [float]
  batch: along_dims
  samples: *scan

- name: _log_softmax_backward(Tensor incoming, Tensor output, int dim) -> Tensor
  kernel: reductions.softmax_backward(incoming, output, dim, True)
  incoming: grad - sum(grad * exp(output), dim, True)
  output: -grad * exp(output) * sum(incoming, dim, True)
  dtypes: [float]
  batch: along_dims
  samples: *softmax_gradient

# == products ==

- name: matmul(Tensor self, Tensor other) -> Tensor
  doc: Matrix product, with broadcast batches. A vector counts as a row or a column.
  composite: products.matmul
  autocast: lower
  exports: [function, method, linalg]
  samples:
    calls:
      - x(3), x(3, 2)
      - x(3), x(2, 3, 2)
      - x(2, 2, 3), x(3)
      - x(2, 2, 3), x(3, 2)
      - x(2, 3), x(2, 3, 2)
      - x(2, 1, 2, 3), x(2, 3, 1)

- name: dot(Tensor self, Tensor tensor) -> Tensor
  doc: Sum of the products of two vectors.
  kernel: products.dot
  autocast: {cuda: widest}
  self: grad * conj(tensor)
  tensor: grad * conj(self)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.dot
  samples: {calls: ["x(4), x(4)", "x(0), x(0)"]}

- name: mv(Tensor self, Tensor vec) -> Tensor
  doc: Product of a matrix and a vector.
  kernel: products.mv
  autocast: {cuda: lower}
  self: unsqueeze(grad, 1) * conj(vec)
  vec: mv(conj(t(self)), grad)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.mv
  samples: {calls: ["x(3, 4), x(4)", "x(2, 0), x(0)"]}

- name: mm(Tensor self, Tensor mat2) -> Tensor
  doc: Product of two matrices.
  kernel: products.mm
  autocast: lower
  self: products.mm_like(grad, conj(t(mat2)), geometry(self))
  mat2: products.mm_like(conj(t(self)), grad, geometry(mat2))
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.mm
  samples: {calls: ["x(3, 4), x(4, 2)", "x(2, 0), x(0, 3)", "x(1, 2), x(2, 1)"]}

- name: bmm(Tensor self, Tensor mat2) -> Tensor
  doc: Products of two equally long stacks of matrices.
  kernel: products.bmm
  autocast: lower
  self: bmm(grad, conj(transpose(mat2, 1, 2)))
  mat2: bmm(conj(transpose(self, 1, 2)), grad)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.bmm
  samples: {calls: ["x(2, 3, 2), x(2, 2, 3)", "x(0, 2, 2), x(0, 2, 1)"]}

- name: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * mm(mat1, mat2)`."
  composite: products.addmm
  autocast: lower
  inplace: true
  samples: {calls: ["x(2), x(3, 4), x(4, 2)", "x(2, 2), x(2, 3), x(3, 2), beta=0, alpha=2"]}

- name: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * mv(mat, vec)`."
  composite: products.add_product(self, mv(mat, vec), beta, alpha)
  autocast: {cuda: lower}
  widens: true
  inplace: true
  samples: {calls: ["x(3), x(3, 4), x(4), beta=0.5"]}

- name: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2)`."
  composite: products.baddbmm
  autocast: lower
  inplace: true
  samples: {calls: ["x(2, 2, 2), x(2, 2, 3), x(2, 3, 2), alpha=0.5"]}

# For float16. Unlike `widens`, it leaves a GPU its fast products.
- name: _scaled_product(Tensor self, Tensor mat2, float alpha, Tensor? addend=None, float beta=1.0) -> Tensor
  kernel: products.scaled_product
  self: _scaled_product(grad, mat2.mT, alpha)
  mat2: _scaled_product(self.mT, grad, alpha)
  addend: precision.widened(grad) * beta
  batch: composed
  dtypes: [float]
  node: AddmmBackward0
  samples: {calls: ["x(3, 4), x(4, 2), 0.5, x(2), 2.0", "x(2, 2, 3), x(2, 3, 1), 1.0"]}

- name: outer(Tensor self, Tensor vec2) -> Tensor
  doc: The matrix of all products of two vectors.
  composite: products.outer
  aliases: [ger]
  samples: {calls: ["x(3), x(2)"]}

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
  autocast: {cuda: widest}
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
  autocast: {cuda: widest}
  converts_out: false
  samples: *scatter

- name: nonzero(Tensor self, *, bool as_tuple=False) -> object
  doc: The indices of the nonzero elements, one row for each, or one tensor for each dim.
  composite: >-
    unbind(_nonzero(self if self.ndim else unsqueeze(self, 0)), 1) if as_tuple else _nonzero(self)

- name: _nonzero(Tensor self) -> Tensor
  kernel: set_flags.places
  differentiable: false
  batch: never
  dtypes: all

# == combinations ==

- name: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 * tensor2`."
  pointwise: self + value * tensor1 * tensor2
  autocast: {cuda: widest}
  self: grad
  tensor1: grad * conj(value * tensor2)
  tensor2: grad * conj(value * tensor1)
  wraps: true
  dtypes: [int, float, complex]

- name: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 / tensor2`."
  pointwise: self + value * tensor1 / tensor2
  autocast: {cuda: widest}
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
  kernel: elementwise.nextafter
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
  autocast: {cuda: float32}
  self: grad * (sqrt(pi) / 2) * exp(result * result)
  exports: [function, method, special]
  samples: {domain: unit}

- name: erfcx(Tensor self) -> Tensor
  doc: "`exp(self ** 2) * erfc(self)`, without overflow."
  pointwise: erfcx(self)
  # The plain formula cancels far out, where a continued fraction takes over.
  self: >-
    grad * where(self > 30, -1 / sqrt(pi) / (self * self + 1.5 - 1.5 / (self * self + 3.5)),
    2 * self * erfcx(self) - 2 / sqrt(pi))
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
  kernel: _spherical_bessel_j0(self)
  self: grad * special_functions.spherical_j0_derivative(self)
  batch: composed
  dtypes: [bool, int, float]
  exports: [special]

- name: _spherical_bessel_j0(Tensor self) -> Tensor
  pointwise: where(isinf(self), 0, where(self == 0, 1, sin(self) / self))
  differentiable: false
  dtypes: [float]

- name: zeta(Operand self, Operand other) -> Tensor
  doc: The Hurwitz zeta function. Asking for the gradient of `self` is an error.
  kernel: _zeta(self, other)
  self: special_functions.unknown_derivative(grad, "zeta")
  other: grad * special_functions.zeta_slope(self, other)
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

# == scipy functions ==

# SciPy computes these on the host. Asking for the gradient of an order or a shape is an error.
- name: special_jv(Operand order, Operand self) -> Tensor
  doc: The Bessel function of the first kind, of any real order.
  composite: by_scipy.cylinder(order, self, "jv")
  dtypes: [float, complex]
  exports: [special]
  samples: &cylinder {domain: positive, calls: ["2.5, x(3)", "fixed(x(2, 1).real), x(3)"]}

- name: special_yv(Operand order, Operand self) -> Tensor
  doc: The Bessel function of the second kind, of any real order.
  composite: by_scipy.cylinder(order, self, "yv")
  dtypes: [float, complex]
  exports: [special]
  samples: *cylinder

- name: special_iv(Operand order, Operand self) -> Tensor
  doc: The modified Bessel function of the first kind, of any real order.
  composite: by_scipy.cylinder(order, self, "iv")
  dtypes: [float, complex]
  exports: [special]
  samples: *cylinder

- name: special_kv(Operand order, Operand self) -> Tensor
  doc: The modified Bessel function of the second kind, of any real order.
  composite: by_scipy.cylinder(order, self, "kv")
  dtypes: [float, complex]
  exports: [special]
  samples: *cylinder

- name: special_ive(Operand order, Operand self) -> Tensor
  doc: "`iv` times `exp(-abs(self.real))`, without overflow."
  composite: by_scipy.cylinder(order, self, "ive")
  dtypes: [float, complex]
  exports: [special]
  samples: *cylinder

- name: special_kve(Operand order, Operand self) -> Tensor
  doc: "`kv` times `exp(self)`, without underflow."
  composite: by_scipy.cylinder(order, self, "kve")
  dtypes: [float, complex]
  exports: [special]
  samples: *cylinder

- name: _cylinder(Tensor order, Tensor self, str kind) -> Tensor
  kernel: by_scipy.cylinder_values
  order: by_scipy.unknown_derivative(grad, "the order of a Bessel function")
  self: by_scipy.cylinder_backward(grad, order, self, kind)
  batch: leading
  dtypes: [float, complex]
  samples: {domain: positive, calls: ["fixed(x(3).real), x(3), 'ive'"]}

- name: special_betainc(Operand a, Operand b, Operand self) -> Tensor
  doc: The share of the beta function's integral at `a` and `b` that lies below `self`.
  composite: by_scipy.beta_share(a, b, self, False)
  dtypes: [float]
  exports: [special]
  samples: &betainc {domain: probability, calls: ["2.5, 1.5, x(3)", "fixed(x(2, 1)), 3, x(3)"]}

- name: special_betaincc(Operand a, Operand b, Operand self) -> Tensor
  doc: "`1 - betainc(a, b, self)`, accurate where it is small."
  composite: by_scipy.beta_share(a, b, self, True)
  dtypes: [float]
  exports: [special]
  samples: *betainc

- name: _incomplete_beta(Tensor a, Tensor b, Tensor self, bool upper) -> Tensor
  kernel: by_scipy.incomplete_beta
  a: by_scipy.unknown_derivative(grad, "the first argument of betainc")
  b: by_scipy.unknown_derivative(grad, "the second argument of betainc")
  self: (-grad if upper else grad) * by_scipy.beta_density(a, b, self)
  batch: leading
  dtypes: [float]
  samples: {domain: probability, calls: ["fixed(x(3)), fixed(x(3)), x(3), True"]}

- name: special_exp1(Tensor self) -> Tensor
  doc: The exponential integral E1.
  composite: _exponential_integral(by_scipy.operands(self)[0], False)
  dtypes: [float, complex]
  exports: [special]
  samples: {domain: positive}

- name: special_expi(Tensor self) -> Tensor
  doc: The exponential integral Ei.
  composite: _exponential_integral(by_scipy.operands(self)[0], True)
  dtypes: [float, complex]
  exports: [special]
  samples: {domain: positive}

- name: _exponential_integral(Tensor self, bool positive) -> Tensor
  kernel: by_scipy.exponential_integral
  self: grad * conj(by_scipy.exponential_ratio(self, positive))
  batch: leading
  dtypes: [float, complex]
  samples: {domain: positive, calls: ["x(3), True", "x(3), False"]}

- name: special_ellipk(Tensor self) -> Tensor
  doc: The complete elliptic integral of the first kind, of the parameter m.
  composite: _elliptic(by_scipy.operands(self)[0], False, 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: unit}

- name: special_ellipe(Tensor self) -> Tensor
  doc: The complete elliptic integral of the second kind, of the parameter m.
  composite: _elliptic(by_scipy.operands(self)[0], True, 0)
  dtypes: [float]
  exports: [special]
  samples: {domain: unit}

- name: _elliptic(Tensor self, bool second, int order) -> Tensor
  kernel: by_scipy.elliptic
  self: grad * _elliptic(self, second, order + 1)
  batch: leading
  dtypes: [float]
  samples: {domain: unit, calls: ["x(3), False, 1", "x(3), True, 2"]}

- name: special_wofz(Tensor self) -> Tensor
  doc: The Faddeeva function, `exp(-self ** 2) * erfc(-1j * self)`. The result is complex.
  composite: _faddeeva(by_scipy.as_complex(self))
  dtypes: [float, complex]
  exports: [special]

- name: _faddeeva(Tensor self) -> Tensor
  kernel: by_scipy.faddeeva
  self: grad * conj(by_scipy.faddeeva_derivative(self, result))
  batch: leading
  dtypes: [complex]

- name: special_lambertw(Tensor self, int k=0) -> Tensor
  doc: Branch `k` of the inverse of `w * exp(w)`. The result is complex.
  composite: _lambert(by_scipy.as_complex(self), k)
  dtypes: [float, complex]
  exports: [special]
  samples: {domain: positive, calls: ["x(3)", "x(2, 2), -1"]}

- name: _lambert(Tensor self, int branch) -> Tensor
  kernel: by_scipy.lambert
  self: grad * conj(exp(-result) / (1 + result))
  batch: leading
  dtypes: [complex]
  samples: {domain: positive, calls: ["x(3), 1"]}

# == activations ==

- name: leaky_relu(Tensor self, float negative_slope=0.01) -> Tensor
  doc: "`self` above zero, and `negative_slope * self` elsewhere."
  pointwise: where(self > 0, self, self * negative_slope)
  self: where(self > 0, grad, grad * negative_slope)
  exports: [functional]
  samples: {domain: nonzero}

- name: prelu(Tensor self, Tensor weight) -> Tensor
  doc: "`leaky_relu` with slopes that can be learnt: one, or one for each position of dim 1."
  composite: _prelu(self, activations.slopes_for(self, weight))
  autocast: lower
  dtypes: [float]
  exports: [function, method, functional]
  samples: {domain: nonzero, calls: ["x(2, 3, 2), x(3)", "x(3), x(1)", "x(), x()"]}

- name: _prelu(Tensor self, Tensor weight) -> Tensor
  pointwise: where(self > 0, self, self * weight)
  self: where(self > 0, grad, grad * weight)
  weight: where(self > 0, 0, grad * self)
  node: PreluKernelBackward0
  samples: {domain: nonzero}

- name: threshold(Tensor self, float threshold, float value) -> Tensor
  doc: "`self` above the threshold, and `value` elsewhere."
  pointwise: where(self <= threshold, value, self)
  self: where(self <= threshold, 0, grad)
  dtypes: [int, float]
  exports: [function, functional]
  samples: {domain: nonzero, calls: ["x(3, 4), 0.0, 2.0"]}

- name: hardtanh(Tensor self, float min_val=-1.0, float max_val=1.0) -> Tensor
  doc: "`clamp`, with a gradient of zero on the bounds."
  pointwise: clamp(self, min_val, max_val)
  self: where((self <= min_val) | (self >= max_val), 0, grad)
  dtypes: [int, float]
  exports: [functional]

- name: hardsigmoid(Tensor self) -> Tensor
  doc: A ramp from 0 at -3 to 1 at 3.
  pointwise: clamp(self + 3, 0, 6) / 6
  self: where((self > -3) & (self < 3), grad / 6, 0)
  exports: [functional]

- name: hardswish(Tensor self) -> Tensor
  doc: "`self * hardsigmoid(self)`."
  pointwise: self * hardsigmoid(self)
  self: where(self <= -3, 0, where(self < 3, grad * (self / 3 + 0.5), grad))
  exports: [functional]

- name: hardshrink(Tensor self, float lambd=0.5) -> Tensor
  doc: Zero within `lambd` of zero, and `self` elsewhere.
  pointwise: where(abs(self) <= lambd, 0, self)
  self: where(abs(self) <= lambd, 0, grad)
  inplace: false
  exports: [function, method, functional]

- name: softshrink(Tensor self, float lambd=0.5) -> Tensor
  doc: Moves values towards zero by `lambd`, and no further than zero.
  pointwise: self - clamp(self, -lambd, lambd)
  self: where(abs(self) <= lambd, 0, grad)
  inplace: false
  exports: [functional]

- name: tanhshrink(Tensor self) -> Tensor
  doc: "`self - tanh(self)`."
  composite: self - tanh(self)
  widens: true
  exports: [functional]

- name: softsign(Tensor self) -> Tensor
  doc: "`self / (1 + abs(self))`."
  composite: self / (abs(self) + 1)
  widens: true
  exports: [functional]
  samples: {domain: nonzero}

# The clamps keep an overflow in the branch that is not taken out of higher derivatives.
- name: elu(Tensor self, float alpha=1.0, float scale=1.0, float input_scale=1.0) -> Tensor
  doc: "`self` above zero and `alpha * expm1(input_scale * self)` elsewhere, times `scale`."
  pointwise: scale * where(self > 0, self, alpha * expm1(self * input_scale))
  self: >-
    grad * scale * where(self > 0, 1, alpha * input_scale * exp(clamp_max(self, 0) * input_scale))
  exports: [functional]
  samples: {domain: nonzero, calls: ["x(3, 4)", "x(3), 0.5, 2.0, 1.5"]}

- name: selu(Tensor self) -> Tensor
  doc: The `elu` that keeps a mean of 0 and a variance of 1.
  composite: elu(self, 1.6732632423543772, 1.0507009873554805)
  inplace: true
  dtypes: [float]
  exports: [function, functional]
  samples: {domain: nonzero}

- name: celu(Tensor self, float alpha=1.0) -> Tensor
  doc: "`self` above zero, and `alpha * expm1(self / alpha)` elsewhere."
  composite: elu(self, alpha, 1.0, activations.inverse_of_alpha(alpha))
  inplace: true
  dtypes: [float]
  exports: [function, functional]
  samples: {domain: nonzero, calls: ["x(3, 4), 0.7"]}

- name: gelu(Tensor self, *, str approximate="none") -> Tensor
  doc: "`self` times the normal distribution function, or with `\"tanh\"` an approximation of it."
  pointwise: >-
    self * sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)) if approximate == "tanh"
    else 0.5 * self * erfc(-sqrt(0.5) * self)
  self: >-
    grad * sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)) * (
    1 + (1 - sigmoid(sqrt(8 / pi) * self * (1 + 0.044715 * self * self)))
    * sqrt(8 / pi) * self * (1 + 3 * 0.044715 * self * self)) if approximate == "tanh"
    else grad * (0.5 * erfc(-sqrt(0.5) * self) + sqrt(0.5 / pi) * self * exp(-0.5 * self * self))
  inplace: false
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(3, 4), approximate='tanh'", "x()"]}

- name: silu(Tensor self) -> Tensor
  doc: "`self * sigmoid(self)`."
  pointwise: self * sigmoid(self)
  self: grad * sigmoid(self) * (1 + self * (1 - sigmoid(self)))
  exports: [functional]

- name: softplus(Tensor self, float beta=1.0, float threshold=20.0) -> Tensor
  doc: "`log1p(exp(beta * self)) / beta`, and `self` where `beta * self` is above the threshold."
  pointwise: where(self * beta > threshold, self, -logsigmoid(-self * beta) / beta)
  autocast: {cuda: float32}
  self: where(self * beta > threshold, grad, grad * sigmoid(self * beta))
  inplace: false
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(3, 4), 2.0, 0.3"]}

- name: logsigmoid(Tensor self) -> Tensor
  doc: "`log(sigmoid(self))`, without overflow."
  pointwise: minimum(self, 0) - log1p(exp(-abs(self)))
  self: grad * sigmoid(-self)
  inplace: false
  node: LogSigmoidBackward0
  exports: [functional]

- name: mish(Tensor self) -> Tensor
  doc: "`self * tanh(softplus(self))`."
  pointwise: self * tanh(softplus(self))
  self: grad * (tanh(softplus(self)) + self * sigmoid(self) * (1 - tanh(softplus(self)) ** 2))
  exports: [functional]

- name: glu(Tensor self, int dim=-1) -> Tensor
  doc: The first half of `dim` times the sigmoid of the second.
  composite: _gated(*activations.halves(self, dim))
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3, 4)", "x(2, 3), 0"]}

- name: _gated(Tensor self, Tensor gate) -> Tensor
  pointwise: self * sigmoid(gate)
  self: grad * sigmoid(gate)
  gate: grad * self * sigmoid(gate) * (1 - sigmoid(gate))
  node: GluBackward0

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
    calls: ["index(99, 2), [index(9, 3), x(3)], 'binomial', int64"]

- name: _rehashed_into(Tensor self, int first, int last) -> Tensor
  kernel: integers.rehashed_into
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["index(99, 2, 3) - 50, 0, 2 ** 62", "index(99, 5) * 2 ** 57, -(2 ** 62), 2 ** 62"]}

- name: _gamma_log_slope(Tensor concentration, Tensor logs) -> Tensor
  primitive: gamma_log_slope
  allocate: logs.new_empty(logs.shape)
  kernel: gamma_slopes.log_slope
  differentiable: false
  batch: leading
  dtypes: [float]
  widens: true
  samples: {calls: ["x(3, 4, domain='positive'), x(3, 4, domain='unit')", "x(5, domain='large'), x(5, domain='unit') + 2"]}
- name: _first_to_ring(Tensor rates, Tensor waits) -> Tensor
  primitive: first_to_ring
  allocate: categories.room_for_one
  raises: true
  kernel: categories.first_to_ring
  differentiable: false
  batch: composed
  dtypes: [float]
  random: true
  samples: {domain: positive, calls: ["x(3, 4), x(3, 4).to(float64)"]}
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

# == statistics ==

- name: nansum(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: "`sum`, with NaN counted as zero."
  composite: sum(where(isnan(self), False, self), dim, keepdim, dtype=dtype)
  samples: *along_dims

- name: nanmean(Tensor self, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: Mean of the values that are not NaN.
  composite: covariance.nanmean
  samples: *along_dims

- name: count_nonzero(Tensor self, int[]? dim=None) -> Tensor
  doc: How many values are not zero.
  composite: sum(self != 0, dim)
  samples: {calls: ["x(3, 4) * mask(3, 4)", "x(3, 4) * mask(3, 4), 1"]}

- name: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
  doc: "`amin` and `amax` together."
  composite: (amin(self, dim, keepdim), amax(self, dim, keepdim))
  dtypes: [bool, int, float]
  samples: {calls: ["x(3, 4)", "x(3, 4), dim=1, keepdim=True"]}

- name: var_mean(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor[]
  doc: "`var` and `mean` together."
  composite: >-
    tuple(_var_mean(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim))
  exports: [function]
  samples: *spread

- name: var_mean.all(Tensor self, bool unbiased) -> Tensor[]
  composite: var_mean(self, None, unbiased)
  exports: [function]
  samples: {calls: ["x(3, 4), False"]}

- name: _var_mean(Tensor self, int[] dim, float correction, bool keepdim) -> (Tensor var, Tensor mean)
  primitive: var_mean
  allocate: (reductions.unset_result(self, dim, keepdim), reductions.unset_result(self, dim, keepdim))
  kernel: variance.with_mean(self, dim, correction, keepdim, False)
  self: variance.with_mean_backward(given, self, dim, correction, keepdim, False)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False", "x(2, 3), (), 0, True"]}

- name: std_mean(Tensor self, int[]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None) -> Tensor[]
  doc: "`std` and `mean` together."
  composite: >-
    tuple(_std_mean(self, () if dim is None else dim, variance.correction_of(unbiased, correction), keepdim))
  exports: [function]
  samples: *spread

- name: std_mean.all(Tensor self, bool unbiased) -> Tensor[]
  composite: std_mean(self, None, unbiased)
  exports: [function]
  samples: {calls: ["x(3, 4), False"]}

- name: _std_mean(Tensor self, int[] dim, float correction, bool keepdim) -> (Tensor std, Tensor mean)
  primitive: std_mean
  allocate: (reductions.unset_result(self, dim, keepdim), reductions.unset_result(self, dim, keepdim))
  kernel: variance.with_mean(self, dim, correction, keepdim, True)
  self: variance.with_mean_backward(given, self, dim, correction, keepdim, True)
  batch: along_dims
  dtypes: [float, complex]
  samples: {calls: ["x(3, 4), 1, 1, False", "x(2, 3), (), 0, True"]}

- name: _scaled_difference(Tensor self, Tensor other, Tensor factor) -> Tensor
  pointwise: (self - other) * factor
  self: grad * conj(factor)
  other: -grad * conj(factor)
  factor: grad * conj(self - other)
  dtypes: [float, complex]
  inplace: false

- name: _squared_ratio(Tensor self, Tensor unit) -> Tensor
  pointwise: _squared_abs(self / unit)
  differentiable: false
  dtypes: [float, complex]
  returns: real
  inplace: false
  samples: {domain: nonzero}

- name: _leading_power(Tensor self, float limit) -> Tensor
  pointwise: where(isfinite(self) & (self > 0), exp2(clamp(floor(log2(self)), -limit, limit)), 1)
  differentiable: false
  inplace: false
  samples: {domain: positive, calls: ["x(3), 126.0"]}

- name: trace(Tensor self) -> Tensor
  doc: Sum of a matrix's diagonal.
  composite: triangles.trace
  autocast: {cpu: float32}
  samples: {calls: ["x(3, 4)"]}

- name: cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor
  doc: Covariances between rows. `fweights` counts each column, and `aweights` weighs it.
  composite: covariance.cov
  samples:
    calls:
      - x(2, 4)
      - x(4), correction=0, fweights=fixed(index(3, 4) + 1)

- name: _mean_products(Tensor self, Tensor other, float count) -> Tensor
  kernel: covariance.mean_products
  self: (grad / count) @ other
  other: (grad.mH / count) @ self
  batch: composed
  dtypes: [float, complex]
  widens: true
  samples: {calls: ["x(2, 4), x(2, 4), 3"]}

# Either unit alone could take the result out of range, but not if the other makes up for it.
- name: _in_two_units(Tensor self, Tensor first, Tensor second) -> Tensor
  pointwise: where((abs(first) > 1) == (abs(second) > 1), self * first * second, self * (first * second))
  differentiable: false
  dtypes: [float, complex]
  inplace: false

- name: corrcoef(Tensor self) -> Tensor
  doc: Pearson's correlations between rows.
  composite: covariance.corrcoef
  widens: true
  samples: {calls: ["x(2, 4)"]}

- name: dist(Tensor self, Tensor other, float p=2) -> Tensor
  doc: The norm of order `p` of the difference.
  composite: norm(self - other, p)
  autocast: {cuda: float32}
  widens: true
  samples: {calls: ["x(3, 2), x(2)", "x(3), x(3), 3"]}

- name: cdist(Tensor x1, Tensor x2, float p=2, str compute_mode="use_mm_for_euclid_dist_if_necessary") -> Tensor
  doc: Distances of order `p` between all rows of two matrices. The gradient at zero is zero.
  composite: cdist_pdist.cdist
  autocast: float32
  dtypes: [float]
  exports: [function]
  samples: {calls: ["x(2, 2, 3), x(2, 3)"]}

- name: _cdist(Tensor x1, Tensor x2, float p, bool by_product) -> Tensor
  primitive: cdist
  allocate: cdist_pdist.unset_square(x1, x2)
  kernel: cdist_pdist.distances
  x1, x2: cdist_pdist.cdist_backward(grad, x1, x2, result, p, by_product, *wanted)
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(2, 2, 3), x(2, 1, 3), 2, True", "x(2, 2), x(3, 2), 3, False"]}

- name: _checked_distances(Tensor squares, Tensor x1, Tensor x2, Tensor lengths) -> Tensor
  primitive: checked_distances
  allocate: squares.new_empty(squares.shape)
  kernel: cdist_pdist.checked_distances
  differentiable: false
  widens: true
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(3, 4), x(3, 2), x(4, 2), x(3, 1, domain='positive')"]}

- name: _cdist_backward(Tensor incoming, Tensor x1, Tensor x2, Tensor output, float p, bool of_x2) -> Tensor
  primitive: cdist_backward
  allocate: x1.new_empty(x2.shape if of_x2 else x1.shape)
  composite: cdist_pdist.distances_backward
  samples: {calls: []}

- name: pdist(Tensor self, float p=2) -> Tensor
  doc: The distance from each row to each later one.
  composite: cdist_pdist.pdist
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(3, 2)"]}

- name: _pdist(Tensor self, float p) -> Tensor
  primitive: pdist
  allocate: cdist_pdist.unset_condensed(self)
  kernel: cdist_pdist.condensed
  self: _pdist_backward(grad, self, result, p)
  batch: leading
  dtypes: [float]
  widens: true
  samples: {calls: ["x(4, 2), 2", "x(2, 3, 2), 3", "x(1, 2), 2"]}

- name: _pdist_backward(Tensor incoming, Tensor self, Tensor output, float p) -> Tensor
  primitive: pdist_backward
  allocate: self.new_empty(self.shape)
  composite: cdist_pdist.condensed_backward
  samples: {calls: []}

- name: renorm(Tensor self, float p, int dim, float maxnorm) -> Tensor
  doc: Scales down each slice of `dim` whose norm exceeds `maxnorm`.
  composite: norms.renorm
  autocast: {cuda: float32}
  widens: true
  inplace: true
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), 2, 0, 1.0"]}

- name: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
  doc: Differences between neighbours along `dim`, taken `n` times.
  composite: differences.diff
  widens: true
  samples: {calls: ["x(2, 4)", "x(2, 2), 2, 0, x(1, 2), x(1, 2)"]}

- name: gradient(Tensor self, *, object spacing=None, int[]? dim=None, int edge_order=1) -> Tensor[]
  doc: Slopes along each dim, from central differences. A spacing is a step or a vector of
    coordinates.
  composite: differences.gradient
  widens: true
  exports: [function]
  samples: {calls: ["x(2, 3)", "x(7), spacing=0.5, edge_order=2"]}

- name: trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
  doc: Integral along `dim` by the trapezoid rule, at the points `x` or with the step `dx`.
  composite: sum(differences.trapezoids(y, x, dx, dim), dim % y.ndim - y.ndim)
  widens: true
  exports: [function]
  aliases: [trapz]
  samples: &trapezoid {calls: ["x(2, 3), dx=0.5", "x(3, 2), x(3), dim=0"]}

- name: cumulative_trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
  doc: "`trapezoid` up to each point after the first."
  composite: cumsum(differences.trapezoids(y, x, dx, dim), dim % y.ndim - y.ndim)
  widens: true
  exports: [function]
  samples: *trapezoid

- name: bincount(Tensor self, Tensor? weights=None, int minlength=0) -> Tensor
  doc: How often each integer from zero occurs, or the sum of its weights.
  composite: histograms.bincount
  dtypes: [int]
  samples: {calls: ["fixed(index(4, 6))"]}

- name: _bin_counts(Tensor self, int minlength) -> Tensor
  kernel: histograms.bin_counts
  differentiable: false
  batch: never
  dtypes: [int]
  samples: {calls: ["index(4, 6), 5"]}

- name: histc(Tensor self, int bins=100, float min=0, float max=0) -> Tensor
  doc: Counts in equal bins from `min` to `max`, or over the data's range if those are equal.
  primitive: histc
  allocate: histograms.unset_counts(self, bins)
  raises: true
  kernel: histograms.histc
  differentiable: false
  dtypes: [int, float]
  batch: loop
  samples: {calls: ["x(3, 4), 3", "x(6), 2, -1, 1"]}

- name: histogram(Tensor self, int bins=100, *, object range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  doc: Counts, or sums of weights, in so many equal bins or between the given edges.
  composite: histograms.histogram(self, _even_edges(self, bins, range), weight, density)
  dtypes: [float]
  samples: {calls: ["x(6), 3, range=(-1, 1)"]}

- name: histogram.edges(Tensor self, Tensor bins, *, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  composite: histograms.histogram(self, bins.detach().clone(), weight, density)
  dtypes: [float]
  samples: {calls: ["x(6), fixed(x(3).detach().sort().values)"]}

- name: _sums_between(Tensor self, Tensor edges, Tensor? weight) -> Tensor
  primitive: histogram
  allocate: histograms.unset_sums(edges)
  kernel: histograms.sums_between
  self: non_differentiable
  edges: non_differentiable
  weight: histograms.weight_backward(grad, self, edges)
  batch: composed
  dtypes: [bool, int, float]
  samples: {calls: ["fixed(x(6)), fixed(x(3).detach().sort().values), x(6)"]}

- name: _even_edges(Tensor self, int bins, object range) -> Tensor
  kernel: histograms.even_edges
  differentiable: false
  dtypes: [float]
  batch: loop
  samples: {calls: ["x(6), 3, None"]}

# == sorting ==

- name: sort(Tensor self, int dim=-1, bool descending=False, *, bool? stable=None) -> (Tensor values, Tensor indices)
  doc: Values in order along `dim`, and where each was. It is always stable, and NaN is largest.
  kernel: sorting.sort(self, dim, descending)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: composed
  samples: &ordering {calls: ["x(3, 4)", "x(3, 2), 0, True", "x()", "x(0, 2)"]}

- name: argsort(Tensor self, int dim=-1, bool descending=False, *, bool stable=False) -> Tensor
  doc: The indices that `sort` gives.
  composite: _argsort(self, dim, descending)
  dtypes: [bool, int, float]
  samples: *ordering

- name: _argsort(Tensor self, int dim, bool descending) -> Tensor
  primitive: short_argsort
  allocate: sorting.unset_positions(self, dim)
  kernel: sorting.argsort
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 0, True"]}

# Integers in the order of the floats whose bits these are, with NaN last and the zeros equal.
- name: _order_keys(Tensor self, Number mask, Number infinity) -> Tensor
  pointwise: where(bit_and(self, mask) > infinity, mask, where(self < 0, -bit_and(self, mask), self))
  differentiable: false
  inplace: false
  dtypes: [int]
  samples: {calls: ["index(9, 3, 4) - 4, 7, 5"]}

- name: _sorted_rows(Tensor self) -> Tensor
  kernel: sorting.sorted_rows
  differentiable: false
  batch: leading
  samples: {calls: ["x(3, 4)"]}

- name: msort(Tensor self) -> Tensor
  doc: Values in order along dim 0.
  composite: sort(self, 0).values
  dtypes: [bool, int, float]

- name: topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
  doc: The `k` largest or smallest values along `dim`, and their indices. They are always sorted.
  kernel: selection.topk(self, k, dim, largest)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: composed
  dtypes: [int, float]
  samples: {calls: ["x(2, 5), 2", "x(3, 2), 1, 0, False", "x(), 1", "x(3), 0"]}

- name: _top_positions(Tensor self, int k, int dim, bool largest) -> Tensor
  primitive: top_positions
  allocate: sorting.unset_positions(self, dim, k)
  kernel: selection.top_positions
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 1, 0, True", "x(2, 5), 3, 1, False"]}

- name: kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The `k`-th smallest value along `dim`, counted from 1, and its index.
  kernel: selection.kthvalue
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: {calls: ["x(2, 5), 2", "x(3, 2), 3, 0, True", "x(), 1"]}

- name: _rank_positions(Tensor self, int? rank, int dim, bool skip_nan) -> Tensor
  primitive: rank_positions
  allocate: sorting.unset_positions(self, dim, 1)
  kernel: selection.rank_positions
  differentiable: false
  batch: along_dims
  samples: {calls: ["x(3, 4), 1, 0, False", "x(2, 5), None, 1, True"]}

- name: median(Tensor self) -> Tensor
  doc: The middle element, or the lower of two, where ties share the gradient. Along `dim`, also its
    index.
  kernel: selection.median(self, False)
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: selection.median_by_rank(self, False)
  dtypes: [int, float]
  samples: *whole

- name: median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: selection.median_along(self, dim, keepdim, False)
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: nanmedian(Tensor self) -> Tensor
  doc: "`median` of the values that are not NaN."
  kernel: selection.median(self, True)
  self: extremes_and_products.extreme_backward(grad, self, result, (), False)
  batch: selection.median_by_rank(self, True)
  dtypes: [int, float]
  samples: *whole

- name: nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  kernel: selection.median_along(self, dim, keepdim, True)
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  dtypes: [int, float]
  samples: *along_dim

- name: mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The smallest of the commonest values along `dim`, and its last index.
  kernel: selection.mode
  self: sorting.picked_backward(grad, indices, self.shape, dim, keepdim)
  batch: composed
  samples: *along_dim

- name: _mode_positions(Tensor self, Tensor ordered) -> Tensor
  primitive: mode_positions
  allocate: sorting.unset_positions(self, -1, 1)
  kernel: selection.mode_positions
  differentiable: false
  batch: leading
  samples: {calls: ["x(3, 4).clamp(0, 0), x(3, 4).clamp(0, 0)"]}

- name: quantile(Tensor self, Operand q, int? dim=None, bool keepdim=False, *, str interpolation="linear") -> Tensor
  doc: The values below which the fractions `q` of the data lie. A vector `q` gives the first dim.
  composite: quantiles.quantile(self, q, dim, keepdim, interpolation, False)
  autocast: {cpu: float32}
  widens: true
  dtypes: [float]
  samples: &quantile {calls: ["x(2, 3), 0.3", "x(4, 2), 0.5, 0, True, interpolation='higher'"]}

- name: nanquantile(Tensor self, Operand q, int? dim=None, bool keepdim=False, *, str interpolation="linear") -> Tensor
  doc: "`quantile` of the values that are not NaN."
  composite: quantiles.quantile(self, q, dim, keepdim, interpolation, True)
  autocast: {cpu: float32}
  widens: true
  dtypes: [float]
  samples: *quantile

- name: cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: Running maximum along `dim`, and the last index that had it.
  primitive: cummax
  allocate: scans.unset_extremes(self)
  kernel: scans.running_extreme(self, dim, True)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: along_dims
  samples: *scan

- name: cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: Running minimum along `dim`, and the last index that had it.
  primitive: cummin
  allocate: scans.unset_extremes(self)
  kernel: scans.running_extreme(self, dim, False)
  self: sorting.picked_backward(grad, indices, self.shape, dim, True)
  batch: along_dims
  samples: *scan

- name: cumprod(Tensor self, int dim, *, dtype? dtype=None) -> Tensor
  doc: Running product along `dim`. Its derivatives are exact with zeros.
  kernel: _running_products(scans.accumulated_as(self, dtype), dim)
  autocast: {cuda: float32}
  self: _cumprod_backward(grad, self.to(result.dtype), result, dim)
  batch: along_dims
  inplace: true
  dtypes: all
  samples: {calls: ["x(2, 5), 1", "x(4, 2) * mask(4, 2), 0", "x(), 0", "x(0, 2), 0"]}

- name: _running_products(Tensor self, int dim) -> Tensor
  primitive: running_products
  allocate: self.new_empty(self.shape)
  kernel: scans.running(self, dim, "cumprod", False)
  differentiable: false
  batch: along_dims
  dtypes: all
  samples: {calls: ["x(3, 4), 1", "x(3, 2), 0"]}

- name: _cumprod_backward(Tensor incoming, Tensor self, Tensor output, int dim) -> Tensor
  primitive: cumprod_backward
  allocate: self.new_empty(self.shape)
  composite: scans.cumprod_backward
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), x(3, 2), x(3, 2), 0"]}

- name: logcumsumexp(Tensor self, int dim) -> Tensor
  doc: Running `logsumexp` along `dim`. Terms of -inf get no gradient.
  primitive: logcumsumexp
  allocate: self.new_empty(self.shape)
  kernel: log_sums.logcumsumexp
  self: _logcumsumexp_backward(grad, self, result, dim)
  batch: along_dims
  dtypes: [float, complex]
  samples: *scan

- name: _logcumsumexp_backward(Tensor incoming, Tensor self, Tensor output, int dim) -> Tensor
  primitive: logcumsumexp_backward
  allocate: self.new_empty(self.shape)
  composite: log_sums.logcumsumexp_backward
  samples: {calls: []}

- name: searchsorted(Tensor sorted_sequence, Operand self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
  doc: Where each value would go in a sorted vector, or in its own row of a sorted tensor.
  composite: searching.searchsorted
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["x(4).sort().values, x(2, 3)", "x(2, 3).sort().values, x(2, 2), right=True"]}

- name: bucketize(Operand self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
  doc: How many of the sorted boundaries lie below each value, or with `right`, not above it.
  composite: searching.bucketize
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["x(2, 3), x(4).sort().values"]}

- name: _insertion_points(Tensor rows, Tensor values, bool right) -> Tensor
  primitive: insertion_points
  allocate: sorting.unset_positions(values, 0)
  kernel: searching.insertion_points
  differentiable: false
  batch: searching.bisect(rows, values, right)
  samples: {calls: ["x(4).sort().values, x(2, 3), False", "x(2, 5).sort().values, x(2, 3), True"]}

- name: isin(Operand elements, Operand test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor
  doc: Whether each element is among the test elements. Neither has to be unique.
  composite: searching.isin(elements, test_elements, invert)
  dtypes: [int, float]
  exports: [function]
  samples: {calls: ["index(5, 2, 3), index(5, 2)", "index(20, 6), index(20, 9), invert=True"]}

- name: _is_among(Tensor self, Tensor ordered, bool invert) -> Tensor
  primitive: is_among
  allocate: searching.unset_flags(self)
  kernel: searching.is_among
  differentiable: false
  batch: composed
  samples:
    calls:
      - index(9, 2, 3), fixed(index(9, 4).sort().values), False
      - index(20, 6), fixed(index(20, 9).sort().values), True

- name: unique(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False, int? dim=None) -> object
  doc: The distinct values, or slices of `dim`, always sorted. On request, also where each of the
    input's went, and how often each occurs. The first of equal values gets the gradient.
  composite: uniqueness.unique(self, return_inverse, return_counts, dim)
  dtypes: [bool, int, float]
  samples: {calls: ["fixed(index(3, 6)), True, True, True", "fixed(index(2, 5, 2)), dim=0"]}

- name: _lexical_order(Tensor self) -> Tensor
  kernel: uniqueness.lexical_order
  batch: never
  differentiable: false
  samples: {calls: ["index(2, 5, 2)"]}

- name: unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> object
  doc: "`unique` that merges only equal neighbours, and does not sort."
  composite: uniqueness.unique_consecutive
  samples: {calls: ["fixed(index(2, 6)), True, True"]}

- name: nonzero_static(Tensor self, *, int size, int fill_value=-1) -> Tensor
  doc: The first `size` rows of `nonzero`, padded with `fill_value`. `vmap` can batch it.
  composite: searching.nonzero_static
  samples: {calls: ["mask(2, 3), size=5", "mask(3), size=1"]}

- name: argwhere(Tensor self) -> Tensor
  doc: The indices of the nonzero elements, one row for each.
  composite: _nonzero(self)
  samples: {calls: ["fixed(mask(3, 4))"]}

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
  autocast: {cpu: widest}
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

# == contractions ==

- name: einsum(str equation, TensorList operands) -> Tensor
  doc: Sums of products in Einstein's notation, as matrix products in a cheap order.
  composite: einsum_plans.einsum
  autocast: {cpu: inner, cuda: lower}
  exports: []
  samples:
    calls:
      - "'bij,bkj->bki', [x(2, 2, 3), x(1, 2, 3)]"
      - "'i,ij,j...', [x(2), x(2, 3), x(3, 2)]"
      - "'iij,k->ki', [x(2, 2, 2), x(2)]"

- name: tensordot(Tensor a, Tensor b, object dims=2) -> Tensor
  doc: Sums products over the last `dims` of `a` and the first of `b`, or over two lists of dims.
  composite: contractions.tensordot
  autocast: inner
  exports: [function]
  samples: {calls: ["x(2, 2, 3), x(2, 3)", "x(3, 2), x(2, 3), ([0], [1])", "x(2), x(2), 0"]}

- name: inner(Tensor self, Tensor other) -> Tensor
  doc: Sums products over the last dim of both.
  composite: contractions.inner
  autocast: inner
  samples: {calls: ["x(2, 3), x(2, 3)", "x(), x(2)"]}

- name: vdot(Tensor self, Tensor other) -> Tensor
  doc: "`dot`, with the first vector conjugated."
  composite: dot(conj(self), other)
  autocast: {cuda: widest}
  samples: {calls: ["x(3), x(3)"]}

- name: kron(Tensor self, Tensor other) -> Tensor
  doc: Kronecker product, a block of `other` times each element of `self`.
  composite: contractions.kron
  samples: {calls: ["x(2, 2), x(2, 3)", "x(2), x(2, 1)"]}

- name: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
  doc: Cross product along `dim`, or along the first dim of length 3.
  composite: contractions.cross
  autocast: {cuda: widest}
  widens: true
  samples: {calls: ["x(2, 3), x(1, 3), -1"]}

- name: addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2).sum(0)`."
  composite: products.add_product(self, contractions.summed_bmm(batch1, batch2), beta, alpha)
  autocast: lower
  widens: true
  inplace: true
  samples: {calls: ["x(2, 2), x(2, 2, 3), x(2, 3, 2), alpha=0.5"]}

- name: addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * outer(vec1, vec2)`."
  composite: contractions.addr
  autocast: {cuda: lower}
  widens: true
  inplace: true
  samples: {calls: ["x(2, 3), x(2), x(3), beta=0.5"]}

# == decompositions ==

# The kernels here take batches of one shape; the composites check and broadcast.

- name: _refuse_failure(Tensor info, str operator, str failure) -> Tensor
  kernel: matrices.refuse_failure
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["index(1, 2), 'linalg.inv', 'singular'"]}

- name: linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor
  doc: The triangular `L` for which `L @ L.mH` is a positive definite matrix, or with `upper`
    `L.mH`. Only that triangle is read. The gradient assumes that the input stays Hermitian.
  composite: cholesky_triangular.cholesky(self, upper, True)[0]
  autocast: {cpu: float32}
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["definite(3)", "definite(2, 2), upper=True", "definite(0)"]}

- name: linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)
  doc: "`cholesky`, with the order of the first minor that is not positive, or 0, for an error."
  composite: cholesky_triangular.cholesky
  autocast: {cpu: float32}
  exports: [linalg]
  samples: &one_definite {calls: ["definite(2)"]}

- name: cholesky(Tensor self, bool upper=False) -> Tensor
  doc: The older name of `linalg.cholesky`.
  composite: linalg_cholesky(self, upper=upper)
  autocast: {cpu: float32}
  samples: *one_definite

- name: _cholesky(Tensor self, bool upper) -> (Tensor L, Tensor info)
  primitive: lapack_cholesky
  allocate: cholesky_triangular.new_factor
  kernel: cholesky_triangular.factor
  self: _cholesky_backward(*((grad.mH, L.mH) if upper else (grad, L)))
  batch: leading
  dtypes: [float, complex]
  node: LinalgCholeskyExBackward0
  samples: {calls: ["definite(2), False", "definite(2, 3), True"]}

- name: _cholesky_backward(Tensor gradient, Tensor L) -> Tensor
  primitive: tiny_cholesky_backward
  allocate: L.new_empty(L.shape)
  composite: cholesky_triangular.cholesky_backward
  dtypes: [float, complex]
  samples: {calls: ["x(3, 3), fixed(lower(3))"]}
- name: cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor
  doc: Solves `A @ X = self`, given the Cholesky factor of `A`. The factor's gradient is that of a
    full matrix, so only its own triangle is meaningful.
  composite: cholesky_triangular.cholesky_solve
  autocast: {cpu: float32}
  dtypes: [float, complex]
  samples: {calls: ["x(2, 3, 1), lower(3)", "x(2, 2), upper(2, 2), True"]}

- name: _cholesky_solve(Tensor self, Tensor factor) -> Tensor
  primitive: tiny_cholesky_solve
  allocate: self.new_empty(self.shape)
  kernel: cholesky_triangular.substitute_twice
  self, factor: cholesky_triangular.cholesky_solve_backward(grad, factor, result, wanted[1])
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["x(5, 1), lower(5)", "x(2, 2, 2), lower(2, 2)"]}

- name: cholesky_inverse(Tensor self, bool upper=False) -> Tensor
  doc: The inverse of a matrix, given its Cholesky factor. The gradient is as in `cholesky_solve`.
  composite: cholesky_triangular.cholesky_inverse
  autocast: {cpu: float32}
  samples: {calls: ["lower(3)", "upper(2, 2), True"]}

- name: linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor
  doc: Solves `self @ X = B`, or without `left` `X @ self = B`, reading one triangle of `self`.
  composite: cholesky_triangular.solve
  exports: [linalg]
  samples:
    calls:
      - regular(2), x(2, 2, 2), upper=True
      - regular(2, 2), x(1, 2), upper=False, left=False, unitriangular=True

- name: triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)
  doc: The older form of `linalg.solve_triangular`, which takes the right-hand side first.
  composite: cholesky_triangular.solve_and_copy
  autocast: {cpu: float32}
  samples: {calls: ["x(2, 2), regular(2), True, True"]}

- name: _solve_triangular(Tensor self, Tensor B, bool upper, bool unit) -> Tensor
  primitive: lapack_solve_triangular
  allocate: B.new_empty(B.shape)
  kernel: cholesky_triangular.substitute
  self, B: cholesky_triangular.substitute_backward(grad, self, result, upper, unit, wanted[0])
  batch: leading
  dtypes: [float, complex]
  node: LinalgSolveTriangularBackward0
  samples: {calls: ["regular(3), x(3, 2), False, False", "regular(2), x(2, 0), True, True"]}

- name: linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)
  doc: "`A = P @ L @ U`, for a permutation, a lower triangle with a unit diagonal, and an upper one."
  composite: lu_solvers.lu
  exports: [linalg]
  samples: &tall {calls: ["x(3, 2)"]}

- name: linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)
  doc: The triangles of `lu` in one matrix, and its row swaps counted from 1. It refuses a zero pivot.
  composite: lu_solvers.lu_factor(A, pivot, True)[:2]
  exports: [linalg]
  samples: *tall

- name: linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, Tensor info)
  doc: "`lu_factor`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.lu_factor
  exports: [linalg]
  samples: *tall

- name: lu(Tensor A, bool pivot=True, bool get_infos=False) -> object
  doc: The older form of `linalg.lu_factor_ex`.
  composite: >-
    linalg_lu_factor_ex(A, pivot=pivot) if get_infos else linalg_lu_factor_ex(A, pivot=pivot)[:2]
  autocast: {cpu: float32}
  samples: *tall

- name: _lu(Tensor self, bool pivot) -> (Tensor LU, Tensor pivots, Tensor info)
  primitive: lapack_lu
  allocate: lu_solvers.new_factors(self)
  kernel: lu_solvers.factor
  self: lu_solvers.factor_backward(grad, LU, pivots)
  batch: leading
  dtypes: [float, complex]
  node: LinalgLuFactorExBackward0
  samples: {calls: ["x(2, 2, 3), True", "x(4, 3), True", "regular(3), False", "x(0, 2), True"]}

- name: lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, Tensor L, Tensor U)
  doc: The results of `linalg.lu` from those of `linalg.lu_factor`.
  composite: lu_solvers.unpack
  exports: [function]
  samples: {calls: ["x(3, 4), pivots(3)"]}

- name: _row_order(Tensor pivots, int rows, bool inverse) -> Tensor
  primitive: row_order
  allocate: lu_solvers.new_order(pivots, rows)
  raises: true
  kernel: lu_solvers.row_order
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["pivots(3), 4, True"]}

- name: linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor
  doc: "`solve` for a matrix, or its adjoint, given the results of `lu_factor`."
  composite: lu_solvers.lu_solve
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls: ["regular(3), pivots(3), x(2, 3, 1)", "regular(3), pivots(3), x(2, 3), left=False"]

- name: lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor
  doc: The older form of `linalg.lu_solve`, which takes the right-hand side first.
  composite: linalg_lu_solve(LU_data, LU_pivots, self)
  autocast: {cpu: float32}
  samples: {calls: ["x(2, 1), regular(2), pivots(2)"]}

- name: linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor
  doc: Solves `A @ X = B`, or without `left` `X @ A = B`. `B` holds vectors if it is 1-D or of the
    shape `A.shape[:-1]`.
  composite: lu_solvers.solve(A, B, left, True)[0]
  autocast: {cpu: float32}
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls:
      - regular(3), x(3, 2)
      - regular(2, 2), x(2)
      - regular(2), x(2, 1, 2), left=False
      - regular(0), x(0, 2)

- name: linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor info)
  doc: "`solve`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.solve
  exports: [linalg]
  samples: {calls: ["regular(2), x(2)"]}

# The factors are those of A, which is given only to receive the gradient.
- name: _solve(Tensor B, Tensor A, Tensor LU, Tensor pivots, bool adjoint=False) -> Tensor
  primitive: lapack_lu_solve
  allocate: B.new_empty(B.shape)
  raises: true
  kernel: lu_solvers.solve_factored(B, LU, pivots, adjoint)
  B, A: lu_solvers.solve_backward(grad, A, LU, pivots, result, adjoint, wanted[1])
  LU: non_differentiable
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  node: LinalgSolveExBackward0
  samples: {calls: []}

- name: linalg_inv(Tensor A) -> Tensor
  doc: The inverse of a square matrix.
  composite: lu_solvers.inv(A, True)[0]
  autocast: {cpu: float32}
  exports: [linalg]
  samples: &one_regular {calls: ["regular(2)"]}

- name: linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)
  doc: "`inv`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.inv
  autocast: {cpu: float32}
  exports: [linalg]
  samples: *one_regular

- name: inverse(Tensor self) -> Tensor
  doc: Another name for `linalg.inv`.
  composite: linalg_inv(self)
  autocast: {cpu: float32}
  samples: *one_regular

- name: _inverse(Tensor self) -> (Tensor inverse, Tensor info)
  primitive: tiny_inverse
  allocate: (self.new_empty(self.shape), matrices.new_statuses(self))
  kernel: lu_solvers.invert
  self: -inverse.mH @ grad @ inverse.mH
  batch: leading
  dtypes: [float, complex]
  node: LinalgInvExBackward0
  samples: &regular {calls: ["regular(3)", "regular(2, 2)", "regular(0)"]}

- name: linalg_tensorinv(Tensor self, int ind=2) -> Tensor
  doc: The inverse of a tensor whose first `ind` dims count as rows, and the others as columns.
  composite: lu_solvers.tensorinv
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["regular(4).reshape(2, 2, 4)"]}

- name: linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor
  doc: Solves `tensordot(self, X, X.ndim) = other`, once `dims` of `self` are moved to the end.
  composite: lu_solvers.tensorsolve
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["regular(4).reshape(4, 2, 2), x(2, 2), (0,)"]}

- name: linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)
  doc: LAPACK's packed `L @ D @ L.mT` of a symmetric or Hermitian matrix, from its lower triangle.
    It is computed on the host, and has no derivative.
  composite: ldl.ldl_factor(self, hermitian, True)[:2]
  exports: [linalg]
  samples: {calls: []}

- name: linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, Tensor pivots, Tensor info)
  doc: "`ldl_factor`, with the position of the first zero pivot, or 0, for an error."
  composite: ldl.ldl_factor
  exports: [linalg]
  samples: {calls: []}

- name: _ldl(Tensor self, bool hermitian) -> (Tensor LD, Tensor pivots, Tensor info)
  kernel: ldl.factor
  self: matrices.no_derivative(grad, "linalg.ldl_factor")
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor
  doc: "`solve`, given the results of `ldl_factor`. It is computed on the host, and has no derivative."
  composite: ldl.ldl_solve
  exports: [linalg]
  samples: {calls: []}

- name: _ldl_solve(Tensor B, Tensor LD, Tensor pivots, bool hermitian) -> Tensor
  kernel: ldl.substitute
  B: matrices.no_derivative(grad, "linalg.ldl_solve")
  LD: matrices.no_derivative(grad, "linalg.ldl_solve")
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R)
  doc: "`A = Q @ R`, with orthonormal columns in `Q` and an upper triangle `R`. The mode `complete`
    makes `Q` square, and `r` leaves it empty. From the first dependent column on, the columns of
    `Q` and the rows of `R` have no derivative."
  composite: qr_householder.qr
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "x(2, 2), 'r'"]}

- name: qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)
  doc: The older form of `linalg.qr`.
  composite: linalg_qr(self, "reduced" if some else "complete")
  autocast: {cpu: float32}
  samples: *tall

- name: _qr(Tensor self, bool complete) -> (Tensor Q, Tensor R)
  primitive: lapack_qr
  allocate: qr_householder.new_factors
  kernel: qr_householder.factor
  self: qr_householder.factor_backward(grads, Q, R)
  batch: leading
  dtypes: [float, complex]
  node: LinalgQrBackward0
  samples: {calls: ["x(2, 3, 2), False", "x(2, 3), True", "x(2, 0), False"]}

- name: _blown_up(Tensor self, Mask mask, Scalar huge) -> Tensor
  pointwise: where(mask, self * huge * huge * huge, self)
  self: where(mask, grad * huge * huge * huge, grad)
  dtypes: [float, complex]
  inplace: false
  samples: {calls: ["x(2, 3), mask(3), 1.5"]}

- name: geqrf(Tensor self) -> (Tensor a, Tensor tau)
  doc: The `R` of `linalg.qr` above the vectors of the reflections that make `Q`, and their scales.
    It is computed on the host, and has no derivative.
  primitive: lapack_reflectors
  allocate: qr_householder.new_reflectors
  kernel: qr_householder.reflectors
  autocast: {cpu: float32}
  self: matrices.no_derivative(grads, "geqrf")
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_householder_product(Tensor self, Tensor tau) -> Tensor
  doc: The leading columns of the product of the reflections that `geqrf` gives.
  composite: qr_householder.householder_product
  autocast: {cpu: float32}
  exports: [linalg]
  samples: &reflections {calls: ["x(3, 2), x(2)"]}

- name: orgqr(Tensor self, Tensor input2) -> Tensor
  doc: Another name for `linalg.householder_product`.
  composite: qr_householder.householder_product
  autocast: {cpu: float32}
  samples: *reflections

- name: ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor
  doc: Multiplies `input3` by the product of the reflections that `geqrf` gives, or by its adjoint.
  composite: qr_householder.ormqr
  autocast: {cpu: float32}
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), x(2), x(1, 3), False"]}

- name: linalg_eigh(Tensor self, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors)
  doc: Rising eigenvalues and orthonormal eigenvectors of a Hermitian matrix, from one triangle. The
    gradient is Hermitian. That of the vectors needs a loss that is the same for every valid choice
    of them.
  composite: eig_svd.eigh
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["up_to_phase(definite(2)), 'U'"]}

- name: linalg_eigvalsh(Tensor self, str UPLO="L") -> Tensor
  doc: The eigenvalues of `eigh`. Their gradient is finite where they repeat.
  composite: eig_svd.eigvalsh
  autocast: {cpu: float32}
  exports: [linalg]
  samples: *one_definite

- name: _eigh(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  kernel: eig_svd.hermitian(self, True)
  self: eig_svd.hermitian_backward(given, eigenvalues, eigenvectors)
  batch: leading
  dtypes: [float, complex]
  node: LinalgEighBackward0
  samples: {calls: ["up_to_phase(definite(3))", "up_to_phase(definite(2, 2))", "definite(0)"]}

# These two leave their failures in `info`, and vectors that are not wanted are empty.
- name: _eigh_ex(Tensor self, bool vectors) -> (Tensor eigenvalues, Tensor eigenvectors, Tensor info)
  primitive: lapack_eigh
  allocate: eig_svd.new_eigh
  kernel: eig_svd.eigh_of_arrays
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["up_to_phase(definite(2, 3)), True", "definite(3), False"]}

- name: _svd_ex(Tensor self, bool vectors, bool full) -> (Tensor U, Tensor S, Tensor Vh, Tensor info)
  primitive: lapack_svd
  allocate: eig_svd.new_svd
  kernel: eig_svd.svd_of_arrays
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples:
    calls:
      - up_to_phase(x(2, 2, 3)), True, False
      - up_to_phase(x(3, 2)), True, True
      - x(3, 2), False, False

# Values alone are cheaper, so these serve when no gradient is expected.
- name: _eigvalsh(Tensor self) -> Tensor
  kernel: eig_svd.hermitian(self, False)
  self: eig_svd.hermitian_backward((grad, None), *_eigh(self))
  batch: leading
  dtypes: [float, complex]
  samples: *one_definite

- name: _eigvals(Tensor self) -> Tensor
  kernel: eig_svd.general(self, False)
  self: eig_svd.general_backward((grad, None), *_eig(self))
  batch: leading
  dtypes: [float, complex]
  samples: &one_square {calls: ["x(2, 2)"]}

- name: _svdvals(Tensor self) -> Tensor
  kernel: eig_svd.singular(self, False, False)
  self: eig_svd.singular_backward((None, grad, None), *_svd(self, False))
  batch: leading
  dtypes: [float, complex]
  samples: *tall

# The quotients in the gradients of the vectors. `first` and `second` are the vectors' gradients.
- name: _over_gaps(Tensor inner, Tensor values, Tensor? slopes, Tensor first, Tensor? second=None) -> Tensor
  primitive: over_gaps
  allocate: inner.new_empty(inner.shape)
  composite: ties.over_gaps
  samples: {calls: ["x(2, 3, 3), x(2, 3), None, x(2, 4, 3)"]}

- name: _over_sums(Tensor apart, Tensor together, Tensor values, Tensor? slopes, Tensor first, Tensor? second=None) -> Tensor
  primitive: over_sums
  allocate: apart.new_empty(apart.shape)
  composite: ties.over_sums
  samples: {calls: ["x(3, 3), x(3, 3), x(3, domain='positive'), x(3), x(4, 3), x(3, 3)"]}

- name: _over_values(Tensor outside, Tensor values, Tensor? slopes, Tensor vectors, Tensor first) -> Tensor
  primitive: over_values
  allocate: outside.new_empty(outside.shape)
  composite: ties.over_values
  samples: {calls: ["x(3, 2), x(2, domain='positive'), None, x(3, 3), x(3, 3)"]}

- name: linalg_eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  doc: Complex eigenvalues, and eigenvectors of length 1, computed on the host. The gradient of the
    vectors needs a loss that reads none of a repeated value, and that their phases do not change.
  composite: _eig(matrices.checked("linalg.eig", self, True))
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["up_to_phase(x(2, 2))"]}

- name: linalg_eigvals(Tensor self) -> Tensor
  doc: The eigenvalues of `eig`.
  composite: eig_svd.eigvals
  autocast: {cpu: float32}
  exports: [linalg]
  samples: *one_square

- name: _eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  kernel: eig_svd.general(self, True)
  self: eig_svd.general_backward(given, eigenvalues, eigenvectors)
  batch: leading
  dtypes: [float, complex]
  node: LinalgEigBackward0
  samples: {calls: ["up_to_phase(x(3, 3))", "up_to_phase(x(2, 2, 2))", "x(0, 0)"]}

- name: linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)
  doc: "`A = U @ diag(S) @ Vh`, with falling `S`. The gradient of the vectors needs a loss that is
    the same for every valid choice of them."
  composite: eig_svd.svd
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["up_to_phase(x(2, 2))"]}

- name: linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor
  doc: The singular values, falling. Their gradient is finite where they repeat.
  composite: eig_svd.svdvals
  autocast: {cpu: float32}
  exports: [linalg]
  samples: *tall

- name: svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)
  doc: The older form of `linalg.svd`, which gives `V`, and is reduced by default.
  composite: eig_svd.svd_with_v
  autocast: {cpu: float32}
  samples: {calls: ["up_to_phase(x(3, 2))"]}

- name: _svd(Tensor self, bool full) -> (Tensor U, Tensor S, Tensor Vh)
  kernel: eig_svd.singular(self, True, full)
  self: eig_svd.singular_backward(given, U, S, Vh)
  batch: leading
  dtypes: [float, complex]
  node: LinalgSvdBackward0
  samples:
    calls:
      - up_to_phase(x(4, 2)), False
      - up_to_phase(x(2, 2, 3)), False
      - up_to_phase(x(3, 2)), True
      - x(0, 2), False

# == matrix functions ==

- name: linalg_det(Tensor A) -> Tensor
  doc: The determinant. Its derivatives hold at singular matrices too.
  composite: _det(matrices.checked("linalg.det", A, True))
  exports: [linalg]
  samples: *one_square

- name: det(Tensor self) -> Tensor
  doc: Another name for `linalg.det`.
  composite: linalg_det(self)
  samples: *one_square

- name: _det(Tensor self) -> Tensor
  primitive: tiny_det
  allocate: matrices.new_numbers
  kernel: determinants.det_factored(*_lu(self, True)[:2])
  self: matrices.as_matrix(grad) * _adjugate(self).mH
  batch: leading
  dtypes: [float, complex]
  node: LinalgDetBackward0
  samples: &maybe_singular {calls: ["x(2, 2, 2)", "x(3, 1) * x(3)", "x(1, 1) * 0", "x(0, 0)"]}

- name: _adjugate(Tensor self) -> Tensor
  primitive: tiny_adjugate
  allocate: self.new_empty(self.shape)
  kernel: adjugates.adjugate
  self: _adjugate_derivative(self, unsqueeze(grad.mH, -3)).mH
  batch: leading
  dtypes: [float, complex]
  samples: *maybe_singular

- name: _adjugate_derivative(Tensor self, Tensor directions) -> Tensor
  kernel: adjugates.derivative
  self, directions: adjugates.derivative_backward(grad, self, directions, *wanted)
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["regular(2, 3), x(2, 1, 3, 3)", "x(3, 1) * x(3), x(2, 3, 3)"]}

- name: linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)
  doc: The determinant's sign and the logarithm of its magnitude, which does not overflow.
  composite: determinants.slogdet(A, "linalg.slogdet")
  exports: [linalg]
  dtypes: [float, complex]
  samples: *regular

- name: slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)
  doc: Another name for `linalg.slogdet`.
  composite: linalg_slogdet(self)
  samples: *one_regular

# As in `_solve`, the matrix is given only to receive the gradient.
- name: _slogdet(Tensor self, Tensor LU, Tensor pivots) -> (Tensor sign, Tensor logabsdet)
  primitive: slogdet_factored
  allocate: (matrices.new_numbers(LU), matrices.new_numbers(LU))
  kernel: determinants.slogdet_factored(LU, pivots)
  self: determinants.slogdet_backward(given, self, LU, pivots, sign)
  LU: non_differentiable
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  node: LinalgSlogdetBackward0
  samples: {calls: []}

- name: logdet(Tensor self) -> Tensor
  doc: The logarithm of the determinant, which is NaN if that is negative.
  composite: determinants.logdet
  samples: *one_regular

- name: linalg_pinv(Tensor self, *, Operand? atol=None, Operand? rtol=None, bool hermitian=False) -> Tensor
  doc: The pseudo-inverse. Singular values up to `atol`, or `rtol` times the largest, count as zero.
    The derivative is that at constant rank.
  composite: least_squares.pinv
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "x(2, 2, 3)", "x(0, 2)"]}

- name: linalg_pinv.rcond(Tensor self, Operand rcond, bool hermitian=False) -> Tensor
  composite: least_squares.pinv(self, None, rcond, hermitian)
  exports: [linalg]
  samples: {calls: ["definite(2), 1e-6, True"]}

- name: pinverse(Tensor self, float rcond=1e-15) -> Tensor
  doc: The older form of `linalg.pinv`.
  composite: least_squares.pinv(self, None, rcond, False)
  autocast: {cpu: float32}
  samples: *tall

# Here and in `_least_squares` too, the matrix is given beside its factors to receive the gradient.
- name: _pinv(Tensor self, Tensor U, Tensor S, Tensor Vh, Mask kept) -> Tensor
  kernel: least_squares.pseudo_inverse((U, S, Vh, kept))
  self: least_squares.pseudo_inverse_backward(grad, self, (U, S, Vh, kept))
  U: non_differentiable
  S: non_differentiable
  Vh: non_differentiable
  batch: composed
  dtypes: [float, complex]
  node: LinalgPinvBackward0
  samples: {calls: []}

- name: linalg_matrix_rank(Tensor self, *, Operand? atol=None, Operand? rtol=None, bool hermitian=False) -> Tensor
  doc: The number of singular values that `pinv` would keep.
  composite: least_squares.matrix_rank
  autocast: {cpu: float32}
  exports: [linalg]
  samples: *tall

- name: linalg_matrix_rank.tol(Tensor self, Operand tol, bool hermitian=False) -> Tensor
  composite: least_squares.matrix_rank(self, tol, 0.0, hermitian)
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["x(3, 2), 0.001"]}

- name: linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)
  doc: The shortest `X` that brings `self @ X` closest to `b`. The driver `gels`, the default on a
    GPU, uses QR and needs full rank. `gelsy`, `gelsd` and `gelss` use the SVD, and the first of them
    leaves the residuals and singular values empty.
  composite: least_squares.lstsq
  autocast: {cpu: float32}
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls:
      - x(3, 2), x(3), driver='gelsy'
      - x(2, 2, 3), x(2, 2, 1), driver='gelsy'
      - x(3, 2), x(3, 2), driver='gels'
      - x(2, 3), x(2), driver='gels'

- name: _least_squares(Tensor self, Tensor b, Tensor U, Tensor S, Tensor Vh, Mask kept) -> Tensor
  kernel: least_squares.by_svd(b, (U, S, Vh, kept))
  self, b: least_squares.by_svd_backward(grad, self, b, (U, S, Vh, kept), *wanted)
  U: non_differentiable
  S: non_differentiable
  Vh: non_differentiable
  batch: composed
  dtypes: [float, complex]
  node: LinalgLstsqBackward0
  samples: {calls: []}

- name: matrix_exp(Tensor self) -> Tensor
  doc: The exponential of a square matrix.
  composite: matrix_functions.matrix_exp
  exports: [function, method, linalg]
  samples: *one_square

- name: _matrix_exp(Tensor self) -> Tensor
  kernel: matrix_functions.exponential
  self: matrix_functions.exponential_backward(grad, self)
  batch: leading
  dtypes: [float, complex]
  node: LinalgMatrixExpBackward0
  samples: {calls: ["x(2, 2, 2)", "x(1, 1)", "x(0, 0)"]}

- name: _square_repeatedly(Tensor self, Tensor counts) -> Tensor
  primitive: square_repeatedly
  allocate: self.new_empty(self.shape)
  kernel: matrix_functions.square_repeatedly
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2, 2), index(3, 3)"]}

- name: matrix_power(Tensor self, int n) -> Tensor
  doc: A square matrix to a whole power, which may be negative.
  composite: matrix_functions.matrix_power
  autocast: inner
  widens: true
  exports: [function, method, linalg]
  samples: {calls: ["x(2, 2), 5", "regular(2, 2), -2", "x(2, 2), 0"]}

- name: linalg_multi_dot(TensorList tensors) -> Tensor
  doc: The product of a chain of matrices, in the cheapest order. Its ends may be vectors.
  composite: matrix_functions.multi_dot
  autocast: {cpu: inner, cuda: lower}
  widens: true
  exports: [linalg]
  samples: {calls: ["[x(2), x(2, 3), x(3, 1), x(1, 2)]"]}

- name: linalg_vander(Tensor x, *, int? N=None) -> Tensor
  doc: The powers 0 to `N - 1` of each value, in a new last dim.
  composite: matrix_functions.vander
  exports: [linalg]
  samples: {calls: ["x(3)", "x(2, 2), N=4"]}

- name: linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor
  doc: The sum of `conj(x) * y` along `dim`.
  composite: matrix_functions.vecdot
  autocast: lower
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["x(2, 3), x(3)"]}

- name: linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor
  doc: "`cross`, by default along the last dim."
  composite: cross(self, other, dim)
  exports: [linalg]
  samples: {calls: ["x(3, 3), x(1, 3)"]}

- name: vander(Tensor x, int? N=None, bool increasing=False) -> Tensor
  doc: "`linalg.vander` of a vector, by default with falling powers."
  composite: matrix_functions.vander_of_vector
  exports: [function]
  samples: {calls: ["x(3)", "x(2), 1, True"]}

- name: linalg_diagonal(Tensor A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
  doc: "`diagonal`, by default of the last two dims."
  composite: diagonal(A, offset, dim1, dim2)
  exports: [linalg]
  samples: {calls: ["x(2, 2, 3), offset=1"]}

- name: linalg_vector_norm(Tensor self, float ord=2, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The norm of order `ord` of all elements, or along dims. Its gradient at zero is zero.
  composite: norms.checked_norm
  autocast: {cuda: float32}
  exports: [linalg]
  samples: {calls: ["x(2, 3)", "x(2, 3), 3, 0, True"]}

- name: linalg_matrix_norm(Tensor self, object ord="fro", int[] dim=[-2, -1], bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The norm of matrices. `fro` is that of the elements, and `nuc` the sum of the singular values.
    1, 2 and `inf` give the largest column sum, singular value and row sum, and their negatives the
    smallest.
  composite: matrix_norms.matrix_norm
  autocast: {cuda: float32}
  exports: [linalg]
  samples: {calls: ["x(2, 3), 'nuc'", "x(2, 2, 2), -1, (2, 0), True", "x(2, 3), 2"]}

- name: linalg_norm(Tensor self, object ord=None, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: "`vector_norm` along one dim, and `matrix_norm` along two. Without `ord`, the length of the
    elements."
  composite: matrix_norms.norm
  autocast: {cuda: float32}
  exports: [linalg]
  samples: {calls: ["x(2, 2, 2)", "x(2, 3), inf", "x(2, 3), 3, 1"]}

- name: linalg_cond(Tensor self, object p=None) -> Tensor
  doc: The norm of a matrix times that of its inverse, for an order of `matrix_norm`, by default 2.
  composite: matrix_norms.cond
  autocast: {cpu: float32}
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "regular(2), 'fro'"]}

# == fourier ==

- name: _fft(Tensor self, int[] dims, bool inverse, str scaling) -> Tensor
  primitive: fft
  allocate: ffts.new_whole(self)
  kernel: ffts.whole
  self: _fft(grad, dims, not inverse, ffts.opposite(scaling))
  result: linear
  batch: leading
  dtypes: [float, complex]
  node: FftC2CBackward0
  samples: {calls: ["x(2, 3), (-1, -2), False, 'backward'", "x(0, 2), (-1,), True, 'ortho'"]}

- name: _rfft(Tensor self, int[] dims, str scaling) -> Tensor
  primitive: rfft
  allocate: ffts.new_half(self, dims)
  kernel: ffts.to_half
  self: ffts.to_half_backward(grad, self.shape, dims, scaling)
  result: linear
  batch: leading
  dtypes: [float]
  node: FftR2CBackward0
  samples: {calls: ["x(4, 3), (-1, -2), 'forward'", "x(5), (-1,), 'ortho'"]}

- name: _irfft(Tensor self, int[] dims, int length, str scaling) -> Tensor
  primitive: irfft
  allocate: ffts.new_signal(self, dims, length)
  kernel: ffts.from_half
  self: ffts.from_half_backward(grad, dims, length, scaling)
  result: linear
  batch: leading
  dtypes: [complex]
  node: FftC2RBackward0
  samples: {calls: ["x(3, 3), (-1, -2), 4, 'backward'", "x(3), (-1,), 5, 'ortho'"]}

- name: fft_fft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The Fourier transform along `dim`, of a signal that is cut or padded with zeros to `n` points."
  composite: ffts.along("fft", self, n, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: &signal {calls: ["x(2, 3), 4"]}

- name: fft_fft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`fftn`, by default along the last two dims."
  composite: fft_fftn(self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: &image {calls: ["x(3, 2), (2, 3)"]}

- name: fft_fftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`fft` along several dims, with the lengths `s`."
  composite: ffts.transform("fft", self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: &volume {calls: ["x(2, 2, 2)"]}

- name: fft_ifft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The inverse of `fft`."
  composite: ffts.along("ifft", self, n, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *signal

- name: fft_ifft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`ifftn`, by default along the last two dims."
  composite: fft_ifftn(self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *image

- name: fft_ifftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`ifft` along several dims, with the lengths `s`."
  composite: ffts.transform("ifft", self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *volume

- name: fft_rfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The half of a real signal's `fft` that has no negative frequencies."
  composite: ffts.along("rfft", self, n, dim, norm)
  autocast: {cpu: float32}
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *signal

- name: fft_rfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`rfftn`, by default along the last two dims."
  composite: fft_rfftn(self, s, dim, norm)
  autocast: {cpu: float32}
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *image

- name: fft_rfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`rfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("rfft", self, s, dim, norm)
  autocast: {cpu: float32}
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *volume

- name: fft_irfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The inverse of `rfft`. Without `n`, the signal's length is taken to be even."
  composite: ffts.along("irfft", self, n, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *signal

- name: fft_irfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`irfftn`, by default along the last two dims."
  composite: fft_irfftn(self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *image

- name: fft_irfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`irfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("irfft", self, s, dim, norm)
  autocast: {cpu: float32}
  exports: [fft]
  samples: *volume

- name: fft_hfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The real `fft` of a Hermitian signal of `n` points, given its first half."
  composite: ffts.along("hfft", self, n, dim, norm)
  autocast: {cpu: float32}
  dtypes: [float, complex]
  exports: [fft]
  samples: *signal

- name: fft_hfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`hfftn`, by default along the last two dims."
  composite: fft_hfftn(self, s, dim, norm)
  exports: [fft]
  samples: *image

- name: fft_hfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`hfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("hfft", self, s, dim, norm)
  exports: [fft]
  samples: *volume

- name: fft_ihfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The inverse of `hfft`."
  composite: ffts.along("ihfft", self, n, dim, norm)
  autocast: {cpu: float32}
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *signal

- name: fft_ihfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`ihfftn`, by default along the last two dims."
  composite: fft_ihfftn(self, s, dim, norm)
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *image

- name: fft_ihfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`ihfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("ihfft", self, s, dim, norm)
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *volume

- name: fft_fftshift(Tensor self, int[]? dim=None) -> Tensor
  doc: Rolls a spectrum so that its frequencies rise, with zero in the middle.
  composite: ffts.shift(self, dim, False)
  exports: [fft]
  samples: &shifted {calls: ["x(2, 3)", "x(3, 2), 0"]}

- name: fft_ifftshift(Tensor self, int[]? dim=None) -> Tensor
  doc: The inverse of `fftshift`.
  composite: ffts.shift(self, dim, True)
  exports: [fft]
  samples: *shifted

- name: stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, str pad_mode="reflect", bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor
  doc: The spectra of windowed frames of `n_fft` samples, `hop_length` apart, as the columns of a
    matrix.
  composite: stft_istft.stft
  autocast: {cpu: float32}
  samples: {calls: ["x(6), 4, 2, 3, x(3), return_complex=True"]}

- name: istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) -> Tensor
  doc: The signal whose `stft` is closest to the input. The windows must cover every sample.
  composite: stft_istft.istft
  dtypes: [complex]
  samples: {calls: ["x(3, 3), 4, 2"]}

# == losses ==

- name: mse_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
  doc: Squared difference. With `weight`, the mean is a weighted one.
  composite: losses.mse(self, target, losses.reduction_of(size_average, reduce, reduction), weight)
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)", "x(3), x(3), reduction='sum', weight=x(3)"]}

- name: _squared_error(Tensor self, Tensor target) -> Tensor
  pointwise: (self - target) * (self - target)
  self: 2 * grad * (self - target)
  target: 2 * grad * (target - self)
  inplace: false
  node: MseLossBackward0

- name: l1_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
  doc: Absolute difference. With `weight`, the mean is a weighted one.
  composite: losses.l1(self, target, losses.reduction_of(size_average, reduce, reduction), weight)
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: smooth_l1_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", float beta=1.0) -> Tensor
  doc: Absolute difference less `beta / 2`, rounded off to a parabola within `beta` of zero.
  composite: >-
    losses.smooth_l1(self, target, losses.reduction_of(size_average, reduce, reduction), beta)
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), beta=0.7"]}

- name: huber_loss(Tensor self, Tensor target, str reduction="mean", float delta=1.0, Tensor? weight=None) -> Tensor
  doc: Half the squared difference up to `delta`, and its tangent beyond.
  composite: losses.huber
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), 'none', 0.7"]}

- name: _huber_error(Tensor self, Tensor target, Scalar delta, Scalar scale) -> Tensor
  pointwise: >-
    scale * minimum(abs(self - target), delta) * (abs(self - target) - 0.5 * minimum(abs(self -
    target), delta))
  self: grad * scale * clamp(self - target, -delta, delta)
  target: grad * scale * clamp(target - self, -delta, delta)
  inplace: false
  node: HuberLossBackward0
  samples: {calls: ["x(2, 3), x(3), 0.7, 2.0"]}

- name: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Cross entropy between probabilities of two outcomes. Logarithms stop at -100.
  composite: >-
    losses.binary_cross_entropy(self, target, weight, losses.reduction_of(size_average, reduce,
    reduction))
  autocast: float32
  widens: true
  exports: [functional]
  samples: {domain: probability, calls: ["x(2, 3), x(2, 3), x(3)"]}

- name: _binary_cross_entropy(Tensor self, Tensor target) -> Tensor
  pointwise: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
  self: grad * (self - target) / clamp_min((1 - self) * self, 1e-12)
  target: grad * (clamp_min(log1p(-self), -100) - clamp_min(log(self), -100))
  inplace: false
  samples: {domain: probability}

- name: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean", Tensor? pos_weight=None) -> Tensor
  doc: "`binary_cross_entropy` of `sigmoid(self)`, without overflow."
  composite: >-
    losses.binary_cross_entropy_with_logits(self, target, weight, losses.reduction_of(size_average,
    reduce, reduction), pos_weight)
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(3), pos_weight=x(3)", "x(2, 3), x(2, 3)"]}

# -positive * log(sigmoid(self)) - negative * log(sigmoid(-self))
- name: _logistic_loss(Tensor self, Operand positive, Operand negative) -> Tensor
  pointwise: >-
    (positive + negative) * log1p(exp(-abs(self))) + where(self > 0, negative, -positive) * self
  self: grad * (negative * sigmoid(self) - positive * sigmoid(-self))
  positive: grad * _logistic_loss(self, 1, 0)
  negative: grad * _logistic_loss(self, 0, 1)
  inplace: false
  node: BinaryCrossEntropyWithLogitsBackward1

# `_logistic_loss(self, target, 1 - target)`, whose gradient in the target is simpler.
- name: _logit_cross_entropy(Tensor self, Tensor target) -> Tensor
  pointwise: log1p(exp(-abs(self))) + where(self > 0, 1 - target, -target) * self
  self: grad * ((1 - target) * sigmoid(self) - target * sigmoid(-self))
  target: -grad * self
  inplace: false
  node: BinaryCrossEntropyWithLogitsBackward0

- name: soft_margin_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`log(1 + exp(-self * target))`."
  composite: losses.soft_margin(self, target, losses.reduction_of(size_average, reduce, reduction))
  autocast: float32
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: kl_div(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean", bool log_target=False) -> Tensor
  doc: >-
    Kullback-Leibler divergence of `target` from the log-probabilities `self`. The reduction
    `"batchmean"` divides the sum by the length of the first dim.
  composite: losses.kl_div
  autocast: float32
  widens: true
  exports: [functional]
  samples:
    domain: positive
    calls:
      - x(2, 3), x(2, 3), reduction='batchmean'
      - x(3), x(3), reduction='sum', log_target=True

- name: poisson_nll_loss(Tensor self, Tensor target, bool log_input=True, bool full=False, bool? size_average=None, float eps=1e-08, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Negative log-likelihood of Poisson counts. `full` adds Stirling's form of the constant.
  composite: >-
    losses.poisson_nll(self, target, log_input, full, eps, losses.reduction_of(size_average, reduce,
    reduction))
  autocast: float32
  widens: true
  exports: [functional]
  samples: {domain: positive, calls: ["x(3), x(3)", "x(4), x(4), False, True"]}

- name: gaussian_nll_loss(Tensor self, Tensor target, Operand var, bool full=False, float eps=1e-06, str reduction="mean") -> Tensor
  doc: >-
    Negative log-likelihood of `target` under a normal law of mean `self`. `full` adds the constant.
  composite: losses.gaussian_nll
  autocast: {cuda: float32}
  widens: true
  exports: [functional]
  samples: {domain: positive, calls: ["x(2, 3), x(2, 3), fixed(x(2))"]}

- name: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`max(0, margin - target * (input1 - input2))`."
  composite: >-
    losses.margin_ranking(input1, input2, target, margin, losses.reduction_of(size_average, reduce,
    reduction))
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(4), x(4), x(4), 0.3"]}

- name: hinge_embedding_loss(Tensor self, Tensor target, float margin=1.0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`self` where the target is 1, and `max(0, margin - self)` where it is -1."
  composite: >-
    losses.hinge_embedding(self, target, margin, losses.reduction_of(size_average, reduce,
    reduction))
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(4), mask(4) * 2 - 1"]}

- name: cross_entropy(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, int ignore_index=-100, bool? reduce=None, str reduction="mean", float label_smoothing=0.0) -> Tensor
  doc: Cross entropy of logits along dim 1, against classes or their probabilities.
  composite: >-
    classification.cross_entropy(self, target, weight, ignore_index,
    losses.reduction_of(size_average, reduce, reduction), label_smoothing)
  autocast: float32
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(3), index(3)
      - x(2, 3), index(3, 2), label_smoothing=0.2
      - x(2, 3), x(2, 3), x(3)

- name: _cross_entropy(Tensor self, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: cross_entropy
  allocate: self.new_empty(target.shape if reduction == "none" else ())
  raises: true
  kernel: classification.picked_loss(self, target, weight, reduction, ignore_index, True)
  self: _cross_entropy_backward(grad, self, target, weight, reduction, ignore_index)
  target: non_differentiable
  weight: non_differentiable
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 3), index(3, 4), None, 'mean', -100
      - x(4, 3), index(3, 4), fixed(x(3)), 'none', 1
      - x(2, 3, 2), index(3, 2, 2), None, 'sum', 0

- name: _cross_entropy_backward(Tensor upstream, Tensor logits, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: cross_entropy_backward
  allocate: logits.new_empty(logits.shape)
  raises: true
  composite: classification.cross_entropy_backward
  dtypes: [float]
  samples: {calls: ["x(4), x(4, 3), index(3, 4), fixed(x(3)), 'none', 1"]}

- name: nll_loss(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, int ignore_index=-100, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Minus the log-probability, along dim 1, of each target class.
  composite: >-
    classification.nll_loss(self, target, weight, ignore_index, losses.reduction_of(size_average,
    reduce, reduction))
  autocast: float32
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3), index(3)"]}

- name: _nll_loss(Tensor self, Tensor target, Tensor? weight, str reduction, int ignore_index) -> Tensor
  primitive: nll_loss
  allocate: self.new_empty(target.shape if reduction == "none" else ())
  raises: true
  kernel: classification.picked_loss(self, target, weight, reduction, ignore_index, False)
  self: _nll_loss_backward(grad, target, weight, self.shape, reduction, ignore_index)
  target: non_differentiable
  weight: non_differentiable
  result: linear
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 3), index(3, 4), None, 'mean', -100
      - x(4, 3), index(3, 4), fixed(x(3)), 'none', 1
      - x(2, 3, 2), index(3, 2, 2), None, 'sum', 0

- name: _nll_loss_backward(Tensor upstream, Tensor target, Tensor? weight, int[] shape, str reduction, int ignore_index) -> Tensor
  primitive: nll_loss_backward
  allocate: upstream.new_empty(shape)
  raises: true
  composite: classification.nll_backward
  dtypes: [float]
  samples: {calls: ["x(), index(3, 4), None, (4, 3), 'mean', -100"]}

- name: multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: Mean over the classes of how far each comes within `margin` of the target's score.
  composite: >-
    margins.multi_margin(self, target, p, margin, weight, losses.reduction_of(size_average,
    reduce, reduction))
  autocast: float32
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 3), index(3, 2), 2"]}

- name: _multi_margin(Tensor self, Tensor target, bool squared, float margin) -> Tensor
  primitive: multi_margin
  allocate: self.new_empty(target.shape)
  raises: true
  kernel: margins.single_losses
  self: _multi_margin_backward(grad, self, target, squared, margin)
  target: non_differentiable
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(2, 3), index(3, 2), False, 1.0", "x(3, 4), index(4, 3), True, 0.5"]}

- name: _multi_margin_backward(Tensor upstream, Tensor scores, Tensor target, bool squared, float margin) -> Tensor
  primitive: multi_margin_backward
  allocate: scores.new_empty(scores.shape)
  raises: true
  composite: margins.single_backward
  widens: true
  dtypes: [float]
  samples:
    calls: ["x(2), x(2, 3), index(3, 2), False, 1.0", "x(3), x(3, 4), index(4, 3), True, 0.5"]

- name: multilabel_margin_loss(Tensor self, Tensor target, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`multi_margin_loss` for several target classes, listed up to the first -1."
  composite: >-
    margins.multilabel_margin(self, target, losses.reduction_of(size_average, reduce,
    reduction))
  autocast: float32
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 4), fixed(index(4, 2, 4) - 1)"]}

- name: _multilabel_margin(Tensor self, Tensor target) -> Tensor
  primitive: multilabel_margin
  allocate: self.new_empty(self.size(0))
  raises: true
  kernel: margins.multilabel_losses
  self: _multilabel_margin_slopes(self, target) * (grad.unsqueeze(1) / self.shape[1])
  target: non_differentiable
  batch: composed
  dtypes: [float]
  samples: &multilabel {calls: ["x(3, 4), index(5, 3, 4) - 1"]}

# For each score, the pairs within the margin that it raises, less those that it lowers.
- name: _multilabel_margin_slopes(Tensor self, Tensor target) -> Tensor
  primitive: multilabel_margin_slopes
  allocate: self.new_empty(self.shape)
  raises: true
  kernel: margins.multilabel_slopes
  self: zeros_like(grad)
  target: non_differentiable
  result: zeros_like(self_t)
  batch: composed
  dtypes: [float]
  samples: *multilabel

- name: multilabel_soft_margin_loss(Tensor self, Tensor target, Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`binary_cross_entropy_with_logits`, averaged over the last dim."
  composite: >-
    classification.multilabel_soft_margin(self, target, weight, losses.reduction_of(size_average,
    reduce, reduction))
  autocast: {cuda: float32}
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: ctc_loss(Tensor log_probs, Tensor targets, object input_lengths, object target_lengths, int blank=0, str reduction="mean", bool zero_infinity=False) -> Tensor
  doc: >-
    Minus the log-likelihood of each sequence of labels, over all its alignments to the frames. The
    scores need not be normalised.
  composite: ctc.ctc_loss
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - log_probs(3, 2, 3), fixed(index(2, 2, 1) + 1), (3, 2), (1, 1)
      - log_probs(3, 2, 3), fixed(index(2, 2, 2) + 1), fixed(index(2, 2) + 2), fixed(index(2, 2))

# The losses are float64. No sample that has an alignment has more than `longest` labels.
- name: _ctc_loss(Tensor self, Tensor targets, Tensor frames, Tensor labels, int blank, int longest) -> Tensor
  primitive: ctc_loss
  allocate: ctc.new_losses(self)
  raises: true
  kernel: ctc.losses
  self: _ctc_loss_backward(self, grad, targets, frames, labels, blank, longest)
  targets: non_differentiable
  frames: non_differentiable
  labels: non_differentiable
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(4, 2, 3), index(2, 2, 2) + 1, index(2, 2) + 3, index(3, 2), 0, 2"]}

- name: _ctc_loss_backward(Tensor scores, Tensor upstream, Tensor targets, Tensor frames, Tensor labels, int blank, int longest) -> Tensor
  primitive: ctc_loss_backward
  allocate: scores.new_empty(scores.shape)
  raises: true
  composite: ctc.backward
  dtypes: [float]
  samples:
    calls: ["x(4, 2, 3), x(2), index(2, 2, 2) + 1, index(2, 2) + 3, index(3, 2), 0, 2"]

- name: one_hot(Tensor tensor, int num_classes=-1) -> Tensor
  doc: A new last dim with 1 at each class and 0 elsewhere.
  composite: classification.one_hot
  exports: [functional]
  samples: {calls: ["fixed(index(3, 2, 2)), 4"]}

- name: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
  doc: Cosine of the angle between vectors along `dim`. Lengths count as at least `eps`.
  composite: distances.cosine_similarity
  autocast: {cuda: float32}
  widens: true
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(2, 3), x(3)"]}

- name: _directions(Tensor self, int dim, float eps, str floor) -> Tensor
  primitive: directions
  allocate: self.new_empty(self.shape)
  kernel: directions.by_operators(self, 2, (dim,), eps, floor)
  self: _directions_backward(grad, self, dim, eps, floor)
  widens: true
  batch: composed
  dtypes: [float]
  samples:
    calls: ["x(2, 3), 1, 1e-8, 'value'", "x(3, 2), 0, 0.5, 'soft'", "x(2, 3, 2), 1, 9.0, 'clamp'"]

- name: _directions_backward(Tensor upstream, Tensor vectors, int dim, float eps, str floor) -> Tensor
  primitive: directions_backward
  allocate: vectors.new_empty(vectors.shape)
  composite: directions.backward
  widens: true
  dtypes: [float]
  samples:
    calls:
      - x(2, 3), x(2, 3), 1, 1e-8, 'value'
      - x(3, 2), x(3, 2), 0, 0.5, 'soft'
      - x(2, 3, 2), x(2, 3, 2), 1, 9.0, 'clamp'

- name: pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False) -> Tensor
  doc: The `p`-norm of `x1 - x2 + eps` along the last dim.
  composite: distances.pairwise_distance
  autocast: {cuda: float32}
  widens: true
  exports: [function, functional]
  samples: {calls: ["x(2, 3), x(2, 3)"]}

- name: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: "`1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1."
  composite: >-
    distances.cosine_embedding(input1, input2, target, margin, losses.reduction_of(size_average,
    reduce, reduction))
  autocast: float32
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(3, 2), x(3, 2), mask(3) * 2 - 1"]}

- name: triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2, float eps=1e-06, bool swap=False, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
  doc: How far `negative` falls short of being `margin` further from the anchor than `positive`.
  composite: >-
    distances.triplet_margin((anchor, positive, negative), margin, p, eps, swap,
    losses.reduction_of(size_average, reduce, reduction))
  autocast: float32
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(2, 3), swap=True"]}

- name: triplet_margin_with_distance_loss(Tensor anchor, Tensor positive, Tensor negative, *, object distance_function=None, float margin=1.0, bool swap=False, str reduction="mean") -> Tensor
  doc: "`triplet_margin_loss` with any distance."
  composite: >-
    distances.triplet_with_distance((anchor, positive, negative), distance_function, margin, swap,
    reduction)
  autocast: {cuda: float32}
  exports: [functional]
  samples: {calls: ["x(2, 3), x(2, 3), x(2, 3)"]}

# == normalisation ==

- name: layer_norm(Tensor self, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  doc: Brings the last dims to mean 0 and variance 1, then scales and shifts each element.
  composite: normalisation.layer_norm
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(2, 2, 3), (2, 3), None, x(2, 3)"]}

- name: rms_norm(Tensor self, int[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: Divides the last dims by their root mean square, then scales each element.
  composite: normalisation.rms_norm
  autocast: {cuda: float32}
  exports: [function, functional]
  samples: {calls: ["x(2, 3), (3,), x(3)"]}

- name: group_norm(Tensor self, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  doc: Normalises each sample's groups of channels, then scales and shifts each channel.
  composite: normalisation.group_norm
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(2, 4, 2), 2, x(4)"]}

- name: batch_norm(Tensor self, Tensor? running_mean, Tensor? running_var, Tensor? weight=None, Tensor? bias=None, bool training=False, float momentum=0.1, float eps=1e-05) -> Tensor
  doc: >-
    Normalises each channel by the running statistics, or in training by those of the batch, towards
    which the running ones then move.
  composite: >-
    normalisation.channel_norm(self, (running_mean, running_var), weight, bias, training, momentum,
    eps, True)
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(4, 2), None, None, x(2), x(2), True
      - x(2, 2, 3), x(2), x(2, domain='positive'), x(2), x(2)

- name: instance_norm(Tensor self, Tensor? running_mean=None, Tensor? running_var=None, Tensor? weight=None, Tensor? bias=None, bool use_input_stats=True, float momentum=0.1, float eps=1e-05) -> Tensor
  doc: "`batch_norm` with statistics for each sample."
  composite: >-
    normalisation.channel_norm(self, (running_mean, running_var), weight, bias, use_input_stats,
    momentum, eps, False)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(2, 2, 3), weight=x(2)"]}

- name: _normalise(Tensor self, Tensor? weight, Tensor? bias, int[] layout, float eps, bool pooled, bool centred) -> (Tensor output, Tensor mean, Tensor var)
  primitive: normalise
  allocate: standardising.empty_results(self, layout, pooled)
  kernel: standardising.normalise
  self, weight, bias: >-
    _normalise_backward(grad, self, weight, mean, var, layout, eps, pooled, centred, *wanted)
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(2, 4), x(4), x(4), (2, 1, 4, 1), 0.01, False, True
      - x(2, 2, 3), x(2), x(2), (2, 2, 1, 3), 0.01, True, True
      - x(5, 2), x(2), x(2), (5, 2, 1, 1), 0.01, True, True
      - x(2, 4, 2), x(4), None, (2, 2, 2, 2), 0.01, False, True
      - x(2, 3), None, None, (2, 1, 3, 1), 0.01, False, False

# The moments are those of `values`. Passing them only spares measuring it again.
- name: _normalise_backward(Tensor self, Tensor values, Tensor? weight, Tensor? mean, Tensor? var, int[] layout, float eps, bool pooled, bool centred, bool wants_values, bool wants_weight, bool wants_bias) -> (Tensor for_values, Tensor for_weight, Tensor for_bias)
  primitive: normalise_backward
  allocate: standardising.empty_gradients(values, weight, wants_values, wants_weight, wants_bias)
  composite: standardising.normalise_backward
  dtypes: [float]
  samples:
    calls:
      - x(2, 4), x(2, 4), x(4), None, None, (2, 1, 4, 1), 0.01, False, True, True, True, True
      - x(5, 2), x(5, 2), x(2), None, None, (5, 2, 1, 1), 0.01, True, True, True, True, True

- name: _standardise(Tensor self, Tensor mean, Tensor scale, Operand weight, Operand bias) -> Tensor
  pointwise: (self - mean) * scale * weight + bias
  self: grad * scale * weight
  mean: -grad * scale * weight
  scale: grad * (self - mean) * weight
  weight: grad * (self - mean) * scale
  bias: grad
  inplace: false

- name: normalize(Tensor self, float? p=2.0, int[]? dim=1, float eps=1e-12) -> Tensor
  doc: Divides by the `p`-norm along `dim`, or by `eps` if that is larger.
  composite: distances.normalize
  autocast: {cuda: float32}
  widens: true
  exports: [functional]
  samples: {calls: ["x(2, 3)"]}

- name: local_response_norm(Tensor self, int size, float alpha=0.0001, float beta=0.75, float k=1.0) -> Tensor
  doc: Divides by `(k + alpha * mean square of size neighbouring channels) ** beta`.
  composite: local_response.local_response_norm
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 3, 2), 2, 0.5"]}

- name: _local_response(Tensor self, int size, float alpha, float beta, float k) -> Tensor
  primitive: local_response
  allocate: self.new_empty(self.shape)
  kernel: local_response.respond
  self: _local_response_backward(grad, self, size, alpha, beta, k)
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(2, 3, 2), 2, 0.5, 0.75, 1.0", "x(1, 2, 1), 7, 0.5, 0.5, 2.0"]}

- name: _local_response_backward(Tensor self, Tensor values, int size, float alpha, float beta, float k) -> Tensor
  primitive: local_response_backward
  allocate: values.new_empty(values.shape)
  composite: local_response.respond_backward
  dtypes: [float]
  samples: {calls: ["x(2, 3, 2), x(2, 3, 2), 2, 0.5, 0.75, 1.0"]}

# == convolution ==

- name: linear(Tensor self, Tensor weight, Tensor? bias=None) -> Tensor
  doc: "`self @ weight.T + bias`."
  kernel: linear_layers.linear
  autocast: lower
  self: linear_layers.input_backward(grad, weight)
  weight: linear_layers.weight_backward(grad, self)
  bias: grad
  batch: linear_layers.composed_linear(self, weight, bias)
  dtypes: [int, float, complex]
  exports: [functional]
  samples:
    calls:
      - x(2, 3), x(4, 3), x(4)
      - x(2, 2, 3), x(2, 3)
      - x(3), x(2, 3), x(2)
      - x(2, 3), x(3)
      - x(0, 3), x(2, 3), x(2)

- name: bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor
  doc: "`input1 @ weight[i] @ input2 + bias[i]` for each output `i`."
  composite: linear_layers.bilinear
  autocast: {cuda: widest}
  widens: true
  exports: [function, functional]
  samples: {calls: ["x(2, 3), x(2, 2), x(2, 3, 2), x(2)"]}

- name: _bilinear(Tensor self, Tensor other, Tensor weight) -> Tensor
  kernel: trilinear.forms
  self: _bilinear(grad, conj(other), conj(weight).transpose(0, 1))
  other: _bilinear(grad, conj(self), conj(weight).permute(2, 0, 1))
  weight: _bilinear_to_weight(grad, conj(self), conj(other))
  result: multilinear
  batch: composed
  dtypes: [int, float, complex]
  samples: {calls: ["x(2, 3), x(2, 1), x(2, 3, 1)", "x(0, 2), x(0, 2), x(1, 2, 2)"]}

- name: _bilinear_to_weight(Tensor self, Tensor first, Tensor second) -> Tensor
  kernel: trilinear.outer_sum
  self: _bilinear(conj(first), conj(second), grad)
  first: _bilinear(conj(self), conj(second), grad.transpose(0, 1))
  second: _bilinear(conj(self), conj(first), grad.permute(2, 0, 1))
  result: multilinear
  batch: composed
  dtypes: [int, float, complex]
  samples: {calls: ["x(2, 2), x(2, 3), x(2, 1)"]}

- name: conv1d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, object padding=0, int[] dilation=1, int groups=1) -> Tensor
  doc: Cross-correlation along the last dim. `padding` may also be 'valid' or 'same'.
  composite: convolution.conv(1, self, weight, bias, stride, padding, dilation, groups)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 3), x(1, 1, 2), x(1), padding='same'"]}

- name: conv2d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, object padding=0, int[] dilation=1, int groups=1) -> Tensor
  doc: Cross-correlation along the last two dims. `padding` may also be 'valid' or 'same'.
  composite: convolution.conv(2, self, weight, bias, stride, padding, dilation, groups)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 3), x(1, 1, 2, 2), x(1), padding='same'"]}

- name: conv3d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, object padding=0, int[] dilation=1, int groups=1) -> Tensor
  doc: Cross-correlation along the last three dims. `padding` may also be 'valid' or 'same'.
  composite: convolution.conv(3, self, weight, bias, stride, padding, dilation, groups)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2, 3), x(1, 1, 2, 2, 2), x(1), padding='same'"]}

- name: conv_transpose1d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv1d` as a map of its input.
  composite: >-
    convolution.conv_transpose(1, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 2), x(1, 1, 2), x(1), 2, 1, 1"]}

- name: conv_transpose2d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv2d` as a map of its input.
  composite: >-
    convolution.conv_transpose(2, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2), x(1, 1, 2, 2), x(1), 2, 1, 1"]}

- name: conv_transpose3d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv3d` as a map of its input.
  composite: >-
    convolution.conv_transpose(3, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
  autocast: lower
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2, 2), x(1, 1, 2, 2, 2), x(1), 2, 1, 1"]}

- name: _convolution(Tensor self, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor
  primitive: convolve
  allocate: correlation.empty_output(self, weight, stride, padding, dilation)
  kernel: correlation.convolve
  self: >-
    _convolution_to_input(grad, conj(weight), None, self.shape[2:], stride, padding, dilation,
    groups)
  weight: >-
    _convolution_to_weight(grad, conj(self), weight.shape[2:], stride, padding, dilation, groups)
  bias: correlation.bias_backward(grad)
  batch: composed
  dtypes: [int, float, complex]
  samples:
    calls:
      - x(2, 2, 4), x(4, 1, 3), x(4), (2,), (1,), (1,), 2
      - x(1, 2, 3, 2), x(1, 2, 2, 2), None, (1, 1), (0, 1), (2, 1), 1

- name: _convolution_to_input(Tensor self, Tensor weight, Tensor? bias, int[] size, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor
  primitive: convolve_to_input
  allocate: self.new_empty((self.shape[0], weight.shape[1] * groups, *size))
  kernel: correlation.to_input
  self: _convolution(grad, conj(weight), None, stride, padding, dilation, groups)
  weight: >-
    _convolution_to_weight(conj(self), grad, weight.shape[2:], stride, padding, dilation, groups)
  bias: correlation.bias_backward(grad)
  batch: composed
  dtypes: [int, float, complex]
  samples:
    calls:
      - x(2, 4, 2), x(4, 1, 3), x(2), (4,), (2,), (1,), (1,), 2
      - x(1, 1, 1, 3), x(1, 2, 2, 2), x(2), (3, 2), (1, 1), (0, 1), (2, 1), 1

- name: _convolution_to_weight(Tensor self, Tensor image, int[] kernel, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor
  primitive: convolve_to_weight
  allocate: self.new_empty((self.shape[1], image.shape[1] // groups, *kernel))
  kernel: correlation.to_weight
  self: _convolution(conj(image), grad, None, stride, padding, dilation, groups)
  image: >-
    _convolution_to_input(conj(self), grad, None, image.shape[2:], stride, padding, dilation,
    groups)
  result: multilinear
  batch: composed
  dtypes: [int, float, complex]
  samples:
    calls:
      - x(2, 4, 2), x(2, 2, 4), (3,), (2,), (1,), (1,), 2
      - x(1, 1, 1, 3), x(1, 2, 3, 2), (2, 2), (1, 1), (0, 1), (2, 1), 1

- name: functional_unfold(Tensor self, int[] kernel_size, int[] dilation=1, int[] padding=0, int[] stride=1) -> Tensor
  doc: The sliding windows of an image, each as a column.
  composite: unfold_fold.unfold
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2"]}

- name: fold(Tensor self, int[] output_size, int[] kernel_size, int[] dilation=1, int[] padding=0, int[] stride=1) -> Tensor
  doc: Sums columns into the windows of an image. It is the transpose of `unfold`.
  composite: unfold_fold.fold
  exports: [functional]
  samples: {calls: ["x(1, 4, 2), (2, 3), 2"]}

- name: _columns(Tensor self, int[] kernel, int[] stride, int[] padding, int[] dilation) -> Tensor
  kernel: unfold_fold.columns
  self: _from_columns(grad, self.shape[-len(kernel):], stride, padding, dilation)
  result: linear
  batch: composed
  dtypes: all
  node: Im2ColBackward0
  samples: {calls: ["x(2, 5), (2,), (2,), (1,), (2,)"]}

- name: _from_columns(Tensor self, int[] size, int[] stride, int[] padding, int[] dilation) -> Tensor
  kernel: unfold_fold.from_columns
  self: _columns(grad, self.shape[-2 * len(size):-len(size)], stride, padding, dilation)
  result: linear
  batch: composed
  dtypes: all
  node: Col2ImBackward0
  samples: {calls: ["x(2, 2, 3), (5,), (2,), (1,), (2,)"]}

# == pooling ==

- name: max_pool1d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, int[] dilation=1, bool ceil_mode=False, bool return_indices=False) -> object
  doc: The first largest value of each window of the last dim, and on request its flat index.
  composite: >-
    max_pooling.max_pool(1, self, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 3), 2, 1"]}

- name: max_pool2d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, int[] dilation=1, bool ceil_mode=False, bool return_indices=False) -> object
  doc: The first largest value of each window of the last two dims, and on request its flat index.
  composite: >-
    max_pooling.max_pool(2, self, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 3), 2, 1"]}

- name: max_pool3d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, int[] dilation=1, bool ceil_mode=False, bool return_indices=False) -> object
  doc: The first largest value of each window of the last three dims, and on request its flat index.
  composite: >-
    max_pooling.max_pool(3, self, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2, 3), 2, 1"]}

- name: _max_pool(Tensor self, int[] size, int[] kernel, int[] stride, int[] padding, int[] dilation) -> (Tensor values, Tensor indices)
  primitive: max_pool
  allocate: max_pooling.allocate(self, size)
  kernel: max_pooling.sliding_maxima
  self: >-
    _max_pool_backward(grad, indices, self.shape[-len(size):], kernel + stride + padding + dilation)
  batch: leading
  dtypes: [int, float]
  samples: &sliding
    calls:
      - x(2, 3, 4), (2, 2), (2, 2), (1, 2), (0, 0), (1, 1)
      - x(1, 5), (3,), (2,), (2,), (1,), (2,)

- name: _max_pool_values(Tensor self, int[] size, int[] kernel, int[] stride, int[] padding, int[] dilation) -> Tensor
  primitive: max_pool_values
  allocate: planes.empty(self, size)
  composite: _max_pool(self, size, kernel, stride, padding, dilation)[0]
  dtypes: [int, float]
  samples: *sliding

# Each index lies in its own window. If `windows` gives those, or they are `adaptive`, a GPU gathers,
# and needs no atomics.
- name: _max_pool_backward(Tensor self, Tensor indices, int[] lengths, int[] windows=(), bool adaptive=False) -> Tensor
  primitive: max_pool_backward
  allocate: planes.empty(self, lengths)
  raises: true
  composite: max_pooling.spread(self, indices, lengths)
  dtypes: [float]
  samples: {calls: ["x(2, 2, 2), index(6, 2, 2, 2), (2, 3)"]}

- name: adaptive_max_pool1d(Tensor self, object output_size, bool return_indices=False) -> object
  doc: "`max_pool1d` with windows that give `output_size`."
  composite: max_pooling.adaptive_max_pool(1, self, output_size, return_indices)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 3), 2"]}

- name: adaptive_max_pool2d(Tensor self, object output_size, bool return_indices=False) -> object
  doc: "`max_pool2d` with windows that give `output_size`."
  composite: max_pooling.adaptive_max_pool(2, self, output_size, return_indices)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 3), 2"]}

- name: adaptive_max_pool3d(Tensor self, object output_size, bool return_indices=False) -> object
  doc: "`max_pool3d` with windows that give `output_size`."
  composite: max_pooling.adaptive_max_pool(3, self, output_size, return_indices)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2"]}

- name: _adaptive_max_pool(Tensor self, int[] size) -> (Tensor values, Tensor indices)
  primitive: adaptive_max_pool
  allocate: max_pooling.allocate(self, size)
  kernel: max_pooling.adaptive_maxima
  self: _max_pool_backward(grad, indices, self.shape[-len(size):], (), True)
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(1, 3, 4), (2, 3)", "x(2, 4), (2,)"]}

- name: fractional_max_pool2d(Tensor self, int[] kernel_size, int[]? output_size=None, object output_ratio=None, bool return_indices=False, Tensor? _random_samples=None) -> object
  doc: "`max_pool2d` with random steps that give the output's size."
  composite: >-
    max_pooling.fractional_max_pool(2, self, kernel_size, output_size, output_ratio, return_indices,
    _random_samples)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(1, 2, 4), 2, (1, 2), _random_samples=fixed(x(1, 1, 2, domain='probability'))

- name: fractional_max_pool3d(Tensor self, int[] kernel_size, int[]? output_size=None, object output_ratio=None, bool return_indices=False, Tensor? _random_samples=None) -> object
  doc: "`max_pool3d` with random steps that give the output's size."
  composite: >-
    max_pooling.fractional_max_pool(3, self, kernel_size, output_size, output_ratio, return_indices,
    _random_samples)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(1, 2, 2, 4), 2, (1, 1, 2), _random_samples=fixed(x(1, 1, 3, domain='probability'))

- name: _fractional_max_pool(Tensor self, Tensor offsets, int[] size, int[] kernel) -> (Tensor values, Tensor indices)
  primitive: fractional_max_pool
  allocate: max_pooling.allocate(self, size)
  raises: true
  kernel: max_pooling.fractional_maxima
  self: _max_pool_backward(grad, indices, self.shape[-len(size):])
  offsets: non_differentiable
  batch: leading
  dtypes: [int, float]
  samples:
    calls:
      - x(2, 4, 6), fixed(x(2, 2, domain='probability')).to(float64), (2, 3), (2, 2)

- name: max_unpool1d(Tensor self, Tensor indices, int[] kernel_size, int[]? stride=None, int[] padding=0, int[]? output_size=None) -> Tensor
  doc: Puts the values of `max_pool1d` back at their indices, among zeros.
  composite: max_pooling.max_unpool(1, self, indices, kernel_size, stride, padding, output_size)
  autocast: {cpu: float32}
  exports: [functional]
  samples: {calls: ["x(1, 1), index(2, 1, 1), 2"]}

- name: max_unpool2d(Tensor self, Tensor indices, int[] kernel_size, int[]? stride=None, int[] padding=0, int[]? output_size=None) -> Tensor
  doc: Puts the values of `max_pool2d` back at their indices, among zeros.
  composite: max_pooling.max_unpool(2, self, indices, kernel_size, stride, padding, output_size)
  autocast: {cpu: float32}
  exports: [functional]
  samples: {calls: ["x(1, 2, 1), index(8, 1, 2, 1), 2"]}

- name: max_unpool3d(Tensor self, Tensor indices, int[] kernel_size, int[]? stride=None, int[] padding=0, int[]? output_size=None) -> Tensor
  doc: Puts the values of `max_pool3d` back at their indices, among zeros.
  composite: max_pooling.max_unpool(3, self, indices, kernel_size, stride, padding, output_size)
  autocast: {cpu: float32}
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 1), index(32, 1, 2, 2, 1), 2"]}

- name: avg_pool1d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
  doc: The mean of each window of the last dim.
  composite: >-
    mean_pooling.avg_pool(1, self, kernel_size, stride, padding, ceil_mode, count_include_pad, None)
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 3), 2, 2, 1"]}

- name: avg_pool2d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: The mean of each window of the last two dims.
  composite: >-
    mean_pooling.avg_pool(2, self, kernel_size, stride, padding, ceil_mode, count_include_pad,
    divisor_override)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 3), 2, 2, 1"]}

- name: avg_pool3d(Tensor self, int[] kernel_size, int[]? stride=None, int[] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: The mean of each window of the last three dims.
  composite: >-
    mean_pooling.avg_pool(3, self, kernel_size, stride, padding, ceil_mode, count_include_pad,
    divisor_override)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2, 2, 1"]}

- name: _avg_pool(Tensor self, int[] lengths, int[] size, int[] kernel, int[] stride, int[] padding, bool with_pad, int? divisor, bool transposed) -> Tensor
  primitive: avg_pool
  allocate: planes.empty(self, lengths if transposed else size)
  kernel: taps.avg_pool
  self: _avg_pool(grad, lengths, size, kernel, stride, padding, with_pad, divisor, not transposed)
  result: linear
  batch: leading
  dtypes: [float]
  samples:
    calls:
      - x(2, 3, 4), (3, 4), (2, 2), (2, 3), (1, 2), (0, 1), False, None, False
      - x(2, 2), (6,), (2,), (2,), (3,), (0,), True, 3, True

- name: adaptive_avg_pool1d(Tensor self, object output_size) -> Tensor
  doc: "`avg_pool1d` with windows that give `output_size`."
  composite: mean_pooling.adaptive_avg_pool(1, self, output_size)
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 3), 2"]}

- name: adaptive_avg_pool2d(Tensor self, object output_size) -> Tensor
  doc: "`avg_pool2d` with windows that give `output_size`."
  composite: mean_pooling.adaptive_avg_pool(2, self, output_size)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 3), 2"]}

- name: adaptive_avg_pool3d(Tensor self, object output_size) -> Tensor
  doc: "`avg_pool3d` with windows that give `output_size`."
  composite: mean_pooling.adaptive_avg_pool(3, self, output_size)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2"]}

- name: lp_pool1d(Tensor self, float norm_type, int[] kernel_size, int[]? stride=None, bool ceil_mode=False) -> Tensor
  doc: The root of the sum of powers in each window of the last dim.
  composite: mean_pooling.lp_pool(1, self, norm_type, kernel_size, stride, ceil_mode)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 3), 2, 2"]}

- name: lp_pool2d(Tensor self, float norm_type, int[] kernel_size, int[]? stride=None, bool ceil_mode=False) -> Tensor
  doc: The root of the sum of powers in each window of the last two dims.
  composite: mean_pooling.lp_pool(2, self, norm_type, kernel_size, stride, ceil_mode)
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 3), 2, 2"]}

- name: lp_pool3d(Tensor self, float norm_type, int[] kernel_size, int[]? stride=None, bool ceil_mode=False) -> Tensor
  doc: The root of the sum of powers in each window of the last three dims.
  composite: mean_pooling.lp_pool(3, self, norm_type, kernel_size, stride, ceil_mode)
  autocast: {cpu: float32}
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2, 2"]}

- name: _lp_pool(Tensor self, float p, int[] size, int[] kernel, int[] stride) -> Tensor
  primitive: lp_pool
  allocate: planes.empty(self, size)
  kernel: mean_pooling.root_of_sums
  self: _lp_pool_backward(grad, self, p, size, kernel, stride)
  batch: leading
  dtypes: [float]
  samples:
    domain: positive
    calls: ["x(2, 4), 3, (2,), (3,), (2,)", "x(3, 2), 1.5, (2, 1), (2, 2), (1, 1)"]

- name: _lp_pool_backward(Tensor grad_output, Tensor self, float p, int[] size, int[] kernel, int[] stride) -> Tensor
  primitive: lp_pool_backward
  allocate: self.new_empty(self.shape)
  composite: mean_pooling.root_of_sums_backward
  dtypes: [float]
  samples: {domain: positive, calls: ["x(2, 2), x(2, 4), 3, (2,), (3,), (2,)"]}

# == resampling ==

- name: pad(Tensor self, int[] pad, str mode="constant", float? value=None) -> Tensor
  doc: >-
    Extends or cuts both ends of the last dims, from the last back. The modes are 'constant',
    'reflect', 'replicate' and 'circular'.
  composite: padding.pad
  autocast: {cpu: inner}
  exports: [functional]
  samples:
    calls:
      - x(1, 3, 3), (2, 1, 0, -1), 'reflect'
      - x(2, 3), (2, 1), 'replicate'
      - x(2, 3), (1, 2), 'circular'

- name: _pad_with_copies(Tensor self, int[] pad, str mode) -> Tensor
  primitive: pad_with_copies
  allocate: padding.allocate(self, pad, 1)
  kernel: padding.with_copies
  autocast: {cpu: float32}
  self: _pad_with_copies_backward(grad, pad, mode)
  result: linear
  batch: leading
  dtypes: all
  samples: {calls: ["x(2, 3), (2, 1, 1, -1), 'reflect'", "x(2, 3), (-1, 2), 'circular'"]}

- name: _pad_with_copies_backward(Tensor self, int[] pad, str mode) -> Tensor
  primitive: pad_with_copies_backward
  allocate: padding.allocate(self, pad, -1)
  kernel: padding.with_copies_backward
  self: _pad_with_copies(grad, pad, mode)
  result: linear
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["x(2, 6), (2, 1, 1, -1), 'reflect'", "x(2, 5), (2, 1), 'replicate'"]}

- name: constant_pad_nd(Tensor self, int[] pad, Scalar value=0) -> Tensor
  doc: "`pad` with a constant."
  kernel: padding.constant
  self: padding.constant_backward(grad, pad)
  result: constant_pad_nd(self_t, pad)
  batch: composed
  dtypes: all
  exports: [function]
  samples: {calls: ["x(2, 3), (1, -1, 0, 2), 0.5"]}

- name: interpolate(Tensor self, object size=None, object scale_factor=None, str mode="nearest", bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False) -> Tensor
  doc: >-
    Resizes the dims after the channels. The modes are 'nearest', 'nearest-exact', 'linear',
    'bilinear', 'trilinear', 'bicubic', 'lanczos' and 'area'.
  composite: interpolation.interpolate
  autocast: {cuda: float32}
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(1, 1, 3), 5
      - x(1, 1, 2, 3), (3, 2), mode='bicubic'
      - x(1, 1, 2, 4), None, 0.5, 'bilinear', antialias=True

# A ratio says how many old pixels one new one covers, along the first resized dim, and so on.
- name: _resize(Tensor self, int[] lengths, int[] size, str mode, bool aligned, bool antialias, float ratio0, float ratio1, float ratio2, bool transposed) -> Tensor
  primitive: resize
  allocate: planes.empty(self, lengths if transposed else size)
  kernel: taps.resize
  self: _resize(grad, lengths, size, mode, aligned, antialias, ratio0, ratio1, ratio2, not transposed)
  result: linear
  batch: leading
  dtypes: [int, float]
  samples:
    calls:
      - x(2, 3, 4), (3, 4), (2, 5), 'bicubic', False, False, 1.5, 0.8, 0, False
      - x(2, 2), (5,), (2,), 'lanczos', False, True, 2.5, 0, 0, True

- name: _weighted(Tensor self, Tensor weight) -> Tensor
  pointwise: where(weight == 0, 0, self * weight)
  self: _weighted(grad, weight)
  weight: _weighted(self, grad)

- name: _joint_weight(Tensor self, Tensor other) -> Tensor
  pointwise: self * other
  self: _weighted(grad, other)
  other: _weighted(grad, self)

- name: grid_sample(Tensor self, Tensor grid, str mode="bilinear", str padding_mode="zeros", bool? align_corners=None) -> Tensor
  doc: Reads images or volumes at the grid's coordinates, which run from -1 to 1, x first.
  composite: grid_sampling.grid_sample
  autocast: {cpu: float32, cuda: widest}
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(1, 1, 2, 3), x(1, 1, 2, 2)
      - x(1, 1, 2, 3), x(1, 1, 1, 2), 'bicubic', 'reflection'

- name: _grid_sample(Tensor self, Tensor grid, str mode, str padding_mode, bool aligned) -> Tensor
  primitive: grid_sample
  allocate: grid_sampling.allocate(self, grid)
  kernel: grid_sampling.by_corners
  self, grid: _grid_sample_backward(grad, self, grid, mode, padding_mode, aligned, *wanted)
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(2, 2, 2, 3), x(2, 1, 2, 2), 'bicubic', 'border', True
      - x(1, 1, 2, 2, 2), x(1, 1, 1, 2, 3, domain='unit'), 'bilinear', 'zeros', False

- name: _grid_sample_backward(Tensor grad_output, Tensor self, Tensor grid, str mode, str padding_mode, bool aligned, bool for_self, bool for_grid) -> (Tensor grad_self, Tensor grad_grid)
  primitive: grid_sample_backward
  allocate: >-
    (self.new_empty(self.shape) if for_self else None,
    grid.new_empty(grid.shape) if for_grid else None)
  composite: grid_sampling.by_corners_backward
  dtypes: [float]
  samples:
    calls:
      - x(1, 2, 1, 2), x(1, 2, 2, 3), x(1, 1, 2, 2), 'bilinear', 'reflection', False, True, True

- name: affine_grid(Tensor theta, int[] size, bool? align_corners=None) -> Tensor
  doc: The grid with which `grid_sample` applies an affine map to each sample.
  composite: grid_sampling.affine_grid
  widens: true
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 3), (1, 1, 2, 3)"]}

- name: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
  doc: Spreads groups of channels over squares of pixels.
  composite: interpolation.pixel_shuffle
  exports: [function, functional]
  samples: {calls: ["x(4, 1, 2), 2"]}

- name: pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor
  doc: The inverse of `pixel_shuffle`.
  composite: interpolation.pixel_unshuffle
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 4), 2"]}

- name: channel_shuffle(Tensor self, int groups) -> Tensor
  doc: Interleaves the channels of equal groups.
  composite: interpolation.channel_shuffle
  exports: [function, functional]
  samples: {calls: ["x(1, 6, 1), 2"]}

# == embeddings ==

- name: embedding(Tensor self, Tensor weight, int? padding_idx=None, float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
  doc: >-
    The rows of `weight` at the given indices. Row `padding_idx` gets no gradient, and rows longer
    than `max_norm` are shortened in place.
  composite: embeddings.embedding
  exports: [functional]
  samples: {calls: ["index(3, 2, 2), x(3, 2)"]}

- name: _embedding(Tensor weight, Tensor indices, int? padding_idx, bool by_frequency) -> Tensor
  kernel: embeddings.look_up(weight, indices)
  weight: embeddings.look_up_backward(grad, indices, weight.shape, padding_idx, by_frequency)
  indices: non_differentiable
  batch: composed
  dtypes: all
  samples: {calls: ["x(3, 2), index(3, 5), None, False", "x(3, 2), index(3), None, False"]}

# Without `edges`, each index is a bag.
- name: _table_gradient(Tensor upstream, Tensor? scales, Tensor indices, Tensor? edges, int rows, bool mean, int? padding_idx, bool by_frequency) -> Tensor
  primitive: table_gradient
  allocate: upstream.new_empty(rows, upstream.size(1))
  raises: true
  composite: bags.table_gradient
  samples:
    calls:
      - x(5, 2), None, index(3, 5), None, 3, False, 1, True
      - x(2, 3), x(5), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 4, True, 0, True

- name: _shorten_rows_(Tensor self, Tensor indices, Tensor? edges, float limit, float p) -> Tensor
  primitive: shorten_rows
  raises: true
  kernel: embeddings.shorten_rows
  differentiable: false
  batch: composed
  dtypes: [float, complex]
  samples:
    calls:
      - x(4, 3), index(4, 5), None, 0.8, 2.0
      - x(4, 3), index(4, 5), fixed((index(1, 2) + 2).cumsum(0) - 2), 0.8, 1.5

- name: embedding_bag(Tensor self, Tensor weight, Tensor? offsets=None, float? max_norm=None, float norm_type=2, bool scale_grad_by_freq=False, str mode="mean", bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None) -> Tensor
  doc: >-
    The sum, mean or maximum of the embeddings in each bag: a row of indices, or those between two
    offsets.
  composite: bags.embedding_bag
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - index(3, 2, 2), x(3, 2)
      - index(4, 5), x(4, 2), fixed((index(1, 3) + 2).cumsum(0) - 2), mode='max', padding_idx=1

- name: _bag_sums(Tensor weight, Tensor? scales, Tensor indices, Tensor edges, bool mean, int? padding_idx, bool by_frequency) -> Tensor
  primitive: bag_sums
  allocate: weight.new_empty(edges.size(0) - 1, weight.size(1))
  raises: true
  kernel: bags.sums(weight, scales, indices, edges, mean, padding_idx)
  weight: >-
    _table_gradient(grad, scales, indices, edges, weight.shape[0], mean, padding_idx, by_frequency)
  scales: _bag_scales_gradient(grad, weight, indices, edges, padding_idx)
  indices: non_differentiable
  edges: non_differentiable
  batch: composed
  dtypes: [float]
  samples:
    calls:
      - x(4, 2), None, index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), True, 1, False
      - x(4, 2), x(5), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), False, None, False

- name: _bag_scales_gradient(Tensor upstream, Tensor weight, Tensor indices, Tensor edges, int? padding_idx) -> Tensor
  primitive: bag_scales_gradient
  allocate: weight.new_empty(indices.shape)
  raises: true
  composite: bags.scales_gradient
  dtypes: [float]
  samples: {calls: ["x(2, 3), x(4, 3), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 1"]}

# For each bag and column, the row of the first maximum or NaN; and which bags hold anything.
- name: _bag_argmax(Tensor weight, Tensor indices, Tensor edges, int? padding_idx) -> (Tensor chosen, Tensor filled)
  primitive: bag_argmax
  allocate: bags.new_choices(weight, edges)
  raises: true
  kernel: bags.argmax
  differentiable: false
  batch: composed
  dtypes: [float]
  samples: {calls: ["x(4, 3), index(4, 5), fixed((index(1, 3) + 2).cumsum(0) - 2), 1"]}

# == attention ==

- name: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, float? scale=None, bool enable_gqa=False) -> Tensor
  doc: >-
    `softmax(query @ key.mT * scale + attn_mask) @ value`. A boolean mask says where a query may
    look, and one that may look nowhere gives zeros. Memory grows with the length of the sequences,
    not with its square.
  composite: attention.scaled_dot_product
  autocast: lower
  dtypes: [float]
  exports: [functional]
  samples:
    calls:
      - x(2, 2, 2), x(3, 2), x(3, 1), mask(2, 3)
      - x(4, 1, 2), x(2, 2, 2), x(2, 2, 2), enable_gqa=True

- name: _attention(Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float scale) -> Tensor
  primitive: attend
  allocate: attention.empty_heads(query, value.shape[-1])
  kernel: attention.attend
  query, key, value: _attention_backward(grad, query, key, value, mask, causal, scale, *wanted)
  mask: attention.mask_backward(grad, query, key, value, mask, causal, scale)
  batch: composed
  dtypes: [float]
  node: ScaledDotProductAttentionBackward0
  samples:
    calls:
      - x(2, 3, 2), x(2, 3, 2), x(2, 3, 1), None, True, 0.5
      - x(2, 2), x(3, 2), x(3, 2), x(1, 3), False, 0.5

- name: _attention_backward(Tensor self, Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float scale, bool wants_query, bool wants_key, bool wants_value) -> (Tensor for_query, Tensor for_key, Tensor for_value)
  primitive: attend_backward
  allocate: attention.empty_gradients((query, key, value), (wants_query, wants_key, wants_value))
  composite: attention.attend_backward
  dtypes: [float]
  samples: {calls: ["x(2, 1), x(2, 2), x(3, 2), x(3, 1), x(2, 3), True, 0.5, True, True, True"]}

# Dropout that a kernel can repeat: a hash of the seed and a weight's place decides its fate.
- name: _dropping_attention(Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor seed, bool causal, float scale, float p) -> Tensor
  primitive: attend_dropping
  allocate: attention.empty_heads(query, value.shape[-1])
  kernel: attention.attend(query, key, value, mask, causal, scale, (seed, p))
  query, key, value: >-
    _dropping_attention_backward(grad, query, key, value, mask, seed, causal, scale, p, *wanted)
  mask: attention.mask_backward(grad, query, key, value, mask, causal, scale, (seed, p))
  seed: non_differentiable
  batch: composed
  dtypes: [float]
  node: ScaledDotProductDroppingAttentionBackward0
  samples: {calls: ["x(2, 2, 2), x(2, 3, 2), x(2, 3, 1), x(1, 1, 3), index(99), False, 0.5, 0.5"]}

- name: _dropping_attention_backward(Tensor self, Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor seed, bool causal, float scale, float p, bool wants_query, bool wants_key, bool wants_value) -> (Tensor for_query, Tensor for_key, Tensor for_value)
  primitive: attend_dropping_backward
  allocate: attention.empty_gradients((query, key, value), (wants_query, wants_key, wants_value))
  composite: >-
    attention.attend_backward(self, query, key, value, mask, causal, scale, wants_query, wants_key,
    wants_value, (seed, p))
  dtypes: [float]
  samples:
    calls:
      - x(3, 1), x(3, 2), x(3, 2), x(3, 1), None, index(99), True, 0.5, 0.5, True, True, True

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

# == recurrence ==

- name: _recur(Tensor self, Tensor weight, Tensor h, Tensor? c, Tensor? bias, str mode, int[] sizes, bool reverse) -> Tensor
  composite: _recurrence(self, weight, h, c, bias, mode, sizes, reverse)[0]
  autocast: lower
  widens: true
  dtypes: [float]
  samples: {calls: ["x(3, 4), x(4, 1), x(2, 1), x(2, 1), None, 'LSTM', (2, 1), True"]}

- name: _recurrence(Tensor self, Tensor weight, Tensor h, Tensor? c, Tensor? bias, str mode, int[] sizes, bool reverse) -> (Tensor states, Tensor gates)
  primitive: recur
  allocate: recurrence.empty_results(self, weight, mode)
  kernel: recurrence.recur
  self, weight, h, c, bias: >-
    recurrence_gradients.gradients(grad, self, weight, h, c, bias, states, gates, mode, sizes,
    reverse, wanted)
  batch: composed
  dtypes: [float]
  node: RecurBackward0
  samples:
    calls:
      - x(3, 4), x(4, 1), x(2, 1), x(2, 1), None, 'LSTM', (2, 1), True
      - x(3, 3), x(3, 1), x(2, 1), None, x(3), 'GRU', (2, 1), False
      - x(2, 2), x(2, 2), x(1, 2), None, None, 'RNN_TANH', (1, 1), False
      - x(2, 2), x(2, 2), x(1, 2), None, None, 'RNN_RELU', (1, 1), True

- name: _recurrence_backward(Tensor self, Tensor weight, Tensor h, Tensor? c, Tensor states, Tensor gates, str mode, int[] sizes, bool reverse, bool wants_first) -> (Tensor for_driven, Tensor for_recalled, Tensor for_h, Tensor for_c)
  primitive: recur_backward
  allocate: recurrence_gradients.empty_results(weight, h, gates, mode, wants_first)
  composite: recurrence_gradients.through_time
  widens: true
  dtypes: [float]
  samples:
    calls:
      - x(2, 3, 1), x(4, 1), x(2, 1), x(2, 1), x(2, 3, 1), x(3, 4), 'LSTM', (2, 1), True, True
      - x(1, 3, 1), x(3, 1), x(2, 1), None, x(1, 3, 1), x(3, 4), 'GRU', (2, 1), False, True

# The gates of recurrent cells. Each takes its gate's value before the sigmoid.
- name: _lstm_memory(Tensor self, Tensor keep, Tensor write, Tensor candidate) -> Tensor
  pointwise: self * sigmoid(keep) + sigmoid(write) * tanh(candidate)
  self: grad * sigmoid(keep)
  keep: grad * self * sigmoid(keep) * (1 - sigmoid(keep))
  write: grad * tanh(candidate) * sigmoid(write) * (1 - sigmoid(write))
  candidate: grad * sigmoid(write) * (1 - tanh(candidate) * tanh(candidate))
  inplace: false

- name: _lstm_output(Tensor self, Tensor read) -> Tensor
  pointwise: tanh(self) * sigmoid(read)
  self: grad * sigmoid(read) * (1 - tanh(self) * tanh(self))
  read: grad * tanh(self) * sigmoid(read) * (1 - sigmoid(read))
  inplace: false

- name: _gru_candidate(Tensor self, Tensor recalled, Tensor reset) -> Tensor
  pointwise: tanh(self + recalled * sigmoid(reset))
  self: grad * (1 - result * result)
  recalled: grad * (1 - result * result) * sigmoid(reset)
  reset: grad * (1 - result * result) * recalled * sigmoid(reset) * (1 - sigmoid(reset))
  inplace: false

- name: _gru_state(Tensor self, Tensor candidate, Tensor update) -> Tensor
  pointwise: candidate + (self - candidate) * sigmoid(update)
  self: grad * sigmoid(update)
  candidate: grad * (1 - sigmoid(update))
  update: grad * (self - candidate) * sigmoid(update) * (1 - sigmoid(update))
  inplace: false

# == sparse ==
# `cygrad/_ops/sparse/forms.py` has what other entries do with a sparse tensor. They all come down to
# operators on its values, between these two, of which each is the other's adjoint. `pattern` has the
# places of the entries. An entry that takes or gives a sparse tensor has tests of its own.

- name: _sparse(Tensor values, object pattern, object layout) -> Tensor
  kernel: headers.assemble
  values: stored.entries_at(grad, pattern, layout)
  result: linear
  batch: composed
  dtypes: all
  node: SparseBackward0
  samples: &own_tests {calls: []}

- name: _entries_at(Tensor self, object pattern, object layout) -> Tensor
  kernel: stored.gather(self, pattern)
  self: _sparse(grad, pattern, layout)
  result: linear
  batch: composed
  dtypes: all
  node: ValuesBackward0
  samples: *own_tests

- name: _sparse_embedding(Tensor weight, Tensor indices, int? padding_idx, bool by_frequency) -> Tensor
  kernel: embeddings.look_up(weight, indices)
  weight: embeddings.sparse_backward(grad, indices, weight.shape, padding_idx, by_frequency)
  indices: non_differentiable
  result: _embedding(weight_t, indices, padding_idx, by_frequency)
  batch: composed
  dtypes: all
  samples: *own_tests

- name: _sparse_times_dense(Tensor values, Tensor dense, object pattern) -> Tensor
  kernel: sparse_kernels.times_dense
  values: _sampled_product(grad, conj(dense), pattern)
  dense: _sparse_times_dense(conj(values), grad, sparse_kernels.transposed(pattern))
  result: multilinear
  batch: composed
  dtypes: all
  samples: {calls: ["x(4), x(3, 2), pattern([1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 1, 0])"]}

# The elements of `left @ right.T` at the pattern's places.
- name: _sampled_product(Tensor left, Tensor right, object pattern) -> Tensor
  kernel: sparse_kernels.sampled
  left: _sparse_times_dense(grad, conj(right), pattern)
  right: _sparse_times_dense(grad, conj(left), sparse_kernels.transposed(pattern))
  result: multilinear
  batch: composed
  dtypes: all
  samples: {calls: ["x(2, 4), x(3, 4), pattern([1, 0, 1], [0, 1, 1])"]}

# Of a, b and c in `c = a @ b`, the values at the places of the one that is `missing`, given the other
# two. For a or b they are those of the gradient, without conjugation.
- name: _sparse_times_sparse(Tensor first, Tensor second, object terms, int missing) -> Tensor
  kernel: sparse_terms.contract
  first: sparse_terms.backward(grad, second, terms, missing, 0)
  second: sparse_terms.backward(grad, first, terms, missing, 1)
  result: multilinear
  batch: composed
  dtypes: all
  samples: *own_tests

# As in `_solve`, the values are given beside their factors to receive the gradient.
- name: _sparse_solve(Tensor B, Tensor values, object factors, bool adjoint) -> Tensor
  kernel: sparse_solvers.solve_factored(B, factors, adjoint)
  B, values: sparse_solvers.backward(grad, values, result, factors, adjoint, wanted[1])
  result: sparse_solvers.tangent(B_t, values_t, values, result, factors, adjoint)
  batch: composed
  dtypes: [float, complex]
  samples: *own_tests

# `cygrad/_backends/cpu/kernels/sparse` explains these four.
- name: _group_by_key(Tensor keys, int count) -> (Tensor starts, Tensor order)
  primitive: group_by_key
  allocate: (keys.new_empty(count + 1), keys.new_empty(keys.shape))
  raises: true
  kernel: sparse_kernels.group_by_sorting
  differentiable: false
  batch: never
  dtypes: [int]
  samples: *own_tests

- name: _rows_product(Tensor values, Tensor dense, Tensor starts, Tensor columns, Tensor? order) -> Tensor
  primitive: rows_product
  allocate: values.new_empty(starts.size(0) - 1, dense.size(1))
  raises: true
  kernel: sparse_kernels.rows_product_by_library
  differentiable: false
  batch: never
  dtypes: [float, complex]
  samples: *own_tests

- name: _row_dots(Tensor left, Tensor right, Tensor rows, Tensor columns) -> Tensor
  primitive: row_dots
  allocate: left.new_empty(rows.shape)
  raises: true
  kernel: sparse_kernels.row_dots_in_runs
  differentiable: false
  batch: composed
  dtypes: all
  samples: *own_tests

- name: >-
    _sparse_terms(Tensor known, Tensor right, Tensor spans, Tensor right_columns,
    Tensor product_columns, bool to_left) -> Tensor
  primitive: sparse_terms
  allocate: known.new_empty(spans.size(1) if to_left else product_columns.size(0))
  raises: true
  kernel: sparse_terms.one_by_one
  differentiable: false
  batch: composed
  dtypes: all
  samples: *own_tests

- name: to_dense(Tensor self, dtype? dtype=None, *, bool? masked_grad=None) -> Tensor
  doc: The tensor with all its elements stored. A sparse one gets a gradient only where it has entries.
  composite: layouts.to_dense
  exports: [method]
  samples: *own_tests

- name: to_sparse(Tensor self, int? sparse_dim=None, *, object layout=None, int? dense_dim=None) -> Tensor
  doc: >-
    The tensor in a sparse layout, by default COO. Of a dense one it stores what is not zero; its last
    `dense_dim` dims stay dense.
  composite: layouts.to_sparse
  exports: [method]
  samples: *own_tests

- name: to_sparse_coo(Tensor self) -> Tensor
  doc: The tensor as a list of coordinates and values.
  composite: layouts.to_coo
  exports: [method]
  samples: *own_tests

- name: to_sparse_csr(Tensor self, int? dense_dim=None) -> Tensor
  doc: The matrix as compressed rows.
  composite: layouts.to_csr
  exports: [method]
  samples: *own_tests

- name: to_sparse_csc(Tensor self, int? dense_dim=None) -> Tensor
  doc: The matrix as compressed columns.
  composite: layouts.to_csc
  exports: [method]
  samples: *own_tests

- name: coalesce(Tensor self) -> Tensor
  doc: A COO tensor with its entries in order, and those at one place summed.
  composite: layouts.coalesce
  exports: [method]
  samples: *own_tests

- name: is_coalesced(Tensor self) -> object
  doc: Whether a COO tensor is known to be in order, with no place twice.
  composite: layouts.is_coalesced
  exports: [method]
  samples: *own_tests

- name: sparse_mask(Tensor self, Tensor mask) -> Tensor
  doc: The elements at the places that the sparse `mask` stores, in its layout.
  composite: layouts.sparse_mask
  exports: [method]
  samples: *own_tests

- name: values(Tensor self) -> Tensor
  doc: The stored values of a compressed or coalesced tensor, which share its memory and history.
  composite: layouts.values
  exports: [method]
  samples: *own_tests

- name: indices(Tensor self) -> Tensor
  doc: The coordinates of a coalesced COO tensor, with a column for each entry. They are read-only.
  composite: layouts.indices
  exports: [method]
  samples: *own_tests

- name: crow_indices(Tensor self) -> Tensor
  doc: Where each row of a CSR tensor starts among the entries, and where the last ends.
  composite: layouts.row_starts
  exports: [method]
  samples: *own_tests

- name: col_indices(Tensor self) -> Tensor
  doc: The column of each entry of a CSR tensor.
  composite: layouts.columns
  exports: [method]
  samples: *own_tests

- name: ccol_indices(Tensor self) -> Tensor
  doc: Where each column of a CSC tensor starts among the entries, and where the last ends.
  composite: layouts.column_starts
  exports: [method]
  samples: *own_tests

- name: row_indices(Tensor self) -> Tensor
  doc: The row of each entry of a CSC tensor.
  composite: layouts.rows
  exports: [method]
  samples: *own_tests

- name: sparse_dim(Tensor self) -> object
  doc: How many leading dims are indexed by the entries.
  composite: layouts.sparse_dim
  exports: [method]
  samples: *own_tests

- name: dense_dim(Tensor self) -> object
  doc: How many dims each stored value has.
  composite: layouts.dense_dim
  exports: [method]
  samples: *own_tests

- name: _values(Tensor self) -> Tensor
  doc: The values as they are stored, with no history.
  composite: layouts.raw_values
  exports: [method]
  samples: *own_tests

- name: _indices(Tensor self) -> Tensor
  doc: The coordinates of a COO tensor as they are stored.
  composite: layouts.raw_indices
  exports: [method]
  samples: *own_tests

- name: _nnz(Tensor self) -> object
  doc: The number of stored entries.
  composite: layouts.count
  exports: [method]
  samples: *own_tests

- name: spmm(Tensor self, Tensor mat2) -> Tensor
  doc: "`mm`, under the name that it has for sparse matrices."
  composite: mm(self, mat2)
  autocast: inner
  exports: [function]
  samples: {calls: ["x(2, 3), x(3, 2)"]}

# == additions ==
# Entries that are appended here get a module of their own, which builds in seconds.
