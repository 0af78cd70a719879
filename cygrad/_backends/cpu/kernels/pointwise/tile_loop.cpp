// Runs all stages of a chain on one small tile before the next, so that their values stay in cache.
// Totals are summed in parts that depend on the shapes alone, and then the parts in order.
#include "kernels/pointwise/tile_loop.h"

#include <math.h>

#include <algorithm>
#include <atomic>

#include "kernels/basics.h"
#include "kernels/reduce/fold.h"
#include "runtime/kernel.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t TILE_BYTES = 4096, LONG_ROW = 128, MOST_PARTS = 256, TRANSPOSED_ROWS = 16;
constexpr int64_t SLIVERS = 16;  // In a tile.
// In a longer chain, the processor's own prefetcher loses track of so many short bursts.
constexpr int MOST_UNAIDED_STEPS = 16;

// Uninitialised memory, on the stack if it is small: an optimiser comes here for each parameter.
template <size_t BYTES>
class Room {
public:
    explicit Room(size_t nbytes)
        : next_(nbytes + 64 <= BYTES ? near_ : far_.reserve(nbytes + 64, UINT8)) {
        next_ += -reinterpret_cast<uintptr_t>(next_) & 63;
    }

    template <class T>
    T* take(size_t count) {
        return reinterpret_cast<T*>((next_ += (count * sizeof(T) + 7) & -8) -
                                    ((count * sizeof(T) + 7) & -8));
    }

private:
    Scratch far_;
    char* next_;
    char near_[BYTES];
};

struct Value {
    int dtype;
    int window;  // The array that it is loaded from, or -1.
    bool is_made;  // A load is put off until the dtype that is wanted is known.
    bool is_constant;  // The same in every tile.
    int converted;  // A value that holds it in another dtype, or -1.
    int maker, last_use;  // Steps.
    int buffer;  // -1 for one that lies in its array.
};

struct Step {
    enum Kind : uint8_t { POINT, GATHER, LOOP, CAST, SCATTER, SUM } kind;
    uint8_t count;
    int out, window;  // A loop or a cast with a window writes straight into it.
    Loop loop;
    int inputs[MAX_INPUTS];
};

// An array as the loop walks it.
struct Window {
    char* data;
    int64_t* strides;  // In bytes, from the innermost dim.
    int dtype;
    const Stage* total;  // Then `data` is where its parts begin, and the strides are theirs.
    int64_t part_bytes;
};

class TileLoop {
public:
    explicit TileLoop(const Chain& chain, int64_t tile_bytes = TILE_BYTES)
        : chain_(chain), most_(limit_of(chain)),
          room_(most_ * (sizeof(Value) + sizeof(Step) + 2 * sizeof(int)) +
                chain.count * (sizeof(Window) + 8 * (chain.extent.ndim + 3)) + 64) {
        values_ = room_.take<Value>(most_), steps_ = room_.take<Step>(most_);
        windows_ = room_.take<Window>(chain.count);
        find_windows();
        choose_tiles(tile_bytes);
        list_steps();
        give_buffers();
    }

    void run() {
        int64_t tiles = ceil_div(sizes_[0], cols_) * ceil_div(sizes_[1], rows_);
        for (int dim = 2; dim < ndim_; dim++) tiles *= sizes_[dim];
        int64_t length = most_parts_ ? ceil_div(tiles, most_parts_) : 1;
        int64_t parts = ceil_div(tiles, length);
        Scratch totals;
        if (most_parts_) place_totals(totals, parts);
        std::atomic<bool> failed{false};
        parallel_for(parts, chain_.extent.numel * cost_, [&](int64_t begin, int64_t end) {
            if (try_tiles(begin * length, smaller(end * length, tiles), length)) return;
            if (!try_slivers(begin, end)) failed = true;
        });
        if (failed) throw std::bad_alloc();
        for (int i = 0; i < window_count_; i++) {
            if (windows_[i].total) finish_total(windows_[i], parts);
        }
    }

private:
    static int limit_of(const Chain& chain) {
        int most = 0;
        for (int i = 0; i < chain.count; i++) most += 1 + chain.stages[i].input_count();
        return most;
    }

    static const Fold& sum_of(const Stage& stage) { return fold_of(SUM, stage.dtype); }

