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
  self: grad * conj(exponent * pow(where((self == 0) & (exponent == 0), 1, self), exponent - 1))
  exponent: grad * conj(result * log(where((self == 0) & (real(exponent) >= 0), 1, self)))
  dtypes: [int, float, complex]
  samples: {domain: positive}

- name: square(Tensor self) -> Tensor
  doc: "`self * self`."
  composite: pow(self, 2)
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
  self: grad * conj(exp(self))
  dtypes: [float, complex]
  exports: [function, method, special]

- name: log(Tensor self) -> Tensor
  doc: Natural logarithm.
  pointwise: log(self)
  self: grad / conj(self)
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log2(Tensor self) -> Tensor
  doc: Logarithm to base 2.
  pointwise: log2(self)
  self: grad / conj(self * log(2))
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log10(Tensor self) -> Tensor
  doc: Logarithm to base 10.
  pointwise: log10(self)
  self: grad / conj(self * log(10))
  dtypes: [float, complex]
  samples: {domain: positive}

- name: log1p(Tensor self) -> Tensor
  doc: "`log(1 + self)`, accurate near zero."
  pointwise: log1p(self)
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
  self: grad * conj(1 + result * result)
  dtypes: [float, complex]
  samples: {domain: unit}

- name: asin(Tensor self) -> Tensor
  doc: Inverse sine.
  pointwise: asin(self)
  self: grad / conj(sqrt((1 - self) * (1 + self)))
  dtypes: [float, complex]
  aliases: [arcsin]
  samples: {domain: unit}

- name: acos(Tensor self) -> Tensor
  doc: Inverse cosine.
  pointwise: acos(self)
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
  self: grad * _ratio_or_zero(_ratio_or_zero(other, hypot(self, other)), hypot(self, other))
  other: -grad * _ratio_or_zero(_ratio_or_zero(self, hypot(self, other)), hypot(self, other))
  aliases: [arctan2]
  samples: {domain: nonzero}

- name: sinh(Tensor self) -> Tensor
  doc: Hyperbolic sine.
  pointwise: sinh(self)
  self: grad * conj(cosh(self))
  dtypes: [float, complex]

- name: cosh(Tensor self) -> Tensor
  doc: Hyperbolic cosine.
  pointwise: cosh(self)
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

# == additions ==
# Entries that are appended here get a module of their own, which builds in seconds.
