// Where values belong in sorted rows, and whether they are there.
#include "kernels/reduce/searching.h"

namespace cygrad::cpu::reducing {
namespace {

// Several searches in step, so that none waits for memory alone. False if a value is NaN.
constexpr int ABREAST = 8;

template <bool RIGHT, class T>
bool search_abreast(int64_t* out, const T* sorted, int64_t length, const T* given) {
    Key<T> values[ABREAST];
    int64_t passed[ABREAST] = {};
    bool numbers = true;
    for (int j = 0; j < ABREAST; j++) values[j] = Key<T>(given[j]), numbers &= values[j] == values[j];
    auto advance = [&](int64_t half) CYGRAD_INLINE_LAMBDA {
#pragma GCC unroll 8
        for (int j = 0; j < ABREAST; j++) {
            Key<T> edge(sorted[passed[j] + half - 1]);
            passed[j] += half & -int64_t(RIGHT ? edge <= values[j] : edge < values[j]);
        }
    };
    for (int64_t half; (half = length / 2); length -= half) advance(half);
    advance(1);
    std::copy_n(passed, ABREAST, out);
    return numbers;
}

// One row serves all values, and several serve a row of values each.
void insertion_points(DenseOut out, DenseIn rows, DenseIn values, bool right) {
    const int64_t length = rows.size(-1), count = values->numel;
    const int64_t per_row = rows->ndim == 1 ? count : values.size(-1);
    values.require_count(rows->dtype, rows->numel / length * per_row);
    out.require_count(INT64, count);
    with_ordered(rows->dtype, [&](auto element) {
        typedef decltype(element) T;
        parallel_for(count, count * search_cost(length), [&](int64_t i, int64_t end) {
            for (int64_t row = i / per_row; i < end; row++) {
                const T* sorted = rows.data<T>() + row * length;
                auto search = right ? search_abreast<true, T> : search_abreast<false, T>;
                for (int64_t stop = smaller(end, (row + 1) * per_row); i < stop; i++) {
                    if (i + ABREAST <= stop &&
                        search(out.data<int64_t>() + i, sorted, length, values.data<T>() + i)) {
                        i += ABREAST - 1;
                        continue;
                    }
                    Key<T> value(values.data<T>()[i]);
                    out.data<int64_t>()[i] = right ? insertion_point<true>(sorted, length, value)
                                                   : insertion_point<false>(sorted, length, value);
                }
            }
        });
    });
}
CYGRAD_KERNEL(insertion_points).dtypes(ORDERED).cost(32);

void is_among(DenseOut out, DenseIn values, DenseIn sorted, bool invert) {
    const int64_t length = sorted->numel;
    require(sorted->dtype == values->dtype);
    out.require_count(BOOL, values->numel);
    with_ordered(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        const T* tests = sorted.data<T>();
        int64_t work = values->numel * search_cost(length);
        parallel_for(values->numel, work, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; i++) {
                Key<T> value(values.data<T>()[i]);
                int64_t place = smaller(insertion_point<false>(tests, length, value), length - 1);
                out.data<uint8_t>()[i] = (Key<T>(tests[place]) == value) != invert;
            }
        });
    });
}
CYGRAD_KERNEL(is_among).dtypes(ORDERED).cost(32);

}  // namespace
}  // namespace cygrad::cpu::reducing
