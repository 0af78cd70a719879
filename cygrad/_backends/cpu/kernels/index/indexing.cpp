// Reading and writing elements at computed offsets.
#include <atomic>

#include "complex_math.h"
#include "half.h"
#include "kernels/basics.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t TILE_ELEMENTS = 16384;
constexpr int64_t ROWS_AHEAD = 4;
// Rows of at least this many bytes are worth moving as a whole.
constexpr int64_t LONG_ROW_BYTES = 32;

CYGRAD_INLINE char* at(const Tile& tile, int64_t row, int64_t col) {
    return tile.data + row * tile.pitch + col * tile.step;
}

// Rows at random places take the processor by surprise, though it follows a long one by itself.
CYGRAD_INLINE void prefetch(const char* row, int64_t nbytes) {
    for (int64_t i = 0; i < smaller(nbytes, 512); i += 64) __builtin_prefetch(row + i);
}

// Whether each row has one offset, and adjacent elements on both sides.
bool moves_rows(const Walk& walk) {
    const Walk::Dim& inner = walk.dims[0];
    int64_t size = itemsize(walk.dtypes[0]);
    return inner.strides[0] == size && inner.strides[1] == size && inner.strides[2] == 0 &&
           inner.size * size >= LONG_ROW_BYTES;
}

template <class Item>
void take_tile(const Cursor& cursor, bool whole_rows) {
    const Tile out = cursor.tile(0), table = cursor.tile(1), offsets = cursor.tile(2);
    const int64_t rows = cursor.rows, cols = cursor.cols;
    auto source = [&](int64_t row, int64_t col) {
        return at(table, row, col) + load<int64_t>(at(offsets, row, col)) * int64_t(sizeof(Item));
    };
    for (int64_t row = 0; row < rows; row++) {
        if (whole_rows) {
            if (row + ROWS_AHEAD < rows) prefetch(source(row + ROWS_AHEAD, 0), cols * sizeof(Item));
            memcpy(at(out, row, 0), source(row, 0), cols * sizeof(Item));
            continue;
        }
        for (int64_t col = 0; col < cols; col++) {
            store(at(out, row, col), load<Item>(source(row, col)));
        }
    }
}

// The ways to write `n` adjacent elements.
template <class Item>
struct Overwrite {
    static constexpr int64_t SIZE = sizeof(Item);

    CYGRAD_INLINE static void write(char* to, const char* from, int64_t n) {
        memcpy(to, from, n * SIZE);
    }
};

enum class Bool : uint8_t {};

CYGRAD_INLINE Bool operator+(Bool a, Bool b) { return Bool((uint8_t(a) | uint8_t(b)) != 0); }

template <class T, int PARTS = 1>
struct Accumulate {
    static constexpr int64_t SIZE = PARTS * sizeof(T);

    CYGRAD_INLINE static void write(char* to, const char* from, int64_t n) {
        T* __restrict totals = reinterpret_cast<T*>(to);
        const T* __restrict values = reinterpret_cast<const T*>(from);
        for (int64_t i = 0; i < n * PARTS; i++) {
            totals[i] = T(math::Wide<T>(totals[i]) + math::Wide<T>(values[i]));
        }
    }
};

// The elements that one thread may write, as offsets from the table's origin.
struct Territory {
    int64_t begin, end;
};

