# == normalisation ==

- name: layer_norm(Tensor self, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  doc: Brings the last dims to mean 0 and variance 1, then scales and shifts each element.
  composite: normalisation.layer_norm
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(2, 2, 3), (2, 3), None, x(2, 3)"]}

- name: rms_norm(Tensor self, int[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: Divides the last dims by their root mean square, then scales each element.
  composite: normalisation.rms_norm
  exports: [function, functional]
  samples: {calls: ["x(2, 3), (3,), x(3)"]}

- name: group_norm(Tensor self, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  doc: Normalises each sample's groups of channels, then scales and shifts each channel.
  composite: normalisation.group_norm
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
  exports: [function, functional]
  samples: {calls: ["x(1, 3), x(1, 1, 2), x(1), padding='same'"]}

- name: conv2d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, object padding=0, int[] dilation=1, int groups=1) -> Tensor
  doc: Cross-correlation along the last two dims. `padding` may also be 'valid' or 'same'.
  composite: convolution.conv(2, self, weight, bias, stride, padding, dilation, groups)
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 3), x(1, 1, 2, 2), x(1), padding='same'"]}

- name: conv3d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, object padding=0, int[] dilation=1, int groups=1) -> Tensor
  doc: Cross-correlation along the last three dims. `padding` may also be 'valid' or 'same'.
  composite: convolution.conv(3, self, weight, bias, stride, padding, dilation, groups)
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2, 3), x(1, 1, 2, 2, 2), x(1), padding='same'"]}

- name: conv_transpose1d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv1d` as a map of its input.
  composite: >-
    convolution.conv_transpose(1, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
  exports: [function, functional]
  samples: {calls: ["x(1, 2), x(1, 1, 2), x(1), 2, 1, 1"]}

- name: conv_transpose2d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv2d` as a map of its input.
  composite: >-
    convolution.conv_transpose(2, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2), x(1, 1, 2, 2), x(1), 2, 1, 1"]}

- name: conv_transpose3d(Tensor self, Tensor weight, Tensor? bias=None, int[] stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1) -> Tensor
  doc: The transpose of `conv3d` as a map of its input.
  composite: >-
    convolution.conv_transpose(3, self, weight, bias, stride, padding, output_padding, groups,
    dilation)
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

# == attention ==

- name: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, float? scale=None, bool enable_gqa=False) -> Tensor
  doc: >-
    `softmax(query @ key.mT * scale + attn_mask) @ value`. A boolean mask says where a query may
    look, and one that may look nowhere gives zeros. Memory grows with the length of the sequences,
    not with its square.
  composite: attention.scaled_dot_product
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

# == recurrence ==

- name: _recur(Tensor self, Tensor weight, Tensor h, Tensor? c, Tensor? bias, str mode, int[] sizes, bool reverse) -> Tensor
  composite: _recurrence(self, weight, h, c, bias, mode, sizes, reverse)[0]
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

