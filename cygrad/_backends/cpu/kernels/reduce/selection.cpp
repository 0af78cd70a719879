// The positions of the best, of a rank and of the mode along one dim. The order is stable, with NaN
// above every number.
#include "kernels/reduce/dims.h"

namespace cygrad::cpu::reducing {
namespace {

// Up to this length, insertion is the fastest sort.
constexpr int64_t SHORT_LINE = 32;
// The most that are put in order by counting, and by a sort that is slower than NumPy's.
constexpr int64_t MOST_COUNTED = 384, MOST_SORTED = 2048;
// Pivots that are unlucky for longer than this hand over to the library's safe method.
constexpr int MOST_ROUNDS = 48;

// The lines of an array, each with adjacent elements.
class Rows : public Lines {
public:
    Rows(const Array& source, int64_t dim) : Lines(source, dim), data_(source.data) {
        if (inner == 1 && source.contiguous) return;
        int64_t shape[MAX_DIMS], strides[MAX_DIMS];
        Array moved = source;
        for (int64_t* dims : {shape, strides}) {
            std::copy_n(dims == shape ? source.shape : source.strides, source.ndim, dims);
            if (source.ndim) std::rotate(dims + axis, dims + axis + 1, dims + source.ndim);
        }
        moved.shape = shape;
        moved.strides = strides;
        moved.contiguous = false;
        Array packed = scratch_.like(moved, source.dtype);
        copy(packed, moved);
        data_ = packed.data;
    }

    template <class T>
    const T* row(int64_t line) const {
        return reinterpret_cast<const T*>(data_) + line * length;
    }

private:
    Scratch scratch_;
    const char* data_;
};

template <bool LARGEST, class T>
void keep_best(const T* values, int64_t length, int64_t k, int64_t* positions) {
    auto beats = [](Key<T> a, Key<T> b) {
        return LARGEST ? !(a <= b) && b == b : !(a >= b) && a == a;
    };
    Key<T> kept[SHORT_LINE];
    auto insert = [&](int64_t i, int64_t place) {
        Key<T> value(values[i]);
        for (; place > 0 && beats(value, kept[place - 1]); place--) {
            kept[place] = kept[place - 1];
            positions[place] = positions[place - 1];
        }
        kept[place] = value;
        positions[place] = i;
    };
    for (int64_t i = 0; i < k; i++) insert(i, i);
    Key<T> worst = kept[k - 1];
    for (int64_t i = k; i < length; i++) {
        if (__builtin_expect(!beats(Key<T>(values[i]), worst), 1)) continue;
        insert(i, k - 1);
        worst = kept[k - 1];
    }
}

// Splits with no branch on the data, which would be missed half of the time. It spoils both arrays.
template <class T>
T value_of_rank(T* values, T* spare, int64_t count, int64_t rank) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        T a = values[0], b = values[count / 2], c = values[count - 1];
        T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
        int64_t below = 0, above = 0;
        for (int64_t i = 0; i < count; i++) {
            T value = values[i];
            values[below] = spare[above] = value;
            below += value < pivot;
            above += value > pivot;
        }
        if (rank < below) {
            count = below;
        } else if (rank >= count - above) {
            rank -= count - above;
            count = above;
            std::swap(values, spare);
        } else {
            return pivot;
        }
    }
    std::nth_element(values, values + rank, values + count);
    return values[rank];
}

// An integer with the order of the value.
template <class T>
using Grade = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

template <class T>
CYGRAD_INLINE Grade<T> grade_of(T value) {
    typedef Grade<T> G;
    if constexpr (std::is_floating_point_v<T>) {
        constexpr G TOP = std::numeric_limits<G>::max();
        G bits = math::bit_cast<G>(value), size = bits & TOP;
        return value != value ? TOP : bits < 0 ? -size : size;
    } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(G)) {
        return G(value) ^ std::numeric_limits<G>::min();
    } else {
        return value;
    }
}

