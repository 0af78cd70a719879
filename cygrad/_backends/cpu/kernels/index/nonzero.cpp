// How many flags are set, and where.
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

void count_flags(DenseOut out, DenseIn flags) {
    out.require_count(INT64, 1);
    const uint8_t* set = flags.data<uint8_t>();
    int64_t total = 0;
    for (int64_t first = 0, n = flags->numel; first < n; first += 128) {
        uint8_t part = 0;
        for (int64_t i = first, end = std::min(first + 128, n); i < end; i++) part += set[i] != 0;
        total += part;
    }
    *out.data<int64_t>() = total;
}
CYGRAD_KERNEL(count_flags).dtypes(DTYPE_SET<BOOL>).cost(1);

// A row of indices for each. Another thread may have changed the flags since they were counted.
void locate_flags(DenseOut out, DenseIn flags) {
    constexpr int64_t PIECE = 1024;
    const int last = flags->ndim - 1;
    const int64_t width = flags.size(-1);
    int64_t left = out.size(0), *row = out.data<int64_t>(), leading[MAX_DIMS] = {};
    out.require_shape(INT64, {left, flags->ndim});
    const uint8_t *line = flags.data<uint8_t>(), *const end = line + flags->numel;
    for (; line < end; line += width) {
        for (int64_t first = 0; first < width; first += PIECE) {
            int64_t found[PIECE + 1], count = 0, i = first, stop = std::min(first + PIECE, width);
            while (i < stop) {
                if (i + 16 <= stop && !(load<uint64_t>(line + i) | load<uint64_t>(line + i + 8))) {
                    i += 16;
                    continue;
                }
                for (int64_t next = std::min(i + 16, stop); i < next; i++) {
                    found[count] = i, count += line[i] != 0;
                }
            }
            if ((left -= count) < 0) break;
            for (int dim = 0; dim < last; dim++) {
                for (int64_t j = 0, own = leading[dim]; j < count; j++)
                    row[j * (last + 1) + dim] = own;
            }
            for (int64_t j = 0; j < count; j++) row[j * (last + 1) + last] = found[j];
            row += count * (last + 1);
        }
        for (int dim = last - 1; dim >= 0 && ++leading[dim] == flags->shape[dim]; dim--)
            leading[dim] = 0;
    }
    if (left) fail(RUNTIME_FAILURE, "nonzero: the tensor was changed while it was in use");
}
CYGRAD_KERNEL(locate_flags).dtypes(DTYPE_SET<BOOL>).cost(2);

}  // namespace
}  // namespace cygrad::cpu
