// Average pooling and resizing, from `lengths` to `size`, or with `transposed` their gradients.
// The maps are those of `_ops/resampling/taps.py`.
#include <math.h>

#include "kernels/nn/separable.h"

namespace cygrad::cpu::planes {
namespace {

struct WindowMean {
    static constexpr Weights WEIGHTS = EQUAL;
    int64_t length, width, step, pad;
    bool with_pad;
    std::optional<int64_t> divisor;

    Span span(int64_t i) const {
        int64_t start = i * step - pad;
        return {std::max<int64_t>(start, 0), std::min(start + width, length)};
    }

    double weight(int64_t i, int64_t) const {
        if (divisor) return 1.0 / *divisor;
        if (with_pad) return 1.0 / std::min(width, length + 2 * pad - i * step);
        return 1.0 / (span(i).end - span(i).first);
    }
};

struct AdaptiveMean {
    static constexpr Weights WEIGHTS = EQUAL;
    int64_t length, count;

    Span span(int64_t i) const { return adaptive_span(i, count, length); }
    double weight(int64_t i, int64_t) const { return 1.0 / (span(i).end - span(i).first); }
};

// Of a value that is not negative.
double nearest_whole(double value) { return double(int64_t(value + 0.5)); }

int64_t floor_of(double value) { return int64_t(value) - (double(int64_t(value)) > value); }

// A product of a rounded ratio, made exact if it is a whole number.
double snapped(double value) {
    double whole = nearest_whole(value);
    return fabs(value - whole) <= 0x1p-50 * whole ? whole : value;
}

struct Nearest {
    static constexpr Weights WEIGHTS = ONE_INPUT;
    int64_t length;
    double ratio, shift;

    Span span(int64_t i) const {
        int64_t source = std::min(int64_t(snapped((i + shift) * ratio)), length - 1);
        return {source, source + 1};
    }
    double weight(int64_t, int64_t) const { return 1; }
};

double cubic(double distance, double a) {
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * (distance * distance) + 1;
    return distance < 2 ? a * (distance - 1) * ((distance - 2) * (distance - 2)) : 0;
}

template <bool CUBIC>
struct Interpolated {
    static constexpr Weights WEIGHTS = VARYING;
    int64_t length;
    double ratio, shift;

    double place(int64_t i) const {
        double found = snapped(2 * (i + shift) * ratio) / 2 - shift;
        return CUBIC ? found : std::clamp<double>(found, 0, length - 1);
    }
    int64_t inside(int64_t source) const { return std::clamp<int64_t>(source, 0, length - 1); }

    Span span(int64_t i) const {
        int64_t below = floor_of(place(i));
        return {inside(below - CUBIC), inside(below + 1 + CUBIC) + 1};
    }

    double weight(int64_t i, int64_t source) const {
        double at = place(i), total = 0;
        if (!CUBIC) return 1 - fabs(source - at);
        if (0 < source && source < length - 1) return cubic(fabs(source - at), -0.75);
        // An end stands for what lies beyond it too.
        for (int64_t below = floor_of(at), tap = below - 1; tap <= below + 2; tap++) {
            if (inside(tap) == source) total += cubic(fabs(tap - at), -0.75);
        }
        return total;
    }
};

// Interpolation whose filter widens as the image shrinks: linear, cubic or Lanczos, by its radius.
struct Filtered {
    static constexpr Weights WEIGHTS = VARYING;
    int64_t length;
    double ratio, stretch;
    int radius;
    std::vector<double> totals;

    Filtered(int64_t length, int64_t count, double ratio, int radius)
        : length(length), ratio(ratio), stretch(std::max(ratio, 1.0)), radius(radius),
          totals(count) {
        for (int64_t i = 0; i < count; i++) {
            for (auto [j, end] = span(i); j < end; j++) totals[i] += response(i, j);
            if (totals[i] == 0) totals[i] = 1;
        }
    }

