// Max pooling over up to three dims.
#pragma once

#include "windows.h"

namespace cygrad::cuda {

inline constexpr Word ONES[3] = {{1}, {1}, {1}};  // Stand for the settings of adaptive windows.

enum class Pool { INDEXED, VALUES_ONLY, ADAPTIVE };

template <Pool KIND>
struct MaxPool : Call {
    using Call::Call;
    const Array *out = array(), *indices = KIND == Pool::VALUES_ONLY ? nullptr : array(),
                *x = array();
    const Ints size = ints();
    PoolArguments a{};

    bool fits() {
        auto setting = [&] { return KIND == Pool::ADAPTIVE ? Ints{ONES, size.count} : ints(); };
        const Ints kernel = setting(), stride = setting(), padding = setting(),
                   dilation = setting();
        return find_window(a.window, x, out, kernel, stride, padding, dilation) &&
               share_dims(x, out, x->ndim - int(kernel.count)) && x->dtype <= FLOAT64 &&
               x->dtype != UINT64 && has_room(out, x->dtype, out->numel) &&
               (!indices || has_room(indices, INT64, out->numel));
    }

    void run(Gpu& gpu) {
        a.volume = dividers_of(a.window.counts), a.count = out->numel,
        a.adaptive = KIND == Pool::ADAPTIVE;
        a.source = gpu.dense(x), a.out = out->data,
        a.indices = reinterpret_cast<int64_t*>(data_of(indices));
        const char* lane = is_float(x->dtype) ? wide_type_of(x->dtype) : "int64_t";
        gpu.spread({"pooling.h", "max_pool", type_of(x->dtype), lane}, &a, a.count);
    }
};

struct MaxPoolBackward : Call {
    using Call::Call;
    const Array *out = array(), *grad = array(), *indices = array();
    const Ints lengths = ints(), windows = ints();
    const bool adaptive = integer();
    PoolArguments a{};

    bool fits() {
        auto setting = [&](int i) {
            return Ints{adaptive ? ONES : windows.words + i * lengths.count, lengths.count};
        };
        return (adaptive || windows.count == 4 * lengths.count) &&
               find_window(a.window, out, grad, setting(0), setting(1), setting(2), setting(3)) &&
               share_dims(out, grad, out->ndim - int(lengths.count)) && is_float(grad->dtype) &&
               has_room(out, grad->dtype, out->numel) && holds(indices, INT64, grad->numel);
    }

    void run(Gpu& gpu) {
        a.volume = dividers_of(a.window.lengths), a.count = out->numel, a.adaptive = adaptive;
        a.out = out->data;
        a.source = gpu.dense(grad), a.indices = reinterpret_cast<int64_t*>(gpu.dense(indices));
        gpu.spread(
            {"pooling.h", "max_pool_backward", type_of(out->dtype), wide_type_of(out->dtype)}, &a,
            a.count
        );
    }
};

}  // namespace cygrad::cuda
