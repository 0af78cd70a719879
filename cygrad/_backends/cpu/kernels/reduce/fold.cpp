#include "kernels/reduce/fold.h"

#include <type_traits>

#include "complex_math.h"

namespace cygrad::cpu {
namespace {

typedef math::Complex<double> Complex;

template <class T>
using TotalOf = std::conditional_t<std::is_same_v<T, float>, double, T>;

template <class T>
constexpr int DTYPE_OF = std::is_same_v<T, int64_t> ? INT64
                       : std::is_same_v<T, float>   ? FLOAT32
                       : std::is_same_v<T, double>  ? FLOAT64 : COMPLEX128;

// A complex number is a vector of its own.
template <class T, int BYTES>
struct Pack {
    typedef Vector<T, BYTES> Type;
};

template <int BYTES>
struct Pack<Complex, BYTES> {
    typedef Complex Type;
};

template <Reduction KIND, class V>
CYGRAD_INLINE V combine(const V& a, const V& b) {
    if constexpr (KIND == SUM) return a + b;
    if constexpr (KIND == PRODUCT) return a * b;
    if constexpr (KIND == MAXIMUM || KIND == MINIMUM) {
        // One choice after the other: GCC takes vectors of 64 bytes apart to join two comparisons.
        const V held = b != b ? b : a;
        if constexpr (KIND == MAXIMUM) return b > held ? b : held;
        else return b < held ? b : held;
    }
}

// Combines COUNT values that lie `stride` bytes apart, pairwise.
template <Reduction KIND, class V, int COUNT>
CYGRAD_INLINE V tree(const char* data, int64_t stride) {
    if constexpr (COUNT == 1) {
        return load<V>(data);
    } else {
        return combine<KIND>(tree<KIND, V, COUNT / 2>(data, stride),
                             tree<KIND, V, COUNT / 2>(data + COUNT / 2 * stride, stride));
    }
}

template <Reduction KIND, class T, class V>
CYGRAD_INLINE T across(const V& vector) {
    const char* bytes = reinterpret_cast<const char*>(&vector);
    if constexpr (sizeof(V) > 16) {
        return across<KIND, T>(tree<KIND, Vector<T, sizeof(V) / 2>, 2>(bytes, sizeof(V) / 2));
    } else {
        return tree<KIND, T, sizeof(V) / sizeof(T)>(bytes, sizeof(T));
    }
}

template <Reduction KIND, class T>
struct Rows {
    template <int BYTES>
    CYGRAD_INLINE static void run(void* totals, const void* data, int64_t pitch, int64_t rows,
                                  int64_t cols) {
        typedef typename Pack<T, BYTES>::Type V;
        typedef TotalOf<T> Wide;
        constexpr int64_t STEP = sizeof(V), RUN = 128 * STEP;
        for (int64_t row = 0; row < rows; row++) {
            const char* at = static_cast<const char*>(data) + row * pitch;
            const char* end = at + cols * sizeof(T);
            Wide total = static_cast<Wide*>(totals)[row];
            while (end - at >= STEP) {
                const char* stop = at + smaller(end - at, RUN);
                V partial = load<V>(at);
                for (at += STEP; stop - at >= 8 * STEP; at += 8 * STEP) {
                    partial = combine<KIND>(partial, tree<KIND, V, 8>(at, STEP));
                }
                for (; stop - at >= STEP; at += STEP) partial = combine<KIND>(partial, load<V>(at));
                total = combine<KIND>(total, Wide(across<KIND, T>(partial)));
            }
            for (; at < end; at += sizeof(T)) {
                total = combine<KIND>(total, Wide(load<T>(at)));
                asm("");  // Keeps so short a loop from being vectorised.
            }
            static_cast<Wide*>(totals)[row] = total;
        }
    }
};

template <Reduction KIND, class T>
struct Columns {
    typedef TotalOf<T> Wide;

    template <int BYTES, int HEIGHT>
    CYGRAD_INLINE static void band(Wide* totals, const char* data, int64_t pitch, int64_t cols) {
        int64_t col = 0;
        if constexpr (!std::is_same_v<T, Complex>) {
            constexpr int WIDTH = BYTES / sizeof(Wide);
            typedef Vector<Wide, BYTES> Wides;
            typedef Vector<T, WIDTH * sizeof(T)> Narrow;
            auto add = [&](const Narrow& values) CYGRAD_INLINE_LAMBDA {
                Wides wide;
                for (int i = 0; i < WIDTH; i++) wide[i] = values[i];
                store(totals + col, combine<KIND>(load<Wides>(totals + col), wide));
                col += WIDTH;
            };
            while (col + int64_t(BYTES / sizeof(T)) <= cols) {
                auto values = tree<KIND, Vector<T, BYTES>, HEIGHT>(data + col * sizeof(T), pitch);
                const char* halves = reinterpret_cast<const char*>(&values);
                add(load<Narrow>(halves));
                if constexpr (sizeof(Narrow) < BYTES) add(load<Narrow>(halves + sizeof(Narrow)));
            }
        }
        for (; col < cols; col++) {
            Wide value(tree<KIND, T, HEIGHT>(data + col * sizeof(T), pitch));
            totals[col] = combine<KIND>(totals[col], value);
            asm("");
        }
    }