template <class Writer>
void put_tile(const Cursor& cursor, const char* origin, const Territory* whole_rows) {
    const Tile table = cursor.tile(0), values = cursor.tile(1), offsets = cursor.tile(2);
    const int64_t rows = cursor.rows, cols = cursor.cols;
    auto target = [&](int64_t row, int64_t col) {
        return at(table, row, col) + load<int64_t>(at(offsets, row, col)) * Writer::SIZE;
    };
    if (whole_rows) {
        // The rows in the territory are listed first, which needs no branch that could be missed.
        constexpr int64_t BATCH = 256;
        auto start_of = [&](int64_t row) { return (target(row, 0) - origin) / Writer::SIZE; };
        for (int64_t row = 0; row < rows;) {
            int64_t own[BATCH], count = 0;
            for (; row < rows && count < BATCH; row++) {
                own[count] = row;
                int64_t start = start_of(row);
                count += (start < whole_rows->end) & (start + cols > whole_rows->begin);
            }
            for (int64_t i = 0; i < count; i++) {
                int64_t ahead = own[smaller(i + ROWS_AHEAD, count - 1)], start = start_of(own[i]);
                prefetch(target(ahead, 0), cols * Writer::SIZE);
                prefetch(at(values, ahead, 0), cols * Writer::SIZE);
                int64_t first = larger(start, whole_rows->begin) - start;
                int64_t n = smaller(start + cols, whole_rows->end) - start - first;
                if (n > 0) Writer::write(target(own[i], first), at(values, own[i], first), n);
            }
        }
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t col = 0; col < cols; col++) {
            Writer::write(target(row, col), at(values, row, col), 1);
        }
    }
}

typedef void (*PutTile)(const Cursor&, const char*, const Territory*);

// Integers are added without a sign, so that they wrap, and complex numbers part by part.
template <int KIND, class T>
constexpr PutTile accumulator() {
    if constexpr (KIND == KIND_INT) {
        return put_tile<Accumulate<std::make_unsigned_t<T>>>;
    } else if constexpr (KIND == KIND_COMPLEX) {
        return put_tile<Accumulate<decltype(T::re), 2>>;
    } else {
        return put_tile<Accumulate<T>>;
    }
}

using math::BFloat16;
using math::Complex;
using math::Half;

#define CYGRAD_ROW(constant, name, kind, bytes, Stored, ...) accumulator<kind, Stored>(),
constexpr PutTile ACCUMULATORS[DTYPE_COUNT] = {CYGRAD_DTYPES(CYGRAD_ROW)};
#undef CYGRAD_ROW

struct Dim {
    int64_t size, stride, wrap;
    bool add;
};

struct Locate {
    template <int BYTES>
    CYGRAD_INLINE static void run(int64_t* __restrict offsets, const int64_t* __restrict given,
                                  int64_t count, Dim dim, bool* valid) {
        int64_t outside = 0;  // In its sign bit.
        for (int64_t i = 0; i < count; i++) {
            int64_t position = given[i] + (given[i] < 0 ? dim.wrap : 0);
            outside |= position | (dim.size - 1 - position);
            offsets[i] = position * dim.stride + (dim.add ? offsets[i] : 0);
        }
        *valid = outside >= 0;
    }
};

// Where the table moves along a dim, different places in that dim reach different elements. So
// threads can share that dim out, and writes to one element keep their order.
template <class Write>
void write_in_slices(const Walk& walk, int64_t work, const Write& write) {
    int dim = walk.ndim - 1;
    while (dim >= 0 && walk.dims[dim].strides[0] == 0) dim--;
    if (dim < 0) return write(walk);
    // Slices of the innermost dim are kept wide, so that threads share few cache lines.
    int64_t unit = dim ? 1 : 64, length = walk.dims[dim].size;
    parallel_for(ceil_div(length, unit), work, [&](int64_t begin, int64_t end) {
        if (end - begin == ceil_div(length, unit)) return write(walk);
        Walk slice = walk;
        for (int i = 0; i < walk.operand_count; i++) {
            slice.origins[i] += begin * unit * walk.dims[dim].strides[i];
        }
        slice.dims[dim].size = smaller(end * unit, length) - begin * unit;
        write(slice);
    });
}

Territory span_of(const Array& whole, const char* origin) {
    int64_t first = (whole.data - origin) / itemsize(whole.dtype);
    Territory span{first, first + 1};
    for (int dim = 0; dim < whole.ndim; dim++) {
        int64_t reach = (whole.shape[dim] - 1) * whole.strides[dim];
        (reach < 0 ? span.begin : span.end) += reach;
    }
    return span;
}

}  // namespace

