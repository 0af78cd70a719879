// Maxima of windows, and sparse linear maps of the last dims, one plane at a time.
#include "kernels/nn/layers.h"
#include "kernels/work.h"

namespace cygrad::cpu::layers {
namespace {

// The first largest value stays, but a NaN replaces anything.
template <class T, class Index>
CYGRAD_INLINE void consider(T value, Index place, T& best, Index& index) {
    bool better = (value > best) | (value != value);
    best = better ? value : best;
    index = better ? place : index;
}

// The commonest pool: 2 by 2 windows that tile a plane.
template <class T>
CYGRAD_INLINE void halve(const Windows& w, T* values, int64_t* indices, const T* plane) {
    int32_t width = w.size[2], count = w.count[2];
    for (int32_t y = 0; y < w.count[1]; y++, values += count, indices += count) {
        int32_t start = 2 * y * width;
        const T *upper = plane + start, *lower = upper + width;
        CYGRAD_INDEPENDENT
        for (int32_t x = 0; x < count; x++) {
            T best = upper[2 * int64_t(x)];
            int32_t offset = 0;
            consider(upper[2 * int64_t(x) + 1], 1, best, offset);
            consider(lower[2 * int64_t(x)], width, best, offset);
            consider(lower[2 * int64_t(x) + 1], width + 1, best, offset);
            values[x] = best;
            indices[x] = start + 2 * x + offset;
        }
    }
}

// The places of one window along one dim that lie inside the image.
struct Span {
    int64_t first, end;