    template <int BYTES>
    CYGRAD_INLINE static void run(void* totals, const void* data, int64_t pitch, int64_t rows,
                                  int64_t cols) {
        Wide* wide = static_cast<Wide*>(totals);
        const char* bytes = static_cast<const char*>(data);
        int64_t row = 0;
        for (; row + 8 <= rows; row += 8) band<BYTES, 8>(wide, bytes + row * pitch, pitch, cols);
        for (; row < rows; row++) band<BYTES, 1>(wide, bytes + row * pitch, pitch, cols);
    }
};

constexpr int64_t INTEGER_IDENTITIES[] = {0, 1, INT64_MIN, INT64_MAX};
// Padded with an imaginary part, to serve complex totals too.
constexpr double REAL_IDENTITIES[][2] = {{0}, {1}, {-__builtin_inf()}, {__builtin_inf()}};

// Complex numbers are summed as reals, with their two parts in alternate lanes.
struct ComplexRowSums {
    template <int BYTES>
    CYGRAD_INLINE static void run(void* totals, const void* data, int64_t pitch, int64_t rows,
                                  int64_t cols) {
        typedef Vector<double, BYTES> V;
        typedef Vector<double, 16> Pair;
        for (int64_t row = 0; row < rows; row++) {
            const char* at = static_cast<const char*>(data) + row * pitch;
            const char* end = at + cols * sizeof(Pair);
            Pair total = load<Pair>(static_cast<Complex*>(totals) + row);
            for (; end - at >= 8 * BYTES; at += 8 * BYTES) {
                const V sum = tree<SUM, V, 8>(at, BYTES);
                total += tree<SUM, Pair, BYTES / 16>(reinterpret_cast<const char*>(&sum), 16);
            }
            for (; at < end; at += sizeof(Pair)) total += load<Pair>(at);
            store(static_cast<Complex*>(totals) + row, total);
        }
    }
};

void complex_column_sums(void* totals, const void* data, int64_t pitch, int64_t rows, int64_t cols) {
    Versions<Columns<SUM, double>>::call(totals, data, pitch, rows, 2 * cols);
}

template <class Loops, class T>
void by_width(void* totals, const void* data, int64_t pitch, int64_t rows, int64_t cols) {
    Loops::call_for(cols * sizeof(T), totals, data, pitch, rows, cols);
}

template <Reduction KIND, class T>
constexpr void enter(FoldTable& table, Lane lane) {
    const void* identity = REAL_IDENTITIES[KIND];
    if (lane == LANE_INT) identity = &INTEGER_IDENTITIES[KIND];
    typedef Versions<Rows<KIND, T>> ByRow;
    typedef Versions<Columns<KIND, T>> ByColumn;
    Fold* entry = table.entries[KIND][lane];
    entry[BASELINE] = entry[AVX2] = entry[AVX512] =
        Fold{DTYPE_OF<T>, DTYPE_OF<TotalOf<T>>, identity, ByRow::baseline, ByColumn::baseline};
    if constexpr (!std::is_same_v<T, Complex>) {
        entry[AVX2].rows = ByRow::avx2;
        entry[AVX2].columns = ByColumn::avx2;
        entry[AVX512].rows = by_width<ByRow, T>;
        entry[AVX512].columns = ByColumn::avx2;  // Wider vectors are slower here.
    } else if constexpr (KIND == SUM) {
        for (int set = 0; set < INSTRUCTION_SET_COUNT; set++) {
            entry[set].rows = Versions<ComplexRowSums>::call;
            entry[set].columns = complex_column_sums;
        }
    }
}

template <Reduction KIND>
constexpr void enter_lanes(FoldTable& table) {
    enter<KIND, int64_t>(table, LANE_INT);
    // Partial products of floats could overflow where the whole does not.
    enter<KIND, std::conditional_t<KIND == PRODUCT, double, float>>(table, LANE_FLOAT);
    enter<KIND, double>(table, LANE_DOUBLE);
    if constexpr (KIND == SUM || KIND == PRODUCT) enter<KIND, Complex>(table, LANE_COMPLEX);
}

constexpr FoldTable make_table() {
    FoldTable table{};
    enter_lanes<SUM>(table);
    enter_lanes<PRODUCT>(table);
    enter_lanes<MAXIMUM>(table);
    enter_lanes<MINIMUM>(table);
    return table;
}

}  // namespace

const FoldTable FOLDS = make_table();

}  // namespace cygrad::cpu
