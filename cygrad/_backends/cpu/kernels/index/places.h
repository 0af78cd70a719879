// The places in a table that an index names along one dim, as in `gather` and `scatter`. Only those
// are visited, so a kernel costs the same however large the table is.
#pragma once

#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/walk.h"

namespace cygrad::cpu {

// An element that is only moved.
template <int SIZE>
struct Bytes {
    char bytes[SIZE];
};

template <class Body>
void with_bytes(int dtype, const Body& body) {
    with_item(itemsize(dtype), [&](auto item) { body(Bytes<sizeof item>()); });
}

// One element of the index.
template <class T>
struct Use {
    T &place, &value, &result;
    int64_t turn;  // Its own position along the dim.
    int64_t slot;  // The number of its place, among those that the bundle can reach.
};

// Lines along the dim that lie side by side, and so are walked together.
struct Bundle {
    enum { TABLE, INDEX, VALUES, RESULTS, COUNT };

    char* data[COUNT];
    int64_t along[COUNT], across[COUNT];  // In bytes.
    int64_t length, begin, end, width;
    std::atomic<bool>* saw_bad_index;

    // Whether the lines share their positions, and their elements are adjacent.
    bool has_runs(int64_t size) const {
        return across[INDEX] == 0 && across[TABLE] == size && across[VALUES] == size &&
               across[RESULTS] == size;
    }

    template <class T, bool BACKWARDS = false, class Visit>
    CYGRAD_INLINE void each(const Visit& visit) const {
        const Bundle b = *this;  // No write can change a copy, so it stays in registers.
        constexpr int64_t SIZE = sizeof(T);
        auto turns = [&](const auto& body) CYGRAD_INLINE_LAMBDA {
            for (int64_t i = b.begin; i < b.end; i++) body(BACKWARDS ? b.begin + b.end - 1 - i : i);
        };
        // Lines `first` to `first + n`, which have one position and adjacent elements.
        auto run = [&](int64_t i, int64_t first, int64_t n) CYGRAD_INLINE_LAMBDA {
            auto at = [&](int operand, int64_t steps) CYGRAD_INLINE_LAMBDA {
                return b.data[operand] + steps * b.along[operand] + first * b.across[operand];
            };
            // Read once, since another thread may be changing it.
            int64_t position =
                __atomic_load_n(reinterpret_cast<int64_t*>(at(INDEX, i)), __ATOMIC_RELAXED);
            if (__builtin_expect(uint64_t(position) >= uint64_t(b.length), 0)) {
                return b.saw_bad_index->store(true, std::memory_order_relaxed);
            }
            T* places = reinterpret_cast<T*>(at(TABLE, position));
            T* values = reinterpret_cast<T*>(at(VALUES, i));
            T* results = reinterpret_cast<T*>(at(RESULTS, i));
            for (int64_t j = 0; j < n; j++) {
                visit(Use<T>{places[j], values[j], results[j], i, position * b.width + first + j});
            }
        };
        if (b.width == 1) return turns([&](int64_t i) CYGRAD_INLINE_LAMBDA { run(i, 0, 1); });
        if (b.has_runs(SIZE)) {
            return turns([&](int64_t i) CYGRAD_INLINE_LAMBDA { run(i, 0, b.width); });
        }
        turns([&](int64_t i) CYGRAD_INLINE_LAMBDA {
            for (int64_t j = 0; j < b.width; j++) run(i, j, 1);
        });
    }
};

class Places {
public:
    // `values`, and `results` if given, have an element for each of the index, and may have more.
    Places(const Array& table, int64_t dim, const Array& index, const Array& values,
           const Array* results = nullptr);

    static bool fit(const Array& table, int64_t dim, const Array& index, const Array& values);

    // For a kernel with these operands, whose first parameter is the dim. What does not fit is left
    // to the decomposition, which says why.
    template <int TABLE, int INDEX, int VALUES>
    static bool plan(const Launch& launch, Routine& routine) {
        auto arrays = launch.operands;
        if (!arrays[TABLE] || !arrays[INDEX] || !arrays[VALUES]) return false;
        routine.work = smaller(arrays[INDEX]->numel, BRIEF + 1) * WORK_PER_USE;
        return fit(*arrays[TABLE], launch.words[0].integer, *arrays[INDEX], *arrays[VALUES]);
    }

    // Names the first index that is out of range. A kernel that updates calls it before it writes.
    void check() const;

    // Calls `body(bundle)` on the pool. A place belongs to one bundle, so its uses keep their order.
    template <class Body>
    void for_bundles(const Body& body) {
        for_pieces(count_, body);
    }

    // The same for a kernel that only reads the table, whose lines can be cut too.
    template <class Body>
    void for_reading(const Body& body) {
        for_pieces(PIECE / (side_by_side_ ? walk_.tile_cols : 1), body);
    }

    // Calls `body(bundle, slots)`, with an unset slot for each place. Unused ones cost nothing.
    template <class Slot, class Body>
    void for_bundles_with(const Body& body) {
        walk_.tile_cols = smaller(walk_.tile_cols, side_by_side_ ? WIDEST : INT64_MAX);
        int64_t slots = length_ * (side_by_side_ ? walk_.tile_cols : 1);
        require(slots < int64_t(1) << 48);
        int64_t room = ceil_div(slots * sizeof(Slot), sizeof(double));
        share<double>(walk_.tile_count(), workers_for(work()), room, [&](int64_t tile, double* own) {
            in_tile(Cursor(walk_, tile), 0, count_, [&](const Bundle& bundle) {
                body(bundle, reinterpret_cast<Slot*>(own));
            });
        });
        finish();
    }

private:
    static constexpr int64_t WIDEST = 128, LONGEST_RUN = 4096, PIECE = 16384, WORK_PER_USE = 8;

    int64_t work() const { return index_.numel * WORK_PER_USE; }
    void finish() const;

    template <class Body>
    void for_pieces(int64_t turns, const Body& body) {
        int64_t pieces = ceil_div(count_, turns);
        parallel_for(walk_.tile_count() * pieces, work(), [&](int64_t begin, int64_t end) {
            int64_t piece = begin % pieces;
            for (Cursor cursor(walk_, begin / pieces); begin < end; begin++) {
                in_tile(cursor, piece * turns, smaller((piece + 1) * turns, count_), body);
                if (++piece == pieces) piece = 0, cursor.advance();
            }
        });
        finish();
    }

    template <class Body>
    CYGRAD_INLINE void in_tile(const Cursor& cursor, int64_t begin, int64_t end, const Body& body) {
        Bundle bundle{{}, {}, {}, length_, begin, end, side_by_side_ ? cursor.cols : 1, &bad_};
        for (int i = 0; i < Bundle::COUNT; i++) {
            Tile tile = cursor.tile(i);
            bundle.data[i] = tile.data, bundle.across[i] = tile.step, bundle.along[i] = along_[i];
        }
        for (int64_t col = 0; col < cursor.cols; col += bundle.width) {
            body(bundle);
            for (int i = 0; i < Bundle::COUNT; i++) bundle.data[i] += bundle.across[i];
        }
    }

    const Array& index_;
    const Array* operands_[Bundle::COUNT];
    Walk walk_;  // Over the other dims.
    int64_t along_[Bundle::COUNT], axis_, length_, count_;
    bool side_by_side_;
    std::atomic<bool> bad_{false};
};

}  // namespace cygrad::cpu
