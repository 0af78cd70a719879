// Runs pointwise loops, which know only adjacent elements of one type, over any arrays.
#include "kernels/basics.h"
#include "kernels/pointwise/copy.h"
#include "kernels/reduce/fold.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

// A call is done in one go if a copy of every operand would fit in this many bytes.
constexpr int64_t SMALL_BYTES = 16384;
constexpr int64_t UNBUFFERED_TILE = 4096;
// Shorter rows are gathered into one run, because a loop for each would be mostly its scalar tail.
constexpr int64_t LONG_ROW = 32;
constexpr int64_t MAX_PARTIAL_SUMS = 256;

int64_t work_of(const Kernel& kernel, int lane, int64_t numel) {
    return numel * (kernel.cost + kernel.input_count + 1) * (itemsize(lane) / 4);
}

bool is_ready(const Array& array, int lane, int64_t numel) {
    return array.dtype == lane && array.contiguous && array.numel == numel;
}

int64_t padded_bytes(int lane, int64_t numel) { return (numel * itemsize(lane) + 63) & -64; }

bool is_small(const Kernel& kernel, int lane, int64_t numel) {
    return numel <= BUFFER_BYTES / 4 &&
           padded_bytes(lane, numel) * (kernel.input_count + 1) <= SMALL_BYTES;
}

// `buffers` has SMALL_BYTES, of which the room for one operand at the start is left for results.
CYGRAD_INLINE void run_small(const Kernel& kernel, int lane, void* results, char* buffers,
                             const Array& extent, const Array* const* inputs) {
    const void* runs[MAX_INPUTS];
    for (int i = 0; i < kernel.input_count; i++) {
        runs[i] = inputs[i]->data;
        if (is_ready(*inputs[i], lane, extent.numel)) continue;
        runs[i] = buffers += padded_bytes(lane, extent.numel);
        flatten(buffers, lane, *inputs[i], extent);
    }
    loop_of(kernel, lane)(results, runs, extent.numel);
}

// How a larger call is cut into tiles, and which operands pass through buffers. The walk has the
// inputs, and before them the output unless that is summed.
struct Plan {
    Walk walk;
    Loop loop;
    int lane, first_input;
    bool buffered[Walk::MAX_OPERANDS];
    bool row_by_row = false;

    Plan(const Kernel& kernel, int lane, const Array* const* operands, bool has_output,
         const Array& extent)
        : walk(operands, kernel.input_count + has_output, extent), loop(loop_of(kernel, lane)),
          lane(lane), first_input(has_output) {
        int64_t size = itemsize(lane);
        walk.tile_for_cache(BUFFER_BYTES / size);
        bool needs_buffers = !has_output;
        for (int i = 0; i < walk.operand_count; i++) {
            bool adjacent = walk.dtypes[i] == lane && walk.dims[0].strides[i] == size;
            bool gaps = walk.tile_rows > 1 && walk.dims[1].strides[i] != walk.tile_cols * size;
            bool repeats = walk.dims[1].strides[i] == 0 && walk.tile_cols == walk.dims[0].size;
            buffered[i] = !adjacent || (gaps && (repeats || walk.tile_cols < LONG_ROW));
            needs_buffers |= buffered[i];
            row_by_row |= gaps && !buffered[i];
        }
        row_by_row |= walk.tile_rows > 1 && walk.tile_cols < walk.dims[0].size;
        if (!needs_buffers && walk.tile_rows == 1) walk.tile_cols = UNBUFFERED_TILE;
    }
};

// One thread's buffers.
class Evaluator {
public:
    explicit Evaluator(const Plan& plan) : plan_(plan) {
        for (int i = 0; i < plan.walk.operand_count; i++) held_[i].rows = 0;
    }

    // Computes the cursor's tile into `results`, whose rows are adjacent elements of the lane.
    void run(const Cursor& at, Tile results) {
        const void* runs[MAX_INPUTS];
        int64_t pitches[MAX_INPUTS];
        int count = plan_.walk.operand_count - plan_.first_input;
        for (int i = 0; i < count; i++) {
            Tile input = fetch(at, plan_.first_input + i);
            runs[i] = input.data;
            pitches[i] = input.pitch;
        }
        if (!plan_.row_by_row) return plan_.loop(results.data, runs, at.rows * at.cols);
        plan_.loop(results.data, runs, at.cols);
        for (int64_t row = 1; row < at.rows; row++) {
            for (int i = 0; i < count; i++) {
                runs[i] = static_cast<const char*>(runs[i]) + pitches[i];
            }
            plan_.loop(results.data + row * results.pitch, runs, at.cols);
        }
    }

