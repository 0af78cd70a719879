// Moving elements between a vector and the places where a mask is true, in row-major order.
#include "kernels/index/places.h"

namespace cygrad::cpu {
namespace {

// Calls `visit(element, chosen)` for each element of a tensor and of its mask.
template <class T, class Visit>
CYGRAD_INLINE void for_masked(const Array& tensor, const Array& mask, const Visit& visit) {
    const Array* operands[] = {&tensor, &mask};
    Walk walk(operands, 2, tensor);
    walk.tile_by_rows(tensor.numel);
    for_tiles(walk, 0, walk.tile_count(), [&](const Cursor& cursor) CYGRAD_INLINE_LAMBDA {
        const Tile elements = cursor.tile(0), flags = cursor.tile(1);
        for (int64_t row = 0, cols = cursor.cols; row < cursor.rows; row++) {
            char* element = elements.data + row * elements.pitch;
            const char* flag = flags.data + row * flags.pitch;
            for (int64_t i = 0; i < cols; i++, element += elements.step, flag += flags.step) {
                visit(*reinterpret_cast<T*>(element), *flag != 0);
            }
        }
    });
}

void masked_scatter(InOut tensor, In mask, DenseIn source) {
    mask.require_shape(BOOL, tensor->ndim, tensor->shape);
    require(source->dtype == tensor->dtype);
    int64_t needed = 0, supply = source->numel;
    if (supply < mask->numel) for_masked<char>(mask, mask, [&](char&, bool on) { needed += on; });
    if (needed > supply) {
        fail(RUNTIME_FAILURE, "Number of elements of source < number of ones in mask");
    }
    with_bytes(tensor->dtype, [&](auto item) {
        typedef decltype(item) T;
        const T *next = source.data<T>(), *end = next + supply;
        for_masked<T>(tensor, mask, [&](T& element, bool on) {
            if (on && next < end) element = *next++;
        });
    });
}
CYGRAD_KERNEL(masked_scatter).cost(4);

// The chosen elements, and then zeros.
void masked_gather(DenseOut out, In tensor, In mask, Ints shape) {
    mask.require_shape(BOOL, tensor->ndim, tensor->shape);
    out.require_shape(tensor->dtype, int(shape.count), shape.values);
    with_bytes(tensor->dtype, [&](auto item) {
        typedef decltype(item) T;
        T *next = out.data<T>(), *end = next + out->numel;
        // Writing each element, and moving on only past a chosen one, needs no guess at the mask.
        for_masked<T>(tensor, mask, [&](T& element, bool on) {
            if (next < end) *next = element, next += on;
        });
        memset(next, 0, (end - next) * sizeof(T));
    });
}
CYGRAD_KERNEL(masked_gather).cost(4);

}  // namespace
}  // namespace cygrad::cpu
