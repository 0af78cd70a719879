// Combining the values that `scatter_` would write to one place.
#include "half.h"
#include "kernels/index/places.h"

namespace cygrad::cpu {
namespace {

using math::Wide;

constexpr unsigned ORDERED = FLOATS | INTEGERS;

// `start` gives a total that any of the values for a place can be combined with, this one too.
struct Plus {
    template <class W> static W start(W) { return 0; }
    template <class W> static W combine(W total, W value) { return W(total + value); }
};

struct Times {
    template <class W> static W start(W) { return 1; }
    template <class W> static W combine(W total, W value) { return W(total * value); }
};

template <bool LARGEST>
struct Extreme {
    template <class W> static W start(W value) { return value; }
    template <class W> static W combine(W total, W value) {
        W better = (LARGEST ? value > total : value < total) ? value : total;
        return value != value ? value : better;
    }
};

template <class T, class Rule>
void combine_in_place(Places& places, bool include_self) {
    typedef Wide<T> W;
    places.for_bundles([=](const Bundle& bundle) {
        if (!include_self) {
            bundle.each<T>([](Use<T> use) { use.place = T(Rule::start(W(use.value))); });
        }
        bundle.each<T>([](Use<T> use) { use.place = T(Rule::combine(W(use.place), W(use.value))); });
    });
}

// Sums and products of float16 are rounded once.
template <class T, class Rule>
void accumulate(Places& places, bool include_self) {
    typedef Wide<T> W;
    if constexpr (std::is_same_v<T, W>) {
        combine_in_place<T, Rule>(places, include_self);
    } else {
        places.for_bundles_with<W>([=](const Bundle& bundle, W* totals) {
            bundle.each<T>([=](Use<T> use) {
                totals[use.slot] = include_self ? W(use.place) : Rule::start(W());
            });
            bundle.each<T>([=](Use<T> use) {
                totals[use.slot] = Rule::combine(totals[use.slot], W(use.value));
            });
            bundle.each<T>([=](Use<T> use) { use.place = T(totals[use.slot]); });
        });
    }
}

template <class T>
void average(Places& places, bool include_self) {
    typedef Wide<T> W;
    struct Slot {
        W total;
        uint32_t count;
    };
    places.for_bundles_with<Slot>([=](const Bundle& bundle, Slot* slots) {
        bundle.each<T>([=](Use<T> use) {
            slots[use.slot] = {include_self ? W(use.place) : W(0), include_self};
        });
        bundle.each<T>([=](Use<T> use) {
            slots[use.slot].total += W(use.value), slots[use.slot].count++;
        });
        bundle.each<T>([=](Use<T> use) {
            auto [total, seen] = slots[use.slot];
            int64_t count = larger(seen, 1);  // Another thread may have changed the index.
            if constexpr (std::is_integral_v<T>) {
                use.place = T(total / count - (total % count < 0));
            } else {
                use.place = T(total / W(count));
            }
        });
    });
}

void scatter_reduce(InOut table, In index, In values, int64_t dim, std::string_view reduce,
                    bool include_self) {
    Places places(table, dim, index, values);
    places.check();
    with_ordered(table->dtype, [&](auto element) {
        typedef decltype(element) T;
        if (reduce == "sum") return accumulate<T, Plus>(places, include_self);
        if (reduce == "prod") return accumulate<T, Times>(places, include_self);
        if (reduce == "mean") return average<T>(places, include_self);
        if (reduce == "amax") return combine_in_place<T, Extreme<true>>(places, include_self);
        require(reduce == "amin");
        combine_in_place<T, Extreme<false>>(places, include_self);
    });
}
CYGRAD_KERNEL(scatter_reduce).dtypes(ORDERED).plan(Places::plan<0, 1, 2>);

void scatter_add(InOut table, In index, In values, int64_t dim) {
    scatter_reduce(table, index, values, dim, "sum", true);
}
CYGRAD_KERNEL(scatter_add).dtypes(ORDERED).plan(Places::plan<0, 1, 2>);

// A value gets the product of those before it and of those after it. Nothing is divided, so zeros
// are exact. The table's gradient holds the running products meanwhile.
void scatter_product_backward(DenseOut of_table, Maybe<DenseOut> of_values, In grad, In table,
                              In index, In values, int64_t dim, bool include_self, bool) {
    of_table.require_like(table), grad.require_like(table), of_values.require_like(values);
    values.require_shape(table->dtype, index->ndim, index->shape);
    Places places(of_table, dim, index, values, of_values.array);
    with_real(table->dtype, [&](auto element) {
        typedef decltype(element) T;
        if (of_values) {
            copy(of_table, table);
            places.for_bundles([=](const Bundle& bundle) {
                if (!include_self) bundle.each<T>([](Use<T> use) { use.place = 1; });
                bundle.each<T>([](Use<T> use) { use.result = use.place, use.place *= use.value; });
            });
        }
        copy(of_table, grad);
        places.for_bundles([=, wanted = bool(of_values)](const Bundle& bundle) {
            bundle.each<T, true>([=](Use<T> use) {
                if (wanted) use.result *= use.place;
                use.place *= use.value;
            });
            if (!include_self) bundle.each<T>([](Use<T> use) { use.place = 0; });
        });
    });
}
CYGRAD_KERNEL(scatter_product_backward).dtypes(REALS);

}  // namespace
}  // namespace cygrad::cpu
