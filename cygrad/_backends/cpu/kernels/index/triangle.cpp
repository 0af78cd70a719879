// The upper or lower triangle of each matrix, in any dtype.
#include <algorithm>

#include "runtime/kernel.h"
#include "runtime/thread_pool.h"

namespace cygrad::cpu {
namespace {

void triangle(DenseOut out, DenseIn source, int64_t diagonal, bool upper) {
    out.require_like(source);
    int64_t height = source.size(-2), width = source.size(-1), size = itemsize(source->dtype);
    int64_t first = std::clamp(diagonal, -height, width) + !upper, nbytes = width * size;
    parallel_for(source->numel / width, 2 * source->numel, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; row++) {
            int64_t edge = size * std::clamp<int64_t>(row % height + first, 0, width);
            int64_t kept = upper ? edge : 0, count = upper ? nbytes - edge : edge;
            char* to = out->data + row * nbytes;
            memset(upper ? to : to + edge, 0, nbytes - count);
            memcpy(to + kept, source->data + row * nbytes + kept, count);
        }
    });
}
CYGRAD_KERNEL(triangle).cost(2);

}  // namespace
}  // namespace cygrad::cpu
