#include "runtime/tile.h"

namespace cygrad::cpu {
namespace {

// Longer runs than this are left to the C library.
constexpr int64_t SHORT_RUN_BYTES = 256;
constexpr int64_t PAGE_BYTES = 4096;

// Both of these end with a whole vector that overlaps the one before it.
template <int BYTES, class Item>
CYGRAD_INLINE void fill_run(char* to, Item item, int64_t nbytes) {
    if constexpr (sizeof(Item) < 16) {
        if (nbytes >= BYTES) {
            Vector<Item, BYTES> items = Vector<Item, BYTES>{} + item;
            for (int64_t i = 0; i < nbytes - BYTES; i += BYTES) store(to + i, items);
            return store(to + nbytes - BYTES, items);
        }
    }
    for (int64_t i = 0; i < nbytes; i += sizeof item) {
        store(to + i, item);
        asm("");  // Keeps so short a loop from being vectorised.
    }
}

template <int BYTES, class Item>
CYGRAD_INLINE void copy_run(char* to, const char* from, int64_t nbytes) {
    typedef Vector<char, BYTES> Bytes;
    uintptr_t lead = (uintptr_t(to) - uintptr_t(from)) % PAGE_BYTES;
    if (nbytes > SHORT_RUN_BYTES && lead % BYTES && lead < SHORT_RUN_BYTES) {
        // Going forwards, each load would be mistaken for one of what was just stored, and wait.
        for (int64_t i = nbytes - BYTES; i > 0; i -= BYTES) store(to + i, load<Bytes>(from + i));
        store(to, load<Bytes>(from));
    } else if (nbytes > SHORT_RUN_BYTES) {
        memcpy(to, from, nbytes);
    } else if (nbytes >= BYTES) {
        for (int64_t i = 0; i < nbytes - BYTES; i += BYTES) store(to + i, load<Bytes>(from + i));
        store(to + nbytes - BYTES, load<Bytes>(from + nbytes - BYTES));
    } else {
        for (int64_t i = 0; i < nbytes; i += sizeof(Item)) {
            store(to + i, load<Item>(from + i));
            asm("");
        }
    }
}

template <class Item>
CYGRAD_INLINE void move_items(Tile to, Tile from, int64_t rows, int64_t cols) {
    for (int64_t row = 0; row < rows; row++) {
        char* target = to.data + row * to.pitch;
        const char* source = from.data + row * from.pitch;
#pragma GCC unroll 4
        for (int64_t col = 0; col < cols; col++) {
            store(target + col * to.step, load<Item>(source + col * from.step));
        }
    }
}

CYGRAD_INLINE Tile transposed(Tile tile) { return {tile.data, tile.pitch, tile.step, tile.dtype}; }

CYGRAD_INLINE Tile from_position(Tile tile, int64_t row, int64_t col) {
    tile.data += row * tile.pitch + col * tile.step;
    return tile;
}

// Moves squares of four by four, where the rows of `to` and the columns of `from` are adjacent.
template <class Item>
CYGRAD_INLINE void transpose_squares(Tile to, Tile from, int64_t rows, int64_t cols) {
    typedef Vector<Item, 4 * sizeof(Item)> Four;
    for (int64_t col = 0; col < cols; col += 4) {
        for (int64_t row = 0; row < rows; row += 4) {
            const char* source = from_position(from, row, col).data;
            char* target = from_position(to, row, col).data;
            Four a = load<Four>(source), b = load<Four>(source + from.step);
            Four c = load<Four>(source + 2 * from.step), d = load<Four>(source + 3 * from.step);
            Four ab_low{a[0], b[0], a[1], b[1]}, ab_high{a[2], b[2], a[3], b[3]};
            Four cd_low{c[0], d[0], c[1], d[1]}, cd_high{c[2], d[2], c[3], d[3]};
            store(target, Four{ab_low[0], ab_low[1], cd_low[0], cd_low[1]});
            store(target + to.pitch, Four{ab_low[2], ab_low[3], cd_low[2], cd_low[3]});
            store(target + 2 * to.pitch, Four{ab_high[0], ab_high[1], cd_high[0], cd_high[1]});
            store(target + 3 * to.pitch, Four{ab_high[2], ab_high[3], cd_high[2], cd_high[3]});
        }
    }
}

template <class Item>
struct Move {
    template <int BYTES>
    CYGRAD_INLINE static void run(const Tile& target, const Tile& source, int64_t rows,
                                  int64_t cols) {
        constexpr int64_t SIZE = sizeof(Item);
        Tile to = target, from = source;
        if (to.step == SIZE && from.step == SIZE) {
            for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch) {
                copy_run<BYTES, Item>(to.data, from.data, cols * SIZE);
            }
            return;
        }
        if (to.step == SIZE && from.step == 0) {
            for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch) {
                fill_run<BYTES>(to.data, load<Item>(from.data), cols * SIZE);
            }
            return;
        }
        if constexpr (SIZE == 4 || (SIZE == 8 && BYTES >= 32)) {
            // Every other element, such as the real parts of complex numbers.
            if (to.step == SIZE && from.step == 2 * SIZE && cols >= 32) {
                for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch) {
                    CYGRAD_INDEPENDENT
                    for (int64_t i = 0; i < cols; i++) {
                        store(to.data + i * SIZE, load<Item>(from.data + 2 * i * SIZE));
                    }
                }
                return;
            }
            if (to.step == SIZE && from.pitch == SIZE && rows >= 4 && cols >= 4) {
                int64_t whole_rows = rows & -4, whole_cols = cols & -4;
                transpose_squares<Item>(to, from, whole_rows, whole_cols);
                move_items<Item>(from_position(to, whole_rows, 0),
                                 from_position(from, whole_rows, 0), rows - whole_rows, cols);
                to = from_position(to, 0, whole_cols);
                from = from_position(from, 0, whole_cols);
                rows = whole_rows;
                cols -= whole_cols;
            }
        }
        // The inner loop takes the longer side of a narrow tile, or else the nearer reads.
        bool down = smaller(rows, cols) < 8 ? rows > cols
                                            : magnitude(from.pitch) < magnitude(from.step);
        move_items<Item>(down ? transposed(to) : to, down ? transposed(from) : from,
                         down ? cols : rows, down ? rows : cols);
    }
};

