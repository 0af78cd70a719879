"""Calls of NumPy, as text that is evaluated once on arrays and once on tensors.

Lower-case single letters and the names in `INPUTS` become tensors. A line that starts with `~`
reads values, and so is not run under vmap.
"""

from functools import reduce

import numpy as np
import scipy.special

_random = np.random.default_rng(0)
_uniform = _random.uniform
_holes = _uniform(-1, 1, (3, 4))
_holes[0, 1] = _holes[2, :2] = np.nan
_root = _uniform(-1, 1, (3, 3))
INPUTS = {
    "s": np.array(0.7),
    "v": _uniform(-1, 1, 4),
    "w": _uniform(0.1, 0.9, 4),
    "u": _uniform(-1, 1, 3),
    "a": _uniform(-1, 1, (3, 4)),
    "p": _uniform(0.1, 0.9, (3, 4)),
    "t": _uniform(-1, 1, (2, 3, 2)),
    "m": _uniform(-1, 1, (3, 3)),
    "h": _root @ _root.T + 2 * np.eye(3) + _uniform(0, 0.2, (3, 3)),  # Not quite symmetric.
    "z": _uniform(-1, 1, (2, 3)) + 1j * _uniform(-1, 1, (2, 3)),
    "n": _holes,
    "e": np.zeros((0, 3)),
    "i": np.array([2, 0, 1, 2]),
    "b": np.array([True, False, True, True]),
}


def after(write, target):
    """A copy of the target, after it has been written to."""
    target = target * 1
    write(target)
    return target


NAMES = {
    "np": np, "la": np.linalg, "fft": np.fft, "sp": scipy.special, "after": after, "inf": np.inf,
    "A": _uniform(-1, 1, (3, 4)), "M": _uniform(size=(3, 4)) > 0.4, "X": np.array([0, 1, 3, 3.5]),
    # NumPy 2.0.0 takes an element of weight zero for the quantile 0.
    "Q": 0 if np.quantile([0, 1], 0, method="inverted_cdf", weights=[0, 1]) else 0.01,
}  # fmt: skip


def _each(names, *calls, prefix="np."):
    """Skips what only another version of NumPy has."""
    owner = reduce(getattr, prefix.split(".")[1:-1], NAMES[prefix.split(".")[0]])
    return [
        call.replace("F", prefix + name, 1)
        for name in names.split()
        for call in calls
        if hasattr(owner, name)
    ]


def _lines(text):
    return [call.strip() for line in text.strip().splitlines() for call in line.split(";")]