    void find_windows() {
        const Array& extent = chain_.extent;
        int order[MAX_DIMS];
        for (int dim = extent.ndim; dim--;) {
            if (extent.shape[dim] == 1) continue;
            int at = ndim_++;
            for (; at && magnitude(extent.strides[dim]) < magnitude(extent.strides[order[at - 1]]) &&
                   extent.strides[dim];
                 at--) {
                order[at] = order[at - 1];
            }
            order[at] = dim;
        }
        for (int i = 0; i < chain_.count; i++) {
            const Stage& stage = chain_.stages[i];
            if (stage.kind == Stage::APPLY || stage.kind == Stage::CONVERT) continue;
            Window& window = windows_[window_count_++];
            Array array = stage.array;
            window = {array.data, room_.take<int64_t>(extent.ndim + 2), array.dtype, nullptr, 0};
            if (stage.kind == Stage::TOTAL) {
                window.total = &stage, window.dtype = array.dtype = sum_of(stage).total_dtype;
                int64_t parts = std::clamp<int64_t>(extent.numel / array.numel / 32, 2, MOST_PARTS);
                most_parts_ = most_parts_ ? smaller(most_parts_, parts) : parts;
            }
            for (int dim = 0; dim < ndim_; dim++) {
                window.strides[dim] = broadcast_stride(array, order[dim], extent.ndim);
            }
        }
        int kept = 0;
        for (int dim = 0; dim < ndim_; dim++) {
            bool even = kept > 0;
            for (int i = 0; even && i < window_count_; i++) {
                even = windows_[i].strides[dim] == windows_[i].strides[kept - 1] * sizes_[kept - 1];
            }
            if (even) {
                sizes_[kept - 1] *= extent.shape[order[dim]];
                continue;
            }
            for (int i = 0; i < window_count_; i++) windows_[i].strides[kept] = windows_[i].strides[dim];
            sizes_[kept++] = extent.shape[order[dim]];
        }
        for (ndim_ = kept; ndim_ < 2; sizes_[ndim_++] = 1) {
            for (int i = 0; i < window_count_; i++) windows_[i].strides[ndim_] = 0;
        }
    }

    void choose_tiles(int64_t tile_bytes) {
        int64_t lane = 4;
        bool transposed = false;
        for (int i = 0; i < chain_.count; i++) {
            const Stage& stage = chain_.stages[i];
            int dtype = stage.kind == Stage::LOAD || stage.kind == Stage::STORE ? stage.array.dtype
                                                                                : stage.dtype;
            int64_t size = itemsize(lane_dtype(dtype));
            if (stage.kind == Stage::TOTAL) size = itemsize(sum_of(stage).dtype);
            if (stage.kind == Stage::APPLY) lane = larger(lane, size);
            if (stage.kind == Stage::APPLY || stage.kind == Stage::TOTAL) {
                widest_ = larger(widest_, size);
            }
            widest_ = larger(widest_, itemsize(dtype));
            cost_ += (stage.kind == Stage::APPLY ? stage.kernel->cost : 1) * (size / 4);
        }
        for (int i = 0; i < window_count_; i++) {
            int64_t pitch = magnitude(windows_[i].strides[1]);
            transposed |= pitch && pitch < magnitude(windows_[i].strides[0]);
        }
        int64_t capacity = tile_bytes / smaller(lane, 8);
        cols_ = smaller(sizes_[0], transposed ? capacity / TRANSPOSED_ROWS : capacity);
        rows_ = smaller(sizes_[1], capacity / cols_);
        // A little more than a tile, so that buffers fall in different sets of the cache.
        buffer_bytes_ = (rows_ * cols_ * widest_ + 127) & -64;
    }

    // Whether loops can run on it where it lies, if need be row by row.
    bool is_adjacent(const Window& window) const {
        int64_t size = itemsize(window.dtype);
        return window.strides[0] == size &&
               (rows_ == 1 || cols_ >= LONG_ROW || (cols_ == sizes_[0] && window.strides[1] == cols_ * size));
    }

    bool is_constant(const Window& window) const {
        bool repeats = window.strides[0] == 0 || (cols_ == sizes_[0] && sizes_[1] > 1);
        return repeats && std::all_of(window.strides + 1, window.strides + ndim_,
                                      [](int64_t stride) { return stride == 0; });
    }

    int add_value(int dtype, int window = -1) {
        values_[value_count_] = {dtype, window, false, false, -1, -1, -1, -1};
        return value_count_++;
    }

    Step& add_step(Step::Kind kind, int out, int window = -1) {
        if (out >= 0) values_[out].is_made = true, values_[out].maker = step_count_;
        Step& step = steps_[step_count_++];
        step.kind = kind, step.count = 0, step.out = out, step.window = window;
        return step;
    }

