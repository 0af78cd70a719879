// Fourier transforms of many lines whose lengths have small factors. SciPy does the others.
#include "kernels/fourier/butterflies.h"
#include "kernels/reduce/dims.h"

namespace cygrad::cpu::fourier {
namespace {

using reducing::Lines;

constexpr int64_t LONGEST = 8192;  // Beyond it the points leave the cache.
constexpr int64_t FEWEST_LINES = 8, TINY = 512;

bool is_real(int dtype) { return REALS >> dtype & 1; }

// Between points and an array's lines, a few points at a time so that they stay in the cache. Where
// the array's are far apart, the processor cannot foresee the next.
void move_points(Tile points, Tile lines, int64_t n, int64_t count, bool outwards) {
    constexpr int64_t FEW = 16;
    const bool is_across = lines.step < lines.pitch;
    for (int64_t first = 0; first < n; first += FEW) {
        const int64_t rows = smaller(FEW, n - first);
        for (int64_t i = FEW; is_across && i < smaller(2 * FEW, n - first); i++) {
            for (int64_t at = 0; at < count * lines.step; at += 64) {
                __builtin_prefetch(lines.data + i * lines.pitch + at, 0, 2);
            }
        }
        if (!outwards) {
            transfer(points, lines, rows, count);
        } else if (is_across) {
            transfer(lines, points, rows, count);
        } else {
            transfer({lines.data, lines.pitch, lines.step, lines.dtype},
                     {points.data, points.pitch, points.step, points.dtype}, count, rows);
        }
        points.data += FEW * points.pitch, lines.data += FEW * lines.pitch;
    }
}

// Along one dim of two dense arrays, which may be the same. Where one is shorter than the transform,
// it holds the half of a spectrum that the rest mirrors.
template <class T>
void transform_along(const Array& out, const Array& in, int64_t dim, bool inverse, T scale) {
    typedef std::complex<T> Z;
    constexpr int64_t WIDTH = POINT_BYTES / sizeof(Z);
    constexpr int COMPLEX = sizeof(T) == 4 ? COMPLEX64 : COMPLEX128;
    const Lines from(in, dim), to(out, dim);
    const int64_t n = std::max(from.length, to.length), inner = from.inner;
    const Plan<T> plan(n, inverse);
    // Lines are taken side by side along the last dims, or else along the first.
    const int64_t across = inner > 1 ? inner : from.outer, groups = parts_of(across, WIDTH);
    const int64_t tasks = groups * (inner > 1 ? from.outer : 1), room = n * 2 * WIDTH;
    share<T>(tasks, workers_for(16.0 * sizeof(T) * in.numel), 2 * room, [&](int64_t task, T* own) {
        const int64_t first = task % groups * WIDTH, count = smaller(WIDTH, across - first);
        auto tile = [&](const Array& array, int64_t length) -> Tile {
            const int64_t size = itemsize(array.dtype);
            if (inner == 1)
                return {array.data + first * length * size, length * size, size, array.dtype};
            return {array.data + (task / groups * length * inner + first) * size, size, inner * size,
                    array.dtype};
        };
        const Tile points = dense_tile(own, COMPLEX, WIDTH),
                   results = dense_tile(own + room, COMPLEX, WIDTH);
        if (count < WIDTH) std::fill_n(own, room, T(0));
        move_points(points, tile(in, from.length), from.length, count, false);
        Z* values = reinterpret_cast<Z*>(own);
        if (is_real(out.dtype)) {
            // A real signal has no imaginary part at the ends of its half.
            for (int64_t j = 0; j < WIDTH; j++) values[j].imag(0);
            for (int64_t j = 0; j < WIDTH && n % 2 == 0; j++) values[n / 2 * WIDTH + j].imag(0);
        }
        for (int64_t k = from.length; k < n; k++) {
            for (int64_t j = 0; j < WIDTH; j++)
                values[k * WIDTH + j] = std::conj(values[(n - k) * WIDTH + j]);
        }
        transform(plan, results.data, points.data, POINT_BYTES, count * sizeof(Z));
        if (scale != 1) {
            vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
                const T factor = scale;
                for (T *each = own + room, *end = each + to.length * 2 * WIDTH; each < end; each++)
                    *each *= factor;
            });
        }
        move_points(results, tile(out, to.length), to.length, count, true);
    });
}