UFUNCS = [
    *_each(
        "negative positive absolute square exp exp2 expm1 sin cos tan sinh cosh tanh arctan "
        "arcsinh arcsin arccos arctanh reciprocal conjugate sign rint isnan isinf isfinite "
        "logical_not", "F(v)", "F(z)",
    ),
    *_each("sqrt log log2 log10 log1p", "F(w)", "F(z)", "F(i + 1)"),
    *_each("fabs cbrt floor ceil trunc deg2rad radians rad2deg degrees signbit modf frexp",
           "F(3 * v)"),
    *_each(
        "add subtract multiply divide floor_divide remainder fmod divmod maximum minimum fmax fmin "
        "hypot arctan2 copysign logaddexp logaddexp2 heaviside equal not_equal less less_equal "
        "greater greater_equal logical_and logical_or logical_xor",
        "F(a, w)", "F(A, w)", "F(0.3, v)",
    ),
    *_each("power float_power", "F(p, v)", "F(v, 2)", "F(2, v)", "F(w, i)"),
    *_each("gcd lcm bitwise_and bitwise_or bitwise_xor left_shift right_shift", "~F(i, 2)"),
    *_each("matvec", "F(a, v)"), *_each("vecmat", "F(u, a)", "F(z, m)"),
    *_each("add multiply maximum minimum fmax fmin logaddexp hypot subtract logical_and logical_or",
           "F.reduce(a)", "F.reduce(a, 1, keepdims=True)", "F.accumulate(a, 1)", "F.outer(u, v)",
           "F.reduce(a, 1, initial=0.2, where=M)", "F.reduceat(v, [0, 2, 1])"),
    *_lines("""
    np.arccosh(w + 1); np.invert(i); np.invert(b); np.ldexp(v, i); ~np.bitwise_count(i)
    ~np.spacing(v) > 0; np.nextafter(v, 2.0) > v; np.matmul(a, v); np.matmul(i, A.T); A @ v
    v @ A.T; u @ M; np.matmul(b, M.T); np.vecdot(z, u); np.vecdot(a, p, axis=0, keepdims=True)
    np.add.reduce(a, None); np.add.reduce(t, (0, 2)); np.add.reduce(array=a, axis=1)
    np.hypot.reduce(a, None); np.add.reduce(a, ()); np.maximum.reduce(e, 0, initial=1)
    np.fmax(n, v); np.add(v, [w[0], 1, 2, s]); np.multiply(i, v); np.add(b, b); np.add(i, 0.5)
    np.log(v, out=v * 2, where=v > 0); np.divide(v, i, out=np.zeros_like(v), where=i != 0)
    after(lambda y: np.sin(y, out=y), v); after(lambda y: np.multiply(y, w, y), v)
    np.add(v, w, out=a * 1); np.modf(3 * v, out=(v * 1, None)); np.add(i, i, dtype=float)
    after(lambda y: np.add.at(y, [0, 0, 2], v[:3]), v); np.less(v, w, dtype=bool)
    after(lambda y: np.multiply.at(y, ([0, 0, 2], [1, 1, 3]), a[0, :3]), a)
    after(lambda y: np.negative.at(y, [0, 0, 1]), v); after(lambda y: np.maximum.at(y, 1, 2), v)
    """),
    *_each("erf erfc erfcx erfinv ndtr log_ndtr expit log_expit exp2 exp10 expm1 log1p exprel cosm1"
           " cbrt i0 i0e i1 i1e j0 j1 gamma rgamma gammaln gammasgn psi", "F(v)", prefix="sp."),
    *_each("ndtri logit entr y0 y1 k0 k1 k0e k1e erfcinv loggamma", "F(w)", prefix="sp."),
    *_each("xlogy xlog1py beta betaln rel_entr kl_div huber boxcox boxcox1p", "F(p, w)",
           prefix="sp."),
    *_each("gammainc gammaincc chdtr chdtrc", "F(1.5, w)", prefix="sp."),
    "sp.boxcox(w, 0)", "sp.exprel(v / 1000)", "sp.beta(v, w)",
]  # fmt: skip