    void add_input(Step& step, int value) {
        step.inputs[step.count++] = value;
        values_[value].last_use = int(&step - steps_);
    }

    // The value as adjacent elements of a dtype.
    int in_dtype(int given, int dtype) {
        Value& value = values_[given];
        if (value.is_made && value.dtype == dtype) return given;
        if (value.converted >= 0 && values_[value.converted].dtype == dtype) return value.converted;
        int made = value.dtype == dtype ? given : value.converted = add_value(dtype);
        if (value.window < 0) {
            add_input(add_step(Step::CAST, made), given);
            return made;
        }
        const Window& window = windows_[value.window];
        bool points = made == given && is_adjacent(window);
        add_step(points ? Step::POINT : Step::GATHER, made, value.window);
        values_[made].is_constant = !points && is_constant(window);
        return made;
    }

    void list_steps() {
        int* named = room_.take<int>(chain_.count);
        for (int i = 0, window = 0; i < chain_.count; i++) {
            const Stage& stage = chain_.stages[i];
            int inputs[MAX_INPUTS], first = stage.kind == Stage::LOAD ? -1 : named[stage.inputs[0]];
            if (stage.kind == Stage::LOAD) {
                named[i] = add_value(stage.array.dtype, window++);
            } else if (stage.kind == Stage::APPLY) {
                int lane = lane_dtype(stage.dtype), count = stage.kernel->input_count;
                for (int k = 0; k < count; k++) inputs[k] = in_dtype(named[stage.inputs[k]], lane);
                Step& step = add_step(Step::LOOP, named[i] = add_value(lane));
                step.loop = loop_of(*stage.kernel, stage.dtype);
                for (int k = 0; k < count; k++) add_input(step, inputs[k]);
            } else if (stage.kind == Stage::CONVERT) {
                // What lies in an array is copied, since that may be written while this is in use.
                named[i] = in_dtype(first, stage.dtype);
                const Step& maker = steps_[values_[named[i]].maker];
                if (maker.kind == Step::POINT || (maker.kind != Step::GATHER && maker.window >= 0) ||
                    values_[named[i]].window >= 0) {
                    int source = named[i];
                    add_input(add_step(Step::CAST, named[i] = add_value(stage.dtype)), source);
                }
            } else if (stage.kind == Stage::STORE) {
                add_store(in_dtype(first, stage.array.dtype), window++);
            } else {
                int terms = in_dtype(first, sum_of(stage).dtype);
                add_input(add_step(Step::SUM, -1, window++), terms);
            }
        }
    }

    void add_store(int value, int window) {
        Step& maker = steps_[values_[value].maker];
        bool is_latest = values_[value].maker == step_count_ - 1 && maker.window < 0;
        if (is_latest && is_adjacent(windows_[window])) {
            maker.window = window;
        } else {
            add_input(add_step(Step::SCATTER, -1, window), value);
        }
    }

    void give_buffers() {
        int* spare = room_.take<int>(most_);
        int spare_count = 0;
        for (int index = 0; index < step_count_; index++) {
            const Step& step = steps_[index];
            auto release_inputs = [&] {
                for (int k = 0; k < step.count; k++) {
                    Value& input = values_[step.inputs[k]];
                    if (input.last_use != index || input.buffer < 0 || input.is_constant) continue;
                    spare[spare_count++] = input.buffer;
                    input.last_use = -1;
                }
            };
            if (step.kind == Step::LOOP) release_inputs();  // It may write over one.
            if (step.out >= 0 && (step.window < 0 || step.kind == Step::GATHER)) {
                Value& out = values_[step.out];
                out.buffer = spare_count && !out.is_constant ? spare[--spare_count] : buffer_count_++;
            }
            release_inputs();
        }
    }

    void place_totals(Scratch& scratch, int64_t parts) {
        int64_t nbytes = 0;
        for (int i = 0; i < window_count_; i++) {
            if (!windows_[i].total) continue;
            int64_t size = windows_[i].total->array.numel * itemsize(windows_[i].dtype);
            nbytes += windows_[i].part_bytes = (size + 16 + 63) & -64;
        }
        char* next = scratch.reserve(nbytes * parts, UINT8);
        memset(next, 0, nbytes * parts);
        for (int i = 0; i < window_count_; i++) {
            if (windows_[i].total) windows_[i].data = next, next += windows_[i].part_bytes * parts;
        }
    }

    bool try_tiles(int64_t tile, int64_t end, int64_t part_length) const try {
        return run_tiles(tile, end, part_length), true;
    } catch (const std::bad_alloc&) {
        return false;
    }