// The line is dealt into groups. The k-th of their peaks is a bound that few others reach.
template <class G>
void pick_best(G* grades, int64_t length, int64_t k, int64_t* positions, G* peaks, int64_t* found) {
    const int64_t groups = smaller(rounded_up(3 * k, 16), length);
    std::copy_n(grades, groups, peaks);
    vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
        for (int64_t first = groups; first < length; first += groups) {
            const G* part = grades + first;
            G* const own = peaks;
            CYGRAD_INDEPENDENT
            for (int64_t i = 0, n = smaller(groups, length - first); i < n; i++)
                own[i] = std::max(own[i], part[i]);
        }
    });
    const G bound = value_of_rank(peaks, peaks + groups, groups, groups - k);
    int64_t count = 0;
    vectorised([&, bound, length, found, grades](auto) CYGRAD_INLINE_LAMBDA {
        int64_t n = 0;
        for (int64_t first = 0; first < length; first += 16) {
            G reaches = length < 32 * k || first + 16 > length;
            if (!reaches) {
                for (int i = 0; i < 16; i++) reaches |= -G(grades[first + i] >= bound);
            }
            for (int64_t i = first; reaches && i < smaller(first + 16, length); i++) {
                found[n] = i, n += grades[i] >= bound;
            }
        }
        count = n;
        if (n > MOST_COUNTED) return;
        // Each comes after the better ones, and after equal ones that are earlier.
        G own[MOST_COUNTED + 16], before[MOST_COUNTED + 16];
        const G padded = G(rounded_up(n, 16));
        for (G i = 0; i < padded; i++) own[i] = i < n ? grades[found[i]] : 0, before[i] = 0;
        for (G j = 0; j < n; j++) {
            const G other = own[j];
            for (G i = 0; i < padded; i++)
                before[i] += (other > own[i]) | ((other == own[i]) & (j < i));
        }
        for (int64_t i = 0; i < n; i++) {
            if (before[i] < k) positions[before[i]] = found[i];
        }
    });
    if (count <= MOST_COUNTED) return;
    auto precedes = [=](int64_t a, int64_t b) {
        return grades[a] > grades[b] || (grades[a] == grades[b] && a < b);
    };
    std::nth_element(found, found + k - 1, found + count, precedes);
    std::sort(found, found + k, precedes);
    std::copy_n(found, k, positions);
}

void top_positions(DenseOut out, In source, int64_t k, int64_t dim, bool largest) {
    const Rows rows(source, dim);
    const int64_t length = rows.length, step = rows.inner;
    require(0 < k && k <= length);
    out.require_count(INT64, rows.count() * k);
    auto put = [&](int64_t line, const int64_t* best) {
        int64_t* to =
            out.data<int64_t>() + (step == 1 ? line * k : line / step * k * step + line % step);
        for (int64_t i = 0; i < k; i++) to[i * step] = best[i];
    };
    with_ordered(source->dtype, [&](auto element) {
        typedef decltype(element) T;
        typedef Grade<Key<T>> G;
        if (length <= SHORT_LINE) {
            auto keep = largest ? keep_best<true, T> : keep_best<false, T>;
            return parallel_for(rows.count(), source->numel * (4 + k), [&](int64_t line, int64_t end) {
                for (int64_t best[SHORT_LINE]; line < end; line++) {
                    keep(rows.row<T>(line), length, k, best), put(line, best);
                }
            });
        }
        const int64_t for_peaks = 6 * k + 32, room = k + for_peaks + 2 * length + 1;
        double work = 4.0 * source->numel + 64.0 * out->numel;
        share<double>(rows.count(), workers_for(work), room, [&](int64_t line, double* own) {
            int64_t *best = reinterpret_cast<int64_t*>(own), *found = best + k + for_peaks + length;
            G* grades = reinterpret_cast<G*>(best + k + for_peaks);
            vectorised([=, values = rows.row<T>(line)](auto) CYGRAD_INLINE_LAMBDA {
                const G flip = -G(!largest);
                CYGRAD_INDEPENDENT
                for (int64_t i = 0, n = length; i < n; i++)
                    grades[i] = grade_of(Key<T>(values[i])) ^ flip;
            });
            pick_best(grades, length, k, best, reinterpret_cast<G*>(best + k), found);
            put(line, best);
        });
    });
}
CYGRAD_KERNEL(top_positions).dtypes(ORDERED).plan([](const Launch& launch, Routine&) {
    return launch.words[0].integer <= MOST_SORTED;
});