    Tile result_buffer(const Cursor& at) { return dense_tile(results_, plan_.lane, at.cols); }

private:
    // A buffer that already holds the tile is left alone, which makes broadcasting nearly free.
    Tile fetch(const Cursor& at, int operand) {
        Tile from = at.tile(operand);
        if (!plan_.buffered[operand]) return from;
        Tile to = dense_tile(buffers_[operand - plan_.first_input], plan_.lane, at.cols);
        Held& held = held_[operand];
        bool same_width = held.rows >= at.rows &&
                          (held.cols == at.cols || (at.rows == 1 && held.cols > at.cols));
        if (!same_width || held.source != from.data) {
            transfer(to, from, at.rows, at.cols);
            held = {from.data, at.rows, at.cols};
        }
        return to;
    }

    struct Held {
        const char* source;
        int64_t rows, cols;
    };

    const Plan& plan_;
    Held held_[Walk::MAX_OPERANDS];
    alignas(64) char results_[BUFFER_BYTES];
    alignas(64) char buffers_[MAX_INPUTS][BUFFER_BYTES];
};

__attribute__((noinline)) void map_in_tiles(const Kernel& kernel, int lane, const Array& out,
                                            const Array* const* inputs) {
    int64_t work = work_of(kernel, lane, out.numel);
    const Array* operands[Walk::MAX_OPERANDS] = {&out};
    for (int i = 0; i < kernel.input_count; i++) operands[i + 1] = inputs[i];
    Plan plan(kernel, lane, operands, true, out);
    parallel_for(plan.walk.tile_count(), work, [&](int64_t begin, int64_t end) {
        Evaluator evaluator(plan);
        for_tiles(plan.walk, begin, end, [&](const Cursor& at) {
            if (!plan.buffered[0]) return evaluator.run(at, at.tile(0));
            Tile results = evaluator.result_buffer(at);
            evaluator.run(at, results);
            transfer(at.tile(0), results, at.rows, at.cols);
        });
    });
}

// The tiles are summed in groups that depend on the shape alone, and then the groups in order.
__attribute__((noinline)) void sum_in_tiles(const Kernel& kernel, const Fold& sum, Total* total,
                                            const Array& extent, const Array* const* inputs) {
    Plan plan(kernel, sum.dtype, inputs, false, extent);
    int64_t tiles = plan.walk.tile_count();
    int64_t group_size = ceil_div(tiles, MAX_PARTIAL_SUMS), groups = ceil_div(tiles, group_size);
    Total partial[MAX_PARTIAL_SUMS];
    parallel_for(groups, work_of(kernel, sum.dtype, extent.numel), [&](int64_t begin, int64_t end) {
        Evaluator evaluator(plan);
        Cursor at(plan.walk, begin * group_size);
        for (int64_t group = begin; group < end; group++) {
            partial[group] = {};
            int64_t count = smaller(group_size, tiles - group * group_size);
            for (; count > 0; count--, at.advance()) {
                Tile results = evaluator.result_buffer(at);
                evaluator.run(at, results);
                sum.rows(&partial[group], results.data, 0, 1, at.rows * at.cols);
            }
        }
    });
    fold_of(SUM, sum.total_dtype).columns(total, partial, sizeof(Total), groups, 1);
}

}  // namespace

Loop loop_of(const Kernel& kernel, int dtype) {
    return kernel.loops[loop_lane_of(dtype)][active_set];
}

void map(const Kernel& kernel, int dtype, const Array& out, const Array* const* inputs) noexcept {
    int lane = lane_dtype(dtype);
    if (out.numel == 0) return;
    if (!is_small(kernel, lane, out.numel) || !out.contiguous) {
        return map_in_tiles(kernel, lane, out, inputs);
    }
    alignas(64) char buffers[SMALL_BYTES];
    run_small(kernel, lane, out.dtype == lane ? out.data : buffers, buffers, out, inputs);
    if (out.dtype != lane) cast(out.data, out.dtype, buffers, lane, out.numel);
}

void map_sum(const Kernel& kernel, int dtype, const Array& out, const Array& extent,
             const Array* const* inputs) noexcept {
    const Fold& sum = fold_of(SUM, dtype);
    Total total{};
    if (!is_small(kernel, sum.dtype, extent.numel)) {
        sum_in_tiles(kernel, sum, &total, extent, inputs);
    } else if (extent.numel > 0) {
        alignas(64) char buffers[SMALL_BYTES];
        run_small(kernel, sum.dtype, buffers, buffers, extent, inputs);
        sum.rows(&total, buffers, 0, 1, extent.numel);
    }
    cast(out.data, out.dtype, &total, sum.total_dtype, 1);
}

}  // namespace cygrad::cpu
