// Distances between all rows of two matrices, or of one, from a few differences at a time.
#include "kernels/reduce/fold.h"
#include "kernels/reduce/norms.h"

namespace cygrad::cpu::reducing {
namespace {

// A squared distance below this share of a squared length has lost that many bits to cancellation.
constexpr float CLOSE = 0x1p-10f;

// Each of `rows` rows of the first matrix with each of `others` rows of the second.
struct Pairs {
    int64_t batch, rows, others, width;

    Pairs(Operand first, Operand second)
        : rows(first.size(-2)), others(second.size(-2)), width(first.size(-1)) {
        batch = first->numel / (rows * width);
        require(second.size(-1) == width);
        second.require_count(first->dtype, batch * others * width);
    }

    // Requires an element for each pair, or for each pair of different rows of one matrix.
    void require_results(Operand results, int dtype, bool condensed = false) const {
        int64_t count;
        require(!__builtin_mul_overflow(batch * rows, others, &count));
        results.require_count(dtype, condensed ? (count - batch * rows) / 2 : count);
    }

    // Among the condensed results, for i < j.
    int64_t place(int64_t member, int64_t i, int64_t j) const {
        return (member * rows * (rows - 1) + i * (2 * rows - i - 3)) / 2 + j - 1;
    }

    int64_t at_once() const { return larger(TILE_ELEMENTS / rounded_up(width, 8), 1); }
    int64_t others_at_once() const { return smaller(others, at_once()); }
    int64_t rows_at_once() const { return at_once() / others_at_once(); }
    int64_t workers() const { return workers_for(4.0 * batch * rows * others * (width + 2)); }
};

// The differences of some pairs, as the groups of a block.
template <class T>
class Differences {
public:
    Differences(const Pairs& pairs, T* room)
        : values_(room), width_(pairs.width), by_row_(width_ >= SHORT_GROUP / 2),
          pitch_(by_row_ ? width_ : pairs.at_once()) {
        along_ = {width_, by_row_ ? 1 : pitch_, by_row_ ? 1 : pitch_, 0};
    }

    static int64_t room(const Pairs& pairs) { return pairs.at_once() * pairs.width; }

    int64_t count = 0;

    void add(const T* __restrict row, const T* __restrict others, int64_t n) {
        T* __restrict to = values_ + offset_of(count);
        const int64_t width = width_, pitch = pitch_;
        count += n;
        if (!by_row_) {
            for (int64_t k = 0; k < width; k++) {
                for (int64_t j = 0; j < n; j++) to[k * pitch + j] = row[k] - others[j * width + k];
            }
            return;
        }
        vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
            for (int64_t at = 0; at < n * width; at += width) {
                CYGRAD_INDEPENDENT
                for (int64_t k = 0; k < width; k++) to[at + k] = row[k] - others[at + k];
            }
        });
    }

    Block block(T* out = nullptr) const {
        return {reinterpret_cast<char*>(values_), reinterpret_cast<char*>(out), DTYPE_OF<T>,
                DTYPE_OF<T>, {count, offset_of(1), offset_of(1), 1}, &along_, 1, by_row_};
    }

    // Adds up `n` groups of what a block has assigned.
    void add_up(double* totals, const T* assigned, int64_t first, int64_t n) const {
        const Fold& fold = fold_of(SUM, DTYPE_OF<T>);
        assigned += offset_of(first);
        if (by_row_) return fold.columns(totals, assigned, pitch_ * sizeof(T), n, width_);
        fold.rows(totals, assigned, pitch_ * sizeof(T), width_, n);
    }

private:
    int64_t offset_of(int64_t group) const { return by_row_ ? group * pitch_ : group; }

    T* values_;
    int64_t width_;
    bool by_row_;
    int64_t pitch_;
    Axis along_;
};