void short_argsort(DenseOut out, In source, int64_t dim, bool descending) {
    top_positions(out, source, Lines(source, dim).length, dim, descending);
}
CYGRAD_KERNEL(short_argsort).dtypes(ORDERED).cost(32).plan([](const Launch& launch, Routine&) {
    const Array& source = *launch.operands[1];
    int64_t dim = launch.words[0].integer;
    if (dim < 0) dim += source.ndim;
    return dim < 0 || dim >= source.ndim || source.shape[dim] <= SHORT_LINE;
});

// With no rank, the lower median: of the numbers if `skip_nan`, and otherwise a NaN wins.
void rank_positions(DenseOut out, In source, std::optional<int64_t> wanted, int64_t dim,
                    bool skip_nan) {
    const Rows rows(source, dim);
    const int64_t length = rows.length;
    require(!wanted || (0 <= *wanted && *wanted < length));
    out.require_count(INT64, rows.count());
    with_ordered(source->dtype, [&](auto element) {
        typedef Key<decltype(element)> T;
        auto find = [&](int64_t line, double* room) {
            const auto* values = rows.row<decltype(element)>(line);
            auto at = [=](int64_t i) { return T(values[i]); };
            T* copied = reinterpret_cast<T*>(room);
            int64_t numbers = 0, i = 0;
            for (int64_t j = 0; j < length; j++) {
                T value = copied[numbers] = at(j);
                numbers += value == value;
            }
            int64_t middle = skip_nan || numbers == length ? (numbers - 1) / 2 : numbers;
            int64_t rank = wanted.value_or(middle);
            if (rank >= numbers) {
                for (rank -= numbers; i < length - 1 && (at(i) == at(i) || rank--);) i++;
            } else {
                T found = value_of_rank(copied, copied + length, numbers, rank);
                for (int64_t j = 0; j < length; j++) rank -= at(j) < found;
                while (i < length - 1 && (at(i) != found || rank--)) i++;
            }
            out.data<int64_t>()[line] = i;
        };
        share<double>(rows.count(), workers_for(32.0 * source->numel),
                      ceil_div(2 * length * sizeof(T), sizeof(double)), find);
    });
}
CYGRAD_KERNEL(rank_positions).dtypes(ORDERED).cost(32);

// The last place in each row of the first of the commonest values of the sorted row.
void mode_positions(DenseOut out, In source, DenseIn sorted) {
    const Rows rows(source, -1);
    const int64_t length = rows.length;
    sorted.require_like(source);
    out.require_count(INT64, rows.count());
    with_ordered(source->dtype, [&](auto element) {
        typedef decltype(element) T;
        parallel_for(rows.count(), 8 * source->numel, [&](int64_t begin, int64_t end) {
            for (int64_t line = begin; line < end; line++) {
                const T *ordered = sorted.data<T>() + line * length, *values = rows.row<T>(line);
                // A run beats the longest so far once it spans more than that one.
                int64_t longest = 1, last = 0, place = length - 1;
                for (int64_t i = 1; i < length; i++) {
                    if (Key<T>(ordered[i]) == Key<T>(ordered[i - longest])) longest++, last = i;
                }
                Key<T> mode(ordered[last]);
                while (place > 0 && mode == mode && Key<T>(values[place]) != mode) place--;
                out.data<int64_t>()[line] = place;
            }
        });
    });
}
CYGRAD_KERNEL(mode_positions).dtypes(ORDERED);

}  // namespace
}  // namespace cygrad::cpu::reducing