    Span span(int64_t i) const {
        auto edge = [&](int side) {
            double place = (i + 0.5) * ratio + side * radius * stretch + 0.5;
            return int64_t(std::clamp<double>(place, 0, length));
        };
        return {edge(-1), edge(1)};
    }

    double response(int64_t i, int64_t source) const {
        double distance = fabs(source + 0.5 - (i + 0.5) * ratio) / stretch;
        // Each filter is zero at whole distances, where rounding must not leave a weight for a NaN.
        double whole = nearest_whole(distance);
        bool on_zero = whole > 0 && fabs(distance - whole) * stretch <= 0x1p-48 * length;
        if (on_zero || distance >= radius) return 0;
        if (radius < 3) return radius == 1 ? 1 - distance : cubic(distance, -0.5);
        double angle = M_PI * distance;
        return angle < 1e-9 ? 1 : 3 * sin(angle) * sin(angle / 3) / (angle * angle);
    }

    double weight(int64_t i, int64_t source) const { return response(i, source) / totals[i]; }
};

// Before any map is made, since its work grows with these.
void require_sizes(Operand out, Operand source, Ints lengths, Ints size, bool transposed) {
    require(lengths.count == size.count);
    Planes(source, size.count).require_dims(transposed ? size : lengths);
    Planes(out, size.count).require_dims(transposed ? lengths : size);
}

void avg_pool(DenseOut out, DenseIn source, Ints lengths, Ints size, Ints kernel, Ints stride,
              Ints padding, bool with_pad, std::optional<int64_t> divisor, bool transposed) {
    require_sizes(out, source, lengths, size, transposed);
    Axis axes[3];
    for (int dim = 0; dim < size.count; dim++) {
        WindowMean map{lengths[dim], kernel[dim], stride[dim], padding[dim], with_pad, divisor};
        require(map.step > 0 && 0 <= map.pad && map.pad < map.width && map.width < 0x1p61);
        require(size[dim] - 1 <= (map.length + map.pad - 1) / map.step);
        axes[dim] = axis_of(map, lengths[dim], size[dim], transposed);
        if (divisor) divisor = 1;
    }
    map_planes(out, source, axes, size.count);
}
CYGRAD_KERNEL(avg_pool).dtypes(FLOATS).plan(overlapping);

// A ratio says how many old pixels one new one covers, along the first resized dim, and so on.
void resize(DenseOut out, DenseIn source, Ints lengths, Ints size, std::string_view mode,
            bool aligned, bool antialias, double ratio0, double ratio1, double ratio2,
            bool transposed) {
    require_sizes(out, source, lengths, size, transposed);
    auto axis = [&](int64_t length, int64_t count, double ratio) {
        auto of = [&](auto map) { return axis_of(std::move(map), length, count, transposed); };
        Axis identity{length, length};
        require(0 <= ratio && ratio * count < 0x1p50);
        if (mode == "nearest" || mode == "nearest-exact") {
            if (length == count && ratio == 1) return identity;
            return of(Nearest{length, ratio, mode == "nearest" ? 0 : 0.5});
        }
        int radius = mode == "lanczos" ? 3 : mode == "bicubic" ? 2 : 1;
        if (length == count && radius != 2) return identity;
        if (mode == "area") return require_adaptive(count, length), of(AdaptiveMean{length, count});
        if (antialias) return of(Filtered(length, count, ratio, radius));
        double shift = aligned ? 0 : 0.5;
        if (radius == 2) return of(Interpolated<true>{length, ratio, shift});
        return of(Interpolated<false>{length, ratio, shift});
    };
    const double ratios[] = {ratio0, ratio1, ratio2};
    Axis axes[3];
    for (int dim = 0; dim < size.count; dim++) {
        axes[dim] = axis(lengths[dim], size[dim], ratios[dim]);
    }
    map_planes(out, source, axes, size.count);
}
CYGRAD_KERNEL(resize).dtypes(FLOATS | DTYPE_SET<UINT8>).cost(16);

}  // namespace
}  // namespace cygrad::cpu::planes