// The last of the dims is the one that is halved, if one of the two arrays is real.
void transform_all(const Array& out, const Array& in, Ints dims, bool inverse, std::string_view norm) {
    double points = 1;
    for (int64_t dim : dims) points *= double(std::max(Lines(in, dim).length, Lines(out, dim).length));
    const double scale = norm == "ortho"                  ? 1 / std::sqrt(points)
                         : (norm == "forward") != inverse ? 1 / points
                                                          : 1;
    Scratch scratch;
    const bool to_real = is_real(out.dtype);
    const Array between = to_real && dims.count > 1 ? scratch.like(in, in.dtype) : out;
    for (int64_t done = 0; done < dims.count; done++) {
        const bool is_last = done == dims.count - 1;
        const Array &target = is_last ? out : between, &source = done ? between : in;
        const int64_t dim = dims[to_real ? done : dims.count - 1 - done];
        if (out.dtype == FLOAT32 || out.dtype == COMPLEX64) {
            transform_along(target, source, dim, inverse, float(is_last ? scale : 1));
        } else {
            transform_along(target, source, dim, inverse, is_last ? scale : 1);
        }
    }
}

bool plan_transform(const Launch& launch, Routine&) {
    if (!launch.operands[0] || !launch.operands[1]) return false;
    const Array &out = *launch.operands[0], &in = *launch.operands[1];
    const int64_t count = launch.words[0].integer;
    uint64_t seen = 0;
    if (count == 0 || out.ndim != in.ndim) return false;
    for (int64_t i = 1; i <= count; i++) {
        const int64_t dim = launch.words[i].integer;
        if (dim >= 0 || dim < -in.ndim || seen >> ~dim & 1) return false;
        seen |= uint64_t(1) << ~dim;
        const Lines lines(in, dim);
        const int64_t n = std::max(lines.length, Lines(out, dim).length);
        const int64_t side_by_side = lines.inner > 1 ? lines.inner : lines.outer;
        if (n > LONGEST || !has_small_factors(n)) return false;
        if (side_by_side < FEWEST_LINES && in.numel > TINY) return false;
    }
    return true;
}

// That `half` is the spectrum of `whole`, with only half of it along the dim if that is given.
void require_spectrum(Operand half, Operand whole, std::optional<int64_t> dim) {
    const bool is_single = whole->dtype == FLOAT32 || whole->dtype == COMPLEX64;
    int64_t shape[MAX_DIMS];
    std::copy_n(whole->shape, whole->ndim, shape);
    if (dim) shape[whole->ndim + *dim] = whole.size(int(*dim)) / 2 + 1;
    require(dim ? is_real(whole->dtype) : BLAS_DTYPES >> whole->dtype & 1);
    half.require_shape(is_single ? COMPLEX64 : COMPLEX128, whole->ndim, shape);
}

void fft(DenseOut out, DenseIn in, Ints dims, bool inverse, std::string_view norm) {
    require_spectrum(out, in, {});
    transform_all(out, in, dims, inverse, norm);
}
CYGRAD_KERNEL(fft).dtypes(BLAS_DTYPES).cost(32).plan(plan_transform);

void rfft(DenseOut out, DenseIn in, Ints dims, std::string_view norm) {
    require_spectrum(out, in, dims[dims.count - 1]);
    transform_all(out, in, dims, false, norm);
}
CYGRAD_KERNEL(rfft).dtypes(REALS).cost(32).plan(plan_transform);

void irfft(DenseOut out, DenseIn in, Ints dims, int64_t, std::string_view norm) {
    require_spectrum(in, out, dims[dims.count - 1]);
    transform_all(out, in, dims, true, norm);
}
CYGRAD_KERNEL(irfft).dtypes(BLAS_DTYPES & ~REALS).cost(32).plan(plan_transform);

}  // namespace
}  // namespace cygrad::cpu::fourier