template <class T>
void measure(const Pairs& pairs, T* out, const T* first, const T* second, double order,
             bool condensed) {
    const int64_t rows = pairs.rows, others = pairs.others, width = pairs.width;
    const int64_t height = pairs.rows_at_once(), span = pairs.others_at_once();
    const int64_t bands = ceil_div(rows, height), spans = ceil_div(others, span);
    auto run = [&](int64_t task, T* room) {
        int64_t member = task / spans / bands, top = task / spans % bands * height;
        int64_t left = task % spans * span, right = smaller(left + span, others);
        int64_t bottom = smaller(top + height, rows);
        auto start_of = [&](int64_t i) { return condensed ? larger(left, i + 1) : left; };
        Differences<T> differences(pairs, room);
        for (int64_t i = top; i < bottom && start_of(i) < right; i++) {
            differences.add(first + (member * rows + i) * width,
                            second + (member * others + start_of(i)) * width, right - start_of(i));
        }
        if (!differences.count) return;
        double norms[MOST_GROUPS];
        find_norms<T>(differences.block(), order, norms);
        // Several rows are taken at once only when they are whole, so the results are adjacent.
        int64_t at = condensed ? pairs.place(member, top, start_of(top))
                               : (member * rows + top) * others + left;
        cast(out + at, DTYPE_OF<T>, norms, FLOAT64, differences.count);
    };
    share<T>(pairs.batch * bands * spans, pairs.workers(), Differences<T>::room(pairs), run);
}

// The gradient of `first`. `place(member, i, j)` finds a pair's result, or is -1 if it has none.
template <class T, class Place>
void pull(const Pairs& pairs, T* out, const T* grad, const T* first, const T* second,
          const T* result, double order, const Place& place) {
    const int64_t rows = pairs.rows, others = pairs.others, width = pairs.width;
    const int64_t height = pairs.rows_at_once(), span = pairs.others_at_once();
    const int64_t bands = ceil_div(rows, height), each = rounded_up(Differences<T>::room(pairs), 16);
    auto run = [&](int64_t task, T* room) {
        int64_t member = task / bands, top = task % bands * height;
        int64_t count = smaller(height, rows - top), start = (member * rows + top) * width;
        double* totals = reinterpret_cast<double*>(room + 2 * each);
        memset(totals, 0, count * width * sizeof(double));
        for (int64_t left = 0; left < others; left += span) {
            int64_t n = smaller(span, others - left);
            T grads[MOST_GROUPS], norms[MOST_GROUPS];
            Differences<T> differences(pairs, room);
            for (int64_t i = 0; i < count; i++) {
                for (int64_t j = 0; j < n; j++) {
                    int64_t at = place(member, top + i, left + j);
                    grads[i * n + j] = at < 0 ? 0 : grad[at];
                    norms[i * n + j] = at < 0 ? 0 : result[at];
                }
                differences.add(first + start + i * width,
                                second + (member * others + left) * width, n);
            }
            assign_norm_gradient(differences.block(room + each), order, grads, norms);
            for (int64_t i = 0; i < count; i++) {
                differences.add_up(totals + i * width, room + each, i * n, n);
            }
        }
        cast(out + start, DTYPE_OF<T>, totals, FLOAT64, count * width);
    };
    share<T>(pairs.batch * bands, pairs.workers(), 2 * each + 2 * height * width, run);
}

// Each result, or each of the first input's elements for a gradient, costs a row.
bool plan_pairs(const Launch& launch, Routine& routine) {
    const Array& rows = *launch.operands[launch.count > 3 ? 2 : 1];
    if (rows.ndim) routine.work *= smaller(rows.shape[rows.ndim - 1], BRIEF);
    return takes_floats_alike(launch, routine);
}

bool plan_cdist(const Launch& launch, Routine& routine) {
    bool by_product = launch.words[1].integer;
    return !by_product && plan_pairs(launch, routine);
}

void cdist(DenseOut out, DenseIn first, DenseIn second, double order, bool) {
    Pairs pairs(first, second);
    pairs.require_results(out, first->dtype);
    with_real(first->dtype, [&](auto element) {
        typedef decltype(element) T;
        measure(pairs, out.data<T>(), first.data<T>(), second.data<T>(), order, false);
    });
}
CYGRAD_KERNEL(cdist).dtypes(REALS).plan(plan_cdist);

void cdist_backward(DenseOut out, DenseIn grad, DenseIn first, DenseIn second, DenseIn result,
                    double order, bool of_second) {
    if (of_second) std::swap(first, second);
    Pairs pairs(first, second);
    out.require_like(first);
    pairs.require_results(grad, first->dtype);
    pairs.require_results(result, first->dtype);
    int64_t pitch = of_second ? 1 : pairs.others, step = of_second ? pairs.rows : 1;
    with_real(first->dtype, [&](auto element) {
        typedef decltype(element) T;
        pull(pairs, out.data<T>(), grad.data<T>(), first.data<T>(), second.data<T>(),
             result.data<T>(), order, [=](int64_t member, int64_t i, int64_t j) {
                 return member * pairs.rows * pairs.others + i * pitch + j * step;
             });
    });
}
CYGRAD_KERNEL(cdist_backward).dtypes(REALS).plan(plan_pairs);