bool locate(const Array& offsets, const Array& index, int64_t size, int64_t stride, bool wrap,
            bool add, int64_t* culprit) noexcept {
    if (offsets.numel == 0) return true;
    constexpr int64_t CAPACITY = BUFFER_BYTES / sizeof(int64_t);
    const Array* operands[] = {&offsets, &index};
    Walk walk(operands, 2, offsets);
    walk.tile_by_rows(CAPACITY);
    std::atomic<int64_t> first_bad{INT64_MAX};  // A tile.
    // Each index is read once, since another thread may be changing it.
    auto run = [&](const Cursor& cursor, int64_t* given) {
        const int64_t count = cursor.rows * cursor.cols;
        transfer(dense_tile(given, INT64, cursor.cols), cursor.tile(1), cursor.rows, cursor.cols);
        bool valid;
        Versions<Locate>::call(reinterpret_cast<int64_t*>(cursor.tile(0).data), given, count,
                               Dim{size, stride, wrap ? size : 0, add}, &valid);
        return valid;
    };
    parallel_for(walk.tile_count(), offsets.numel * 8, [&](int64_t begin, int64_t end) {
        alignas(64) int64_t given[CAPACITY];
        for (Cursor cursor(walk, begin); begin < end; begin++, cursor.advance()) {
            if (run(cursor, given)) continue;
            int64_t seen = first_bad;
            while (begin < seen && !first_bad.compare_exchange_weak(seen, begin)) continue;
            return;
        }
    });
    if (first_bad == INT64_MAX) return true;
    alignas(64) int64_t given[CAPACITY];
    Cursor cursor(walk, first_bad);
    transfer(dense_tile(given, INT64, cursor.cols), cursor.tile(1), cursor.rows, cursor.cols);
    for (int64_t i = cursor.rows * cursor.cols - 1; i >= 0; i--) {
        if (given[i] >= size || given[i] < (wrap ? -size : 0)) *culprit = given[i];
    }
    return false;
}

void take(const Array& out, const Array& table, const Array& offsets) noexcept {
    if (out.numel == 0) return;
    const Array* operands[] = {&out, &table, &offsets};
    Walk walk(operands, 3, out);
    walk.tile_by_rows(TILE_ELEMENTS);
    bool whole_rows = moves_rows(walk);
    int64_t size = itemsize(out.dtype);
    void (*run)(const Cursor&, bool);
    with_item(size, [&](auto item) { run = take_tile<decltype(item)>; });
    int64_t work = out.numel * (whole_rows ? size : 16);
    parallel_for(walk.tile_count(), work, [&](int64_t begin, int64_t end) {
        for_tiles(walk, begin, end, [&](const Cursor& cursor) { run(cursor, whole_rows); });
    });
}

void put(const Array& table, const Array& values, const Array& offsets, bool accumulate,
         const Array& whole) noexcept {
    if (table.numel == 0) return;
    const Array* operands[] = {&table, &values, &offsets};
    Walk walk(operands, 3, table);
    walk.tile_cols = walk.dims[0].size;
    walk.tile_rows = walk.dims[1].size;
    int64_t size = itemsize(table.dtype);
    PutTile run = ACCUMULATORS[table.dtype];
    if (!accumulate) with_item(size, [&](auto item) { run = put_tile<Overwrite<decltype(item)>>; });
    auto write = [&](const Walk& part, const Territory* whole_rows = nullptr) {
        for_tiles(part, 0, part.tile_count(), [&](const Cursor& cursor) {
            run(cursor, table.data, whole_rows);
        });
    };
    if (!moves_rows(walk)) return write_in_slices(walk, table.numel * 12, write);
    // Each thread goes through all rows in order and writes only its own part of the memory, so
    // repeated indices need no lock. That pays only while writing a row costs more than finding it.
    Territory span = span_of(whole, table.data);
    int64_t parts = smaller(thread_count(), ceil_div(walk.tile_cols * size, 128));
    int64_t share = ceil_div(span.end - span.begin, parts);
    parallel_for(parts, table.numel * size, [&](int64_t begin, int64_t end) {
        Territory own{span.begin + begin * share, span.begin + end * share};
        write(walk, &own);
    });
}

}  // namespace cygrad::cpu
