// `gather` and `scatter_`, which only move elements, in any dtype.
#include "kernels/index/places.h"

namespace cygrad::cpu {
namespace {

void gather(DenseOut out, In table, In index, int64_t dim) {
    out.require_shape(table->dtype, index->ndim, index->shape);
    Places places(table, dim, index, out);
    with_bytes(table->dtype, [&](auto item) {
        typedef decltype(item) T;
        places.for_reading([](const Bundle& bundle) {
            if (bundle.width > 8 && bundle.has_runs(sizeof(T))) {
                Bundle first = bundle;
                first.width = 1;
                return first.each<T>([nbytes = bundle.width * sizeof(T)](Use<T> use) {
                    memcpy(&use.value, &use.place, nbytes);
                });
            }
            bundle.each<T>([](Use<T> use) { use.value = use.place; });
        });
    });
}
CYGRAD_KERNEL(gather).plan(Places::plan<1, 2, 0>);

// Only the last use of a place gets its value, and the others zero.
void gather_last(DenseOut out, In table, In index, int64_t dim) {
    out.require_shape(table->dtype, index->ndim, index->shape);
    Places places(table, dim, index, out);
    with_bytes(table->dtype, [&](auto item) {
        typedef decltype(item) T;
        places.for_bundles_with<uint32_t>([](const Bundle& bundle, uint32_t* last) {
            bundle.each<T>([=](Use<T> use) { last[use.slot] = uint32_t(use.turn); });
            bundle.each<T>([=](Use<T> use) {
                use.value = last[use.slot] == use.turn ? use.place : T{};
            });
        });
    });
}
CYGRAD_KERNEL(gather_last).plan(Places::plan<1, 2, 0>);

void scatter(InOut table, In index, In values, int64_t dim) {
    Places places(table, dim, index, values);
    places.check();
    with_bytes(table->dtype, [&](auto item) {
        typedef decltype(item) T;
        places.for_bundles([](const Bundle& bundle) {
            bundle.each<T>([](Use<T> use) { use.place = use.value; });
        });
    });
}
CYGRAD_KERNEL(scatter).plan(Places::plan<0, 1, 2>);

}  // namespace
}  // namespace cygrad::cpu