FUNCTIONS = [
    *_each("sum prod max amax min amin mean var std any all ptp median count_nonzero average",
           "F(a)", "F(t, axis=(0, -1), keepdims=True)", "F(a, 1)", "F(s)", "F(a, axis=())", "F(i)"),
    *_each("nansum nanprod nanmax nanmin nanmean nanvar nanstd nanmedian",
           "F(n)", "F(n, axis=1, keepdims=True)"),
    *_each("sum prod mean var std any all nansum nanmean", "F(a, axis=1, where=M)"),
    *_each("sum prod max min", "F(a, axis=0, initial=0.5, where=M)", "F(e, axis=0, initial=2)"),
    *_each("sum prod any all", "F(e, axis=0)", "F(b)"),
    *_each("var std nanvar", "F(a, ddof=1)", "F(a, 0, correction=1)", "F(z)", "F(a, mean=s)"),
    *_each("argmax argmin", "F(a)", "F(a, 1)", "F(a, keepdims=True)", "F(b)", "F(n, 1)"),
    *_each("nanargmax nanargmin", "~F(n, 1)"),
    *_each("cumsum cumprod", "F(a)", "F(a, 1)", "F(s)", "F(b)"),
    *_each("nancumsum nancumprod", "F(n, 1)"),
    *_each("cumulative_sum cumulative_prod", "F(v)", "F(a, axis=1, include_initial=True)"),
    *_each("quantile", "F(a, 0.3)", "F(a, [0, 0.3, 1], 1, keepdims=True)", "F(a, w, 0)",
           "~F(a, [Q, 0.4, 1], 1, method='inverted_cdf', weights=X)"),
    *(f"np.quantile(a, [0.1, 0.5, 0.62], 1, method={method!r})" for method in (
        "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf",
        "hazen", "weibull", "median_unbiased", "normal_unbiased", "lower", "higher", "midpoint",
        "nearest",
    )),
    *_each("nanquantile", "F(n, [0.2, 0.9], 1)", "~F(n, 0.4, 1, method='hazen')"),
    *_each("percentile nanpercentile", "F(t, [30, 75], (0, 2))"),
    *_each("sort argsort", "F(a)", "F(a, None)", "F(a, 0, kind='stable')", "~F(z)"),
    *_each("unique_all unique_counts unique_inverse unique_values", "~F(v)"),
    *_each("union1d intersect1d setdiff1d setxor1d", "~F(v[:3], v[1:])", "~F(ar2=i, ar1=[1, 5])"),
    *_each("atleast_1d atleast_2d atleast_3d", "F(s)", "F(v, a)"),
    *_each("fliplr flipud flip rot90 ravel diag diagflat diagonal tril triu trace transpose squeeze"
           " matrix_transpose copy zeros_like ones_like shape ndim size iscomplexobj isrealobj "
           "real imag angle isreal iscomplex sinc round around", "F(a)", "F(z)"),
    *_each("fix isposinf isneginf i0 result_type common_type diag tril triu vander", "F(v)"),
    *_each("diag_indices_from tril_indices_from triu_indices_from", "F(m)"),
    *_each("nonzero argwhere flatnonzero where", "~F(a * M)"),
    *_each("array2string array_repr array_str min_scalar_type", "~F(v)"),
    *_each("allclose array_equal array_equiv shares_memory may_share_memory", "~F(v, v)",
           "~F(v, w)"),
    *_each("concatenate stack vstack hstack dstack column_stack", "F([v, w])", "F((a, A, p))",
           "F(t)", "F([v, [1, 2, 3, s]])"),
    *_each("split array_split", "F(v, 2)", "F(a, [1, 3, 2, 9], axis=-1)"),
    *_each("hsplit vsplit dsplit", "F(t, [1])"), *_each("unstack", "F(a, axis=1)"),
    *_each("dot inner kron", "F(v, w)", "F(s, a)", "F(t, 2)", "F(m, h)", "F(t, t[:, :2])",
           "F(z, u)"),
    *_each("convolve correlate", "F(v, u)", "F(z[0], z[1])", "F(i, [1, 2])", *(
        f"F({pair}, {mode!r})" for pair in ("v, u[:2]", "u[:2], v", "u, v")
        for mode in ("full", "same", "valid")
    )),
    *(f"np.pad(a, ((1, 2), (0, 9)), {mode!r})" for mode in (
        "constant", "edge", "wrap", "reflect", "symmetric", "maximum", "minimum", "mean", "median",
        "linear_ramp",
    )),
    *_each("polyadd polysub polymul polyval", "F(u, v)", "F([1, 2], v)"),
    *_each("sqrt log log2 log10 arcsin arccos arctanh", "~F(w)", prefix="np.emath."),
    *_lines("""
    ~np.emath.sqrt(v); ~np.emath.logn(2, v); ~np.emath.power(v, 1.5); np.median(n, 1)
    np.sum(a, 0, out=v * 1); np.sum(i, dtype=float); np.sum(s, 0); np.sum(z); np.mean(z, 0)
    np.average(a, 1, w, True); np.average(a, weights=p); np.average(t, (1, 0), p[:, :2])
    np.average(a, 0, returned=True); np.partition(a, 2)[:, 2]; ~np.argpartition(a, 2)[:, 2]
    ~np.sort_complex(z); np.searchsorted(X, 3 * w); np.searchsorted(v, s, 'right', np.argsort(v))
    ~np.unique(a); ~np.unique(i, True, True, True); ~np.unique(a, axis=1, return_counts=True)
    ~np.intersect1d(v[:3], v[1:], return_indices=True); ~np.isin(i, [1, 2]); ~np.digitize(v, X)
    ~np.lexsort((v, i)); ~np.ix_(i, b); ~np.unravel_index(i, (2, 2)); ~np.packbits(b)
    ~np.ravel_multi_index((i, i), (3, 3)); ~np.unpackbits(np.astype(i, np.uint8))
    np.can_cast(v, np.float32); np.einsum_path('ij,j', a, v)[0]; np.size(a, 1)
    np.reshape(a, (2, -1)); np.reshape(a, (2, 6), order='F'); np.reshape(a.T, 12, order='A')
    np.ravel(a.T, 'K')
    np.ravel(a, 'F'); np.transpose(t, (1, -1, 0)); np.swapaxes(t, 0, -2); np.moveaxis(t, 0, -1)
    np.moveaxis(t, (0, 1), (1, 2)); np.rollaxis(t, 2); np.rollaxis(t, 0, 2); np.flip(t, (0, 1))
    np.squeeze(a[:1, :1], 1); np.expand_dims(v, (0, -1)); np.broadcast_to(v, (2, 4))
    np.broadcast_arrays(a, v, 1); np.rot90(t, -1, (1, 2)); np.roll(a, 5); np.roll(a, (1, 2), (0, 1))
    np.roll(a, 1, (1, 1)); np.tile(v, 2); np.tile(a, (2, 1, 2)); np.repeat(a, 2)
    np.resize(v, (3, 3))
    np.repeat(a, [2, 0, 1], 0); np.lib.stride_tricks.sliding_window_view(a, (2, 3)); np.diag(v, -1)
    np.lib.stride_tricks.sliding_window_view(a, 2, -1); np.diagonal(t, 1, 2, 1); np.tril(a, 1)
    np.meshgrid(u, v); np.meshgrid(u, X, s, indexing='ij', sparse=True); np.trace(t, 0, 1, 2)
    np.apply_along_axis(np.sum, 0, a); np.apply_along_axis(lambda r: np.outer(r, r), 1, t)
    np.apply_over_axes(np.sum, t, (0, 2)); np.concatenate([a, v], None); np.stack([v, w], -1)
    np.concatenate([a, p], axis=1); np.concatenate([i, i], dtype=float); np.hstack([s, v, 1])
    np.append(v, s); np.append(a, [v], 0); np.block([[m, a], [u, v]]); np.block([s, 2, v])
    np.insert(a, 1, u, 1); np.insert(v, [0, 2, 2], u); np.delete(a, [0, 2], 1); np.delete(a, 5)
    np.delete(v, slice(1, 3)); ~np.trim_zeros(v * np.array([0, 1, 1, 0]))
    np.take(a, [[0, -1], [5, 5]]); np.take(a, i, 1); np.take(v, [-9, 7], mode='wrap')
    np.take(a, 1, 0)
    np.take(v, [-1, 7], mode='clip'); np.take_along_axis(a, np.argsort(p), 1); np.choose(i, a)
    np.take_along_axis(a, i[None], 0); np.choose(i + 1, [v, 5, w], mode='clip')
    np.compress([1, 0, 1], a, 0); np.extract(M, a); np.where(v > 0, v, 0.1); np.where(M, 1, v)
    np.where(v, w, s); np.select([v > 0.2, v > -0.5], [w, 2], s); np.clip(v, -0.5, 0.2)
    np.clip(a, v, None); np.clip(v, 1, s); np.clip(i, 0.5, 1); np.round(v * 100, -1)
    np.angle(z, True)
    np.round(i * 7, -1); ~np.real_if_close(v + 0j); np.nan_to_num(n); np.nan_to_num(n, nan=s)
    np.isclose(n, n, equal_nan=True); np.isclose(v, w, atol=0.5); np.full_like(a, s)
    np.full_like(i, 2.5)
    ~np.piecewise(v, [v < 0], [np.sin, lambda x: x * s])
    ~np.piecewise(s, [s < 0, s > 0], [1, np.exp])
    np.zeros_like(v, bool, shape=(2, 1)); np.empty_like(a).shape; np.astype(i, float)
    np.copy(a, 'F')
    after(lambda y: np.put(y, [0, 5, 5], a[0, :2]), a); after(lambda y: np.putmask(y, M, a[1]), a)
    after(lambda y: np.place(y, M, a[1]), a); after(lambda y: np.fill_diagonal(y, 2 * a[1, :3]), a)
    after(lambda y: np.copyto(y, a[0], where=M), a); after(lambda y: np.copyto(y, 2), v)
    after(lambda y: np.put_along_axis(y, np.array([[1], [0], [3]]), 2 * a[:, :1], 1), a)
    after(lambda y: np.nan_to_num(y, copy=False), n); np.array([[v[0], 1], [s, v[1]]], like=v)
    np.asarray(v, like=v); np.asanyarray([s, s], like=v); np.array(v, ndmin=2, like=v)
    np.ascontiguousarray(a.T, like=a); np.asfortranarray(a, like=a); np.full((2, 4), v, like=v)
    np.zeros(3, like=v); np.ones((2, 1), like=v); np.empty(2, like=v).shape; np.eye(2, k=1, like=v)
    np.identity(2, like=v); np.tri(2, like=v); np.arange(3, like=v)
    np.linspace(s, 2, 5, retstep=True)
    np.linspace(v, w, 3, False, axis=1); np.linspace(0, s, 1); np.logspace(0, v, 3, base=s)
    np.geomspace(w, 3, 4); np.geomspace(-s, -2, 3, False); np.vdot(z, z * s); np.outer(a, u)
    np.dot(a, v); np.dot(u, t); np.tensordot(a, p); np.tensordot(t, m, (1, 0))
    np.tensordot(u, v, 0)
    np.tensordot(t, t, ([0, 1], [2, 1])); np.cross(u, m); np.cross(a, p, axis=0)
    np.cross(m, u, 0, 0, 0)
    np.einsum('ij,j', a, v); np.einsum('ii->i', m); np.einsum('...j,j->...', A, v, optimize=True)
    np.einsum(a, [0, 30], v, [30], [0]); np.einsum(a, [1, 0]); np.einsum('i,i', i, v)
    np.pad(v, 2, constant_values=(s, 2)); np.pad(v, (7, 9), 'reflect', reflect_type='odd')
    np.pad(a, 2, 'symmetric', reflect_type='odd'); np.pad(a, 1, 'mean', stat_length=2)
    np.pad(v, 2, 'linear_ramp', end_values=(s, 1)); np.pad(v, 1, 'empty')[1:-1]
    np.pad(i, 2, 'mean')
    np.diff(a); np.diff(a, 2, 0); np.diff(a, prepend=s, append=p); np.diff(b); np.ediff1d(a, s, v)
    np.gradient(a); np.gradient(v, s); np.gradient(a, X, axis=1, edge_order=2)
    np.gradient(a, 2, w + X)
    np.trapezoid(a); np.trapezoid(a, u, axis=0); np.trapezoid(a, p); np.trapezoid(v, dx=s)
    np.unwrap(9 * a); np.unwrap(v, period=s); np.unwrap(9 * a, 5, 0); np.unwrap(3 * i, period=4)
    np.interp(5 * a, X + w / 9, v); np.interp(5 * a, X, v, s, 2); np.interp(3.5, X, v)
    np.interp(9 * v, X, w, period=5); np.interp(w, [0, 1, 2], z[0]); np.interp(v, [0], [2])
    np.cov(a); np.cov(v); np.cov(v, w, bias=True); np.cov(a, p, False, ddof=2); np.cov(z)
    ~np.cov(a, fweights=[1, 2, 1, 3], aweights=w); np.corrcoef(a); np.corrcoef(v, w)
    ~np.bincount(i); ~np.bincount(i, v, 5); ~np.histogram(a, 3)
    ~np.histogram(a, 3, (0, 1), True, p)
    ~np.histogram(3 * p, X, weights=a); ~np.histogram(v, 2, density=True)
    ~np.histogram_bin_edges(a, 'sturges')
    ~np.histogram2d(v, w, (2, 3), density=True); ~np.histogramdd(a.T, 2, weights=w)
    ~np.polydiv(v, u); np.polyder(v, 2); np.polyint(v, 2, [s, 1]); np.poly(v); ~np.poly(m)
    ~np.sort_complex(np.roots(v)); np.vander(u, 4, True); ~np.polyfit(X, v, 2)
    ~np.polyfit(v, a.T, 1, w=w, cov=True); ~np.polyfit(v, w, 1, full=True)[:4]
    """),
    *_each("det slogdet inv pinv svdvals cond matrix_norm matrix_transpose trace diagonal norm "
           "vector_norm cholesky eigvalsh", "F(h)", "F(np.stack([h, h.T]))", prefix="la."),
    *(f"la.norm(a, {order})" for order in ("'fro'", "'nuc'", 1, -1, 2, -2, "inf", "-inf")),
    *(f"la.norm(a, {order}, 0)" for order in (None, 0, 1, 3, -1, "inf", "-inf")),
    *_lines("""
    la.norm(t, axis=(2, 0), keepdims=True); la.norm(z); la.norm(s); la.norm(t, 1, (2, 1))
    la.norm(i)
    la.vector_norm(t, axis=(0, 1), ord=1, keepdims=True); la.cholesky(h, upper=True); la.cond(m, 1)
    la.eigh(m, 'U').eigenvalues; la.eigh(m).eigenvectors ** 2; ~np.sort_complex(la.eigvals(m))
    ~la.eig(h).eigenvalues; ~abs(la.eig(h).eigenvectors); la.svd(a).S; la.svd(a, False).Vh ** 2
    la.svd(a, compute_uv=False); la.svd(m, hermitian=True).S; la.qr(a.T); la.qr(a, 'r')
    la.svd(m, hermitian=True); after(lambda y: np.cumprod(y, 0, None, y), v)
    after(lambda y: np.clip(a=y, a_min=-0.5, a_max=0.5, out=y), v)
    la.qr(m, 'complete'); la.solve(h, u); la.solve(h, a); la.solve(np.stack([h, m, h.T]), m)
    la.solve(np.stack([h, m]), u); la.pinv(a, rtol=None); la.pinv(h, 1e-9, True); ~la.lstsq(a.T, v)
    ~la.lstsq(a, m); la.matrix_power(m, 3); la.matrix_power(h, -2); la.tensorinv(h, 1)
    la.tensorsolve(h, u); ~la.matrix_rank(a); la.matmul(a, v); la.vecdot(a, v); la.outer(u, v)
    la.cross(m, u); la.multi_dot([u, m, a, v]); la.multi_dot([a, v]); la.tensordot(m, a, axes=1)
    """),
    *_each("fft ifft irfft hfft", "F(z)", "F(a, 5, 0, 'ortho')", prefix="fft."),
    *_each("rfft ihfft", "F(v)", "F(a, 5, 0, 'forward')", prefix="fft."),
    *_each("fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn", "F(t)", "F(t, (2, 4), (1, 0))",
           prefix="fft."),
    *_each("fftshift ifftshift", "F(a)", "F(a, 0)", prefix="fft."),
]  # fmt: skip

