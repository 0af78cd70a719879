# == fourier ==

- name: _fft(Tensor self, int[] dims, bool inverse, str scaling) -> Tensor
  kernel: ffts.whole
  self: _fft(grad, dims, not inverse, ffts.opposite(scaling))
  result: linear
  batch: leading
  dtypes: [float, complex]
  node: FftC2CBackward0
  samples: {calls: ["x(2, 3), (-1, -2), False, 'backward'", "x(0, 2), (-1,), True, 'ortho'"]}

- name: _rfft(Tensor self, int[] dims, str scaling) -> Tensor
  kernel: ffts.to_half
  self: ffts.to_half_backward(grad, self.shape, dims, scaling)
  result: linear
  batch: leading
  dtypes: [float]
  node: FftR2CBackward0
  samples: {calls: ["x(4, 3), (-1, -2), 'forward'", "x(5), (-1,), 'ortho'"]}

- name: _irfft(Tensor self, int[] dims, int length, str scaling) -> Tensor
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
  exports: [fft]
  samples: &signal {calls: ["x(2, 3), 4"]}

- name: fft_fft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`fftn`, by default along the last two dims."
  composite: fft_fftn(self, s, dim, norm)
  exports: [fft]
  samples: &image {calls: ["x(3, 2), (2, 3)"]}

- name: fft_fftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`fft` along several dims, with the lengths `s`."
  composite: ffts.transform("fft", self, s, dim, norm)
  exports: [fft]
  samples: &volume {calls: ["x(2, 2, 2)"]}

- name: fft_ifft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The inverse of `fft`."
  composite: ffts.along("ifft", self, n, dim, norm)
  exports: [fft]
  samples: *signal

- name: fft_ifft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`ifftn`, by default along the last two dims."
  composite: fft_ifftn(self, s, dim, norm)
  exports: [fft]
  samples: *image

- name: fft_ifftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`ifft` along several dims, with the lengths `s`."
  composite: ffts.transform("ifft", self, s, dim, norm)
  exports: [fft]
  samples: *volume

- name: fft_rfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The half of a real signal's `fft` that has no negative frequencies."
  composite: ffts.along("rfft", self, n, dim, norm)
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *signal

- name: fft_rfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`rfftn`, by default along the last two dims."
  composite: fft_rfftn(self, s, dim, norm)
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *image

- name: fft_rfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`rfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("rfft", self, s, dim, norm)
  dtypes: [bool, int, float]
  exports: [fft]
  samples: *volume

- name: fft_irfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The inverse of `rfft`. Without `n`, the signal's length is taken to be even."
  composite: ffts.along("irfft", self, n, dim, norm)
  exports: [fft]
  samples: *signal

- name: fft_irfft2(Tensor self, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor
  doc: "`irfftn`, by default along the last two dims."
  composite: fft_irfftn(self, s, dim, norm)
  exports: [fft]
  samples: *image

- name: fft_irfftn(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor
  doc: "`irfft` along several dims, with the lengths `s`. Only the last of them is halved."
  composite: ffts.transform("irfft", self, s, dim, norm)
  exports: [fft]
  samples: *volume

- name: fft_hfft(Tensor self, int? n=None, int dim=-1, str? norm=None) -> Tensor
  doc: "The real `fft` of a Hermitian signal of `n` points, given its first half."
  composite: ffts.along("hfft", self, n, dim, norm)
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
  samples: {calls: ["x(6), 4, 2, 3, x(3), return_complex=True"]}

- name: istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) -> Tensor
  doc: The signal whose `stft` is closest to the input. The windows must cover every sample.
  composite: stft_istft.istft
  dtypes: [complex]
  samples: {calls: ["x(3, 3), 4, 2"]}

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
  dtypes: [float]
  exports: [function, functional]
  samples: {calls: ["x(1, 2, 2, 3), 2, 1"]}

- name: _max_pool(Tensor self, int[] size, int[] kernel, int[] stride, int[] padding, int[] dilation) -> (Tensor values, Tensor indices)
  primitive: max_pool
  allocate: max_pooling.allocate(self, size)
  kernel: max_pooling.sliding_maxima
  self: _max_pool_backward(grad, indices, self.shape[-len(size):])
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

- name: _max_pool_backward(Tensor self, Tensor indices, int[] lengths) -> Tensor
  primitive: max_pool_backward
  allocate: planes.empty(self, lengths)
  raises: true
  composite: max_pooling.spread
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
  dtypes: [float]
  exports: [functional]
  samples: {calls: ["x(1, 2, 2, 3), 2"]}

- name: _adaptive_max_pool(Tensor self, int[] size) -> (Tensor values, Tensor indices)
  primitive: adaptive_max_pool
  allocate: max_pooling.allocate(self, size)
  kernel: max_pooling.adaptive_maxima
  self: _max_pool_backward(grad, indices, self.shape[-len(size):])
  batch: leading
  dtypes: [float]
  samples: {calls: ["x(1, 3, 4), (2, 3)", "x(2, 4), (2,)"]}

- name: fractional_max_pool2d(Tensor self, int[] kernel_size, int[]? output_size=None, object output_ratio=None, bool return_indices=False, Tensor? _random_samples=None) -> object
  doc: "`max_pool2d` with random steps that give the output's size."
  composite: >-
    max_pooling.fractional_max_pool(2, self, kernel_size, output_size, output_ratio, return_indices,
    _random_samples)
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
  exports: [functional]
  samples: {calls: ["x(1, 1), index(2, 1, 1), 2"]}

- name: max_unpool2d(Tensor self, Tensor indices, int[] kernel_size, int[]? stride=None, int[] padding=0, int[]? output_size=None) -> Tensor
  doc: Puts the values of `max_pool2d` back at their indices, among zeros.
  composite: max_pooling.max_unpool(2, self, indices, kernel_size, stride, padding, output_size)
  exports: [functional]
  samples: {calls: ["x(1, 2, 1), index(8, 1, 2, 1), 2"]}

- name: max_unpool3d(Tensor self, Tensor indices, int[] kernel_size, int[]? stride=None, int[] padding=0, int[]? output_size=None) -> Tensor
  doc: Puts the values of `max_pool3d` back at their indices, among zeros.
  composite: max_pooling.max_unpool(3, self, indices, kernel_size, stride, padding, output_size)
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