    // An optimiser's step must not stop halfway for want of memory. Its slivers fit on the stack.
    bool try_slivers(int64_t tile, int64_t end) const try {
        if (most_parts_ || sizes_[0] != chain_.extent.numel) return false;
        TileLoop narrow(chain_, TILE_BYTES / SLIVERS);
        int64_t count = ceil_div(sizes_[0], narrow.cols_);
        return narrow.try_tiles(tile * SLIVERS, smaller(end * SLIVERS, count), 1);
    } catch (const std::bad_alloc&) {
        return false;
    }

    void run_tiles(int64_t tile, int64_t end, int64_t part_length) const {
        Room<40960> room(buffer_count_ * buffer_bytes_ + 16 * value_count_ + 8);
        char* buffers = room.take<char>(buffer_count_ * buffer_bytes_);
        char** slots = room.take<char*>(value_count_);
        int64_t* gaps = room.take<int64_t>(value_count_);  // In bytes, after each row of a slot.
        int64_t index[MAX_DIMS], rest = tile;
        for (int dim = 0; dim < ndim_; dim++) {
            int64_t span = dim == 0 ? cols_ : dim == 1 ? rows_ : 1, count = ceil_div(sizes_[dim], span);
            index[dim] = rest ? rest % count * span : 0, rest = rest ? rest / count : 0;
        }
        auto tile_of = [&](int which) {
            const Window& window = windows_[which];
            char* data = window.data + index[0] * window.strides[0];
            for (int dim = 1; dim < ndim_; dim++) data += index[dim] * window.strides[dim];
            return Tile{data, window.strides[0], window.strides[1], window.dtype};
        };
        for (int i = 0; i < value_count_; i++) {
            const Value& value = values_[i];
            slots[i] = buffers + larger(value.buffer, 0) * buffer_bytes_, gaps[i] = 0;
            if (!value.is_constant) continue;
            transfer(dense_tile(slots[i], value.dtype, cols_), tile_of(steps_[value.maker].window),
                     rows_, cols_);
        }
        for (; tile < end; tile++) {
            int64_t cols = smaller(cols_, sizes_[0] - index[0]);
            int64_t rows = smaller(rows_, sizes_[1] - index[1]);
            bool ends_row = index[0] + cols == sizes_[0];
            for (const Step *step = steps_, *stop = step + step_count_; step < stop; step++) {
                if (step->kind == Step::SCATTER || step->kind == Step::SUM) {
                    int input = step->inputs[0];
                    Tile to = tile_of(step->window);
                    Tile from = dense_tile(slots[input], values_[input].dtype, cols);
                    from.pitch += gaps[input];
                    if (step->kind == Step::SCATTER) {
                        transfer(to, from, rows, cols);
                        continue;
                    }
                    to.data += tile / part_length * windows_[step->window].part_bytes;
                    add_up(*windows_[step->window].total, to, from, rows, cols);
                    continue;
                }
                const Value& out = values_[step->out];
                if (step->kind == Step::GATHER) {
                    if (out.is_constant) continue;
                    Tile to = dense_tile(slots[step->out], out.dtype, cols);
                    transfer(to, tile_of(step->window), rows, cols);
                    continue;
                }
                if (step->window >= 0) {
                    Tile place = tile_of(step->window);
                    slots[step->out] = place.data;
                    gaps[step->out] = rows > 1 ? place.pitch - cols * place.step : 0;
                    if (step_count_ > MOST_UNAIDED_STEPS) {
                        int64_t ahead = ends_row ? rows * place.pitch - index[0] * place.step
                                                 : cols * place.step;
                        prefetch(place, ahead, rows, cols);
                    }
                }
                if (step->kind != Step::POINT) compute(*step, slots, gaps, rows, cols);
            }
            for (int dim = 0; dim < ndim_; index[dim++] = 0) {
                if ((index[dim] += dim == 0 ? cols : dim == 1 ? rows : 1) < sizes_[dim]) break;
            }
        }
    }

    static void prefetch(const Tile& tile, int64_t ahead, int64_t rows, int64_t cols) {
        if (tile.pitch == cols * tile.step) cols *= rows, rows = 1;
        for (const char* row = tile.data + ahead; rows--; row += tile.pitch) {
            for (int64_t at = 0; at < cols * tile.step; at += 64) __builtin_prefetch(row + at, 0, 2);
        }
    }