template <class Item>
struct Splat {
    template <int BYTES>
    CYGRAD_INLINE static void run(void* to, const void* element, int64_t n) {
        fill_run<BYTES>(static_cast<char*>(to), load<Item>(element), n * sizeof(Item));
    }
};

void move(const Tile& to, const Tile& from, int64_t rows, int64_t cols) {
    with_item(itemsize(to.dtype), [&](auto item) {
        Versions<Move<decltype(item)>>::call(to, from, rows, cols);
    });
}

bool is_dense(const Tile& tile, int64_t rows, int64_t cols) {
    return tile.step == itemsize(tile.dtype) && (rows == 1 || tile.pitch == cols * tile.step);
}

constexpr int64_t STAGE_ELEMENTS = 256;

// Casts need adjacent elements, so a side that has gaps passes through a buffer.
void cast_in_stages(const Tile& to, const Tile& from, int64_t rows, int64_t cols) {
    alignas(64) char before[STAGE_ELEMENTS * 16], after[STAGE_ELEMENTS * 16];
    const void* source = from.data;
    if (!is_dense(from, rows, cols)) {
        move(dense_tile(before, from.dtype, cols), from, rows, cols);
        source = before;
    }
    bool dense = is_dense(to, rows, cols);
    cast(dense ? to.data : after, to.dtype, source, from.dtype, rows * cols);
    if (!dense) move(to, dense_tile(after, to.dtype, cols), rows, cols);
}

}  // namespace

void splat(void* to, const void* element, int64_t size, int64_t n) {
    with_item(size, [&](auto item) { Versions<Splat<decltype(item)>>::call(to, element, n); });
}

void transfer(const Tile& to, const Tile& from, int64_t rows, int64_t cols) {
    if (to.dtype == from.dtype) return move(to, from, rows, cols);
    if (from.step == 0 && (from.pitch == 0 || rows == 1)) {
        alignas(16) char element[16];
        cast(element, to.dtype, from.data, from.dtype, 1);
        return move(to, {element, 0, 0, to.dtype}, rows, cols);
    }
    if (is_dense(to, rows, cols) && is_dense(from, rows, cols)) {
        return cast(to.data, to.dtype, from.data, from.dtype, rows * cols);
    }
    int64_t height = larger(1, STAGE_ELEMENTS / cols);
    for (int64_t row = 0; row < rows; row += height) {
        for (int64_t col = 0; col < cols; col += STAGE_ELEMENTS) {
            cast_in_stages(from_position(to, row, col), from_position(from, row, col),
                           smaller(height, rows - row), smaller(STAGE_ELEMENTS, cols - col));
        }
    }
}

}  // namespace cygrad::cpu