    Span(const Windows& w, int dim, int64_t window) {
        first = window * w.stride[dim] - w.padding[dim];
        end = std::min(first + (w.kernel[dim] - 1) * w.dilation[dim] + 1, w.size[dim]);
        if (first < 0) first += rounded_up(-first, w.dilation[dim]);
    }
};

template <class T>
bool maxima(const Windows& w, int64_t planes, void* results, int64_t* indices, const void* image) {
    std::vector<Span> spans[3];
    int64_t area = volume(w.size), count = volume(w.count);
    bool halves = w.size[0] == 1 && w.count[0] == 1 && area < INT32_MAX;
    for (int dim = 1; dim < 3; dim++) {
        halves &= w.kernel[dim] == 2 && w.stride[dim] == 2 && w.padding[dim] == 0 &&
                  w.dilation[dim] == 1 && 2 * w.count[dim] <= w.size[dim];
    }
    for (int dim = 0; dim < 3 && !halves; dim++) {
        for (int64_t window = 0; window < w.count[dim]; window++) {
            const Span& span = spans[dim].emplace_back(w, dim, window);
            if (span.first >= span.end) return false;
        }
    }
    int64_t workers = workers_for(4.0 * planes * count * volume(w.kernel));
    share<T>(planes, workers, 0, [&](int64_t task, T*) {
        const T* plane = static_cast<const T*>(image) + task * area;
        T* value = static_cast<T*>(results) + task * count;
        int64_t* index = indices + task * count;
        if (halves)
            return vectorised([&](auto) CYGRAD_INLINE_LAMBDA { halve(w, value, index, plane); });
        const int64_t gaps[] = {w.dilation[0], w.dilation[1], w.dilation[2]};
        for (Span deep : spans[0]) {
            for (Span down : spans[1]) {
                for (Span across : spans[2]) {
                    int64_t place =
                        (deep.first * w.size[1] + down.first) * w.size[2] + across.first;
                    T best = plane[place];
                    for (int64_t z = deep.first; z < deep.end; z += gaps[0]) {
                        for (int64_t y = down.first; y < down.end; y += gaps[1]) {
                            int64_t row = (z * w.size[1] + y) * w.size[2];
                            for (int64_t x = across.first; x < across.end; x += gaps[2]) {
                                // Arithmetic, since a branch here cannot be predicted.
                                T next = plane[row + x];
                                bool better = (next > best) | (next != next);
                                place += (row + x - place) & -int64_t(better);
                                best = next > best ? next : best;
                                if (__builtin_expect(next != next, 0)) best = next;
                            }
                        }
                    }
                    *value++ = best;
                    *index++ = place;
                }
            }
        }
    });
    return true;
}

template <class T>
bool spread(int64_t planes, int64_t size, int64_t count, void* image, const void* values,
            const int64_t* indices) {
    std::atomic<bool> valid{true};
    share<T>(planes, workers_for(2.0 * planes * (size + 4 * count)), 0, [&](int64_t task, T*) {
        T* plane = static_cast<T*>(image) + task * size;
        memset(plane, 0, size * sizeof(T));
        for (int64_t i = task * count; i < (task + 1) * count; i++) {
            uint64_t place = indices[i];
            if (place >= uint64_t(size)) return valid.store(false);
            plane[place] += static_cast<const T*>(values)[i];
        }
    });
    return valid;
}

// (outer, inputs, inner) to (outer, outputs, inner).
template <class T>
CYGRAD_INLINE void apply(const Taps& map, T* out, const T* in, int64_t outer, int64_t inner) {
    const int64_t *starts = map.starts.data(), *sources = map.sources.data();
    const double* weights = map.weights.data();
    int64_t inputs = map.inputs, outputs = map.outputs;
    // Four rows share the reading of each tap.
    for (; inner == 1 && outer >= 4; outer -= 4, in += 4 * inputs, out += 4 * outputs) {
        for (int64_t row = 0; row < outputs; row++) {
            double totals[4] = {};
            for (int64_t tap = starts[row]; tap < starts[row + 1]; tap++) {
#pragma GCC unroll 4
                for (int j = 0; j < 4; j++)
                    totals[j] += weights[tap] * in[j * inputs + sources[tap]];
            }
#pragma GCC unroll 4
            for (int j = 0; j < 4; j++) out[j * outputs + row] = T(totals[j]);
        }
    }
    for (; outer > 0; outer--, in += inputs * inner) {
        for (int64_t row = 0; row < outputs; row++, out += inner) {
            int64_t tap = starts[row], end = starts[row + 1];
            if (inner == 1) {
                double total = 0;
                for (; tap < end; tap++) total += weights[tap] * in[sources[tap]];
                *out = T(total);
                continue;
            }
            memset(out, 0, inner * sizeof(T));
            for (; tap < end; tap++) {
                const T weight = T(weights[tap]), *from = in + sources[tap] * inner;
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < inner; i++) out[i] += weight * from[i];
            }
        }
    }
}

template <class T>
void map_planes(const std::vector<Taps>& maps, int64_t planes, void* output, const void* input) {
    int64_t before = 1, after = 1, most = 1, count = maps.size();
    for (const Taps& map : maps) {
        before *= map.inputs;
        after *= map.outputs;
        most *= std::max(map.inputs, map.outputs);
    }
    // The last dim is not vectorised, so its turn comes when the plane is smallest.
    bool last_first = after > before;
    int64_t room = std::min<int64_t>(count - 1, 2) * most;
    share<T>(planes, workers_for(8.0 * planes * most), room, [&](int64_t plane, T* scratch) {
        const T* in = static_cast<const T*>(input) + plane * before;
        for (int64_t turn = 0; turn < count; turn++) {
            int64_t dim = last_first ? count - 1 - turn : turn, outer = 1, inner = 1;
            for (int64_t i = 0; i < dim; i++)
                outer *= last_first ? maps[i].inputs : maps[i].outputs;
            for (int64_t i = dim + 1; i < count; i++) {
                inner *= last_first ? maps[i].outputs : maps[i].inputs;
            }
            T* out = turn == count - 1 ? static_cast<T*>(output) + plane * after
                                       : scratch + turn % 2 * most;
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA { apply(maps[dim], out, in, outer, inner); });
            in = out;
        }
    });
}

}  // namespace

bool window_maxima(int dtype, const Windows& windows, int64_t planes, void* values,
                   int64_t* indices, const void* image) {
    return CYGRAD_IN_DTYPE(maxima, windows, planes, values, indices, image);
}

bool spread_maxima(int dtype, int64_t planes, int64_t size, int64_t count, void* image,
                   const void* values, const int64_t* indices) {
    return CYGRAD_IN_DTYPE(spread, planes, size, count, image, values, indices);
}

void resample(int dtype, const std::vector<Taps>& maps, int64_t planes, void* output,
              const void* input) {
    CYGRAD_IN_DTYPE(map_planes, maps, planes, output, input);
}

}  // namespace cygrad::cpu::layers