    // A loop or a cast: at once, or row by row if any operand has gaps.
    void compute(const Step& step, char* const* slots, const int64_t* gaps, int64_t rows,
                 int64_t cols) const {
        const void* inputs[MAX_INPUTS];
        char* out = slots[step.out];
        int64_t has_gaps = gaps[step.out];
        for (int k = 0; k < step.count; k++) {
            inputs[k] = slots[step.inputs[k]], has_gaps |= gaps[step.inputs[k]];
        }
        if (!has_gaps) cols *= rows, rows = 1;
        auto pitch_of = [&](int value) { return cols * itemsize(values_[value].dtype) + gaps[value]; };
        while (true) {
            if (step.kind == Step::LOOP) {
                step.loop(out, inputs, cols);
            } else if (out != inputs[0]) {
                cast(out, values_[step.out].dtype, inputs[0], values_[step.inputs[0]].dtype, cols);
            }
            if (!--rows) return;
            out += pitch_of(step.out);
            for (int k = 0; k < step.count; k++) {
                inputs[k] = static_cast<const char*>(inputs[k]) + pitch_of(step.inputs[k]);
            }
        }
    }

    static void add_up(const Stage& stage, Tile to, Tile terms, int64_t rows, int64_t cols) {
        const Fold& sum = sum_of(stage);
        int64_t size = itemsize(to.dtype);
        if (to.step == 0 && to.pitch == 0 && terms.pitch == cols * terms.step) cols *= rows, rows = 1;
        if (stage.divisor != 1) {
            for (; rows--; terms.data += terms.pitch) add_for_mean(stage, to.data, terms, cols);
            return;
        }
        if (to.step == 0 && to.pitch == size) {
            return sum.rows(to.data, terms.data, terms.pitch, rows, cols);
        }
        if (to.step == size && to.pitch == 0) {
            return sum.columns(to.data, terms.data, terms.pitch, rows, cols);
        }
        for (int64_t row = 0; row < rows; row++, to.data += to.pitch, terms.data += terms.pitch) {
            if (to.step == 0) {
                sum.rows(to.data, terms.data, 0, 1, cols);
            } else if (to.step == size) {
                sum.columns(to.data, terms.data, 0, 1, cols);
            } else {
                for (int64_t col = 0; col < cols; col++) {
                    sum.rows(to.data + col * to.step, terms.data + col * terms.step, 0, 1, 1);
                }
            }
        }
    }

    // A second total has the terms divided first, for when the first overflows.
    static void add_for_mean(const Stage& stage, char* part, Tile terms, int64_t count) {
        double* totals = reinterpret_cast<double*>(part);
        Total tile{};
        sum_of(stage).rows(&tile, terms.data, 0, 1, count);
        totals[0] += tile.parts[0];
        if (isfinite(tile.parts[0])) {
            totals[1] += tile.parts[0] / stage.divisor;
            return;
        }
        for (int64_t i = 0; i < count; i++) {
            double term;
            cast(&term, FLOAT64, terms.data + i * terms.step, terms.dtype, 1);
            totals[1] += term / stage.divisor;
        }
    }

    static void finish_total(const Window& window, int64_t parts) {
        const Array& out = window.total->array;
        double divisor = window.total->divisor, *totals = reinterpret_cast<double*>(window.data);
        int64_t count = divisor != 1 ? 2 : out.numel * itemsize(window.dtype) / sizeof(double);
        if (parts > 1) {
            fold_of(SUM, FLOAT64).columns(totals, window.data + window.part_bytes,
                                          window.part_bytes, parts - 1, count);
        }
        if (divisor != 1) totals[0] = isfinite(totals[0]) ? totals[0] / divisor : totals[1];
        cast(out.data, out.dtype, totals, window.dtype, out.numel);
    }

    const Chain& chain_;
    int most_;  // Values, or steps.
    Room<16384> room_;
    Value* values_;
    Step* steps_;
    Window* windows_;
    int value_count_ = 0, step_count_ = 0, window_count_ = 0, buffer_count_ = 0, ndim_ = 0;
    int64_t sizes_[MAX_DIMS], rows_, cols_, widest_ = 1, buffer_bytes_, cost_ = 0, most_parts_ = 0;
};

bool weigh_chain(const Launch&, Routine& routine) { return routine.work = BRIEF + 1, true; }

// Only the queue launches this, and it has made the chain.
void chain(const Chain* given) { run_chain(*given); }
CYGRAD_KERNEL(chain).plan(weigh_chain);

}  // namespace

void run_chain(const Chain& chain) { TileLoop(chain).run(); }

}  // namespace cygrad::cpu