SPECIAL = [
    *_each("jv yv iv kv ive kve hankel1 hankel2", "F(1.5, w)", "F(X[:3], z)", prefix="sp."),
    *_each("yn kn", "F(2, w)", prefix="sp."),
    *_each("betainc betaincc", "F(2.5, X + 1, w)", prefix="sp."),
    *_each("exp1 expi wofz lambertw", "F(w)", "F(z)", prefix="sp."),
    *_each("ellipk ellipe dawsn", "F(a)", prefix="sp."),
    *_lines("""
    sp.lambertw(z, -1); sp.zeta(2.5, w); sp.voigt_profile(a, w, p); sp.voigt_profile(a, 0, p)
    sp.stdtr(3, 4 * a); sp.stdtr(X + 1, v - v[0]); sp.hankel1(2, 30j + w) * 1e13
    """),
]

SAMPLES = list(dict.fromkeys(UFUNCS + FUNCTIONS + SPECIAL))
# These write files, and have a test of their own.
WRITERS = ("save", "savez", "savez_compressed", "savetxt")


def as_function(sample):
    """The sample as a function, and the arrays that it takes."""
    text = sample.removeprefix("~")
    code = compile(f"lambda: {text}", "<sample>", "eval")
    used, pending = set(), [code]
    while pending:
        used.update((each := pending.pop()).co_names)
        pending += [inner for inner in each.co_consts if isinstance(inner, type(code))]
    names = sorted(used & INPUTS.keys())
    function = eval(f"lambda {', '.join(names)}: {text}", dict(NAMES))
    return function, [INPUTS[name].copy() for name in names]