void pdist(DenseOut out, DenseIn rows, double order) {
    Pairs pairs(rows, rows);
    pairs.require_results(out, rows->dtype, true);
    with_real(rows->dtype, [&](auto element) {
        typedef decltype(element) T;
        measure(pairs, out.data<T>(), rows.data<T>(), rows.data<T>(), order, true);
    });
}
CYGRAD_KERNEL(pdist).dtypes(REALS).plan(plan_pairs);

void pdist_backward(DenseOut out, DenseIn grad, DenseIn rows, DenseIn result, double order) {
    Pairs pairs(rows, rows);
    out.require_like(rows);
    pairs.require_results(grad, rows->dtype, true);
    pairs.require_results(result, rows->dtype, true);
    with_real(rows->dtype, [&](auto element) {
        typedef decltype(element) T;
        pull(pairs, out.data<T>(), grad.data<T>(), rows.data<T>(), rows.data<T>(), result.data<T>(),
             order, [=](int64_t member, int64_t i, int64_t j) {
                 return i == j ? -1 : pairs.place(member, smaller(i, j), larger(i, j));
             });
    });
}
CYGRAD_KERNEL(pdist_backward).dtypes(REALS).plan(plan_pairs);

// The roots of squared distances that a product gave. A pair whose square has cancelled, overflowed
// or underflowed is subtracted instead. `lengths` are the squares that the first rows brought in.
template <class T>
void take_roots(const Pairs& pairs, T* out, const T* squares, const T* first, const T* second,
                const T* lengths) {
    constexpr int64_t RUN = 128;
    constexpr T LEAST = sizeof(T) == 4 ? 0x1p-90 : 0x1p-900, MOST = std::numeric_limits<T>::max();
    const int64_t others = pairs.others, width = pairs.width, most = pairs.at_once();
    auto run = [&](int64_t row, T* room) {
        const T limit = std::max(lengths[row] * CLOSE, LEAST), *from = squares + row * others;
        T* to = out + row * others;
        auto is_unsound = [=](T x) CYGRAD_INLINE_LAMBDA { return !(x >= limit) | (x > MOST); };
        Differences<T> differences(pairs, room);
        int64_t places[MOST_GROUPS];
        auto mend = [&] {
            double norms[MOST_GROUPS];
            find_norms<T>(differences.block(), 2, norms);
            for (int64_t i = 0; i < differences.count; i++) to[places[i]] = T(norms[i]);
            differences.count = 0;
        };
        for (int64_t begin = 0; begin < others; begin += RUN) {
            int64_t end = smaller(begin + RUN, others);
            int unsound;
            vectorised([=, &unsound](auto) CYGRAD_INLINE_LAMBDA {
                int any = 0;
                CYGRAD_INDEPENDENT
                for (int64_t j = begin; j < end; j++) {
                    any |= is_unsound(from[j]);
                    to[j] = std::sqrt(from[j]);
                }
                unsound = any;
            });
            for (int64_t j = begin; unsound && j < end; j++) {
                if (!is_unsound(from[j])) continue;
                places[differences.count] = j;
                differences.add(first + row * width,
                                second + (row / pairs.rows * others + j) * width, 1);
                if (differences.count == most) mend();
            }
        }
        if (differences.count) mend();
    };
    int64_t rows = pairs.batch * pairs.rows;
    share<T>(rows, workers_for(4.0 * rows * (others + 8)), Differences<T>::room(pairs), run);
}

void checked_distances(DenseOut out, DenseIn squares, DenseIn first, DenseIn second,
                       DenseIn lengths) {
    Pairs pairs(first, second);
    pairs.require_results(out, first->dtype);
    pairs.require_results(squares, first->dtype);
    lengths.require_count(first->dtype, pairs.batch * pairs.rows);
    with_real(first->dtype, [&](auto element) {
        typedef decltype(element) T;
        take_roots(pairs, out.data<T>(), squares.data<T>(), first.data<T>(), second.data<T>(),
                   lengths.data<T>());
    });
}
CYGRAD_KERNEL(checked_distances).dtypes(REALS);

}  // namespace
}  // namespace cygrad::cpu::reducing
