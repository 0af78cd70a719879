// Turns a chain into the arguments of one launch, and a key that determines its kernel.
#pragma once

#include <algorithm>
#include <vector>

#include "chain.h"
#include "kernels/chain_arguments.h"
#include "teams.h"

namespace cygrad::cuda {

class ChainPlan {
public:
    // The width, whether the innermost dim is kept, the two ranks, and the numbers of words and of
    // layouts. Then each layout's strides, and each stage. chain_source.py reads it.
    std::vector<int32_t> key;
    ChainArguments<MOST_CHAIN_WORDS> arguments;
    Grid grid;
    int splits;
    int64_t partial_bytes;

    // False if one kernel cannot do it. Each formula must have its number in `device_cache`.
    bool make(const Chain& chain) {
        find_layouts(chain);
        if (!split_dims(chain.extent)) return false;
        choose_width(chain);
        describe(chain);
        if (words_.size() > MOST_CHAIN_WORDS) return false;
        std::copy(words_.begin(), words_.end(), arguments.words);
        arrange_threads();
        return true;
    }

    // Below this, the launch takes longer than any kernel.
    static bool is_small(const Chain& chain) { return chain.extent.numel < 1 << 16; }

private:
    enum : int32_t { NOWHERE = -1, ZERO_STRIDE = -1, UNIT_STRIDE = -2 };
    static constexpr int PACK_BYTES = 16, MOST_HELD = 96, PACKS_EACH = 8, MOST_SPLITS = 2048;

    struct Dim {
        int64_t size;
        int original;  // Its place in the extent, or NOWHERE if it only fills an empty list.
    };

    static bool has_memory(const Stage& stage) {
        return stage.kind != Stage::APPLY && stage.kind != Stage::CONVERT && !stage.array.on_host;
    }

    // Arrays with the same strides share the work of finding their elements.
    void find_layouts(const Chain& chain) {
        int ndim = chain.extent.ndim;
        std::vector<int64_t> strides(ndim);
        layouts_.clear();
        layout_of_.assign(chain.count, NOWHERE);
        total_count_ = array_count_ = 0;
        for (int i = 0; i < chain.count; i++) {
            const Stage& stage = chain.stages[i];
            if (!has_memory(stage)) continue;
            for (int dim = 0; dim < ndim; dim++) {
                int own = dim + stage.array.ndim - ndim;
                strides[dim] = own < 0 || stage.array.shape[own] == 1 ? 0 : stage.array.strides[own];
            }
            auto found = std::find(layouts_.begin(), layouts_.end(), strides);
            layout_of_[i] = int(found - layouts_.begin());
            if (found == layouts_.end()) layouts_.push_back(strides);
            array_count_++;
            if (stage.kind != Stage::TOTAL) continue;
            has_mixed_totals_ = total_count_++ && (has_mixed_totals_ || totals_ != layout_of_[i]);
            totals_ = layout_of_[i];
        }
    }

    int64_t stride(int layout, const Dim& dim) const {
        return dim.original == NOWHERE ? 0 : layouts_[layout][dim.original];
    }

    bool split_dims(const Array& extent) {
        if (total_count_ && has_mixed_totals_) return false;
        int order[MAX_DIMS], count = 0;
        for (int dim = extent.ndim; dim--;) {
            if (extent.shape[dim] == 1) continue;
            int64_t step = llabs(extent.strides[dim]);
            int at = count++;
            for (; at && step && step < llabs(extent.strides[order[at - 1]]); at--) {
                order[at] = order[at - 1];
            }
            order[at] = dim;
        }
        kept_.clear(), reduced_.clear();
        is_across_ = true;
        for (int i = 0; i < count; i++) {
            Dim dim{extent.shape[order[i]], order[i]};
            bool is_kept = !total_count_ || stride(totals_, dim) != 0;
            if (i == 0) is_across_ = is_kept;
            std::vector<Dim>& dims = is_kept ? kept_ : reduced_;
            bool continues = !dims.empty();
            for (int k = 0; continues && k < int(layouts_.size()); k++) {
                continues = stride(k, dim) == stride(k, dims.back()) * dims.back().size;
            }
            if (continues) dims.back().size *= dim.size;
            else dims.push_back(dim);
        }
        if (kept_.empty()) kept_.push_back({1, NOWHERE});
        if (reduced_.empty()) reduced_.push_back({1, NOWHERE});
        return kept_.size() <= MAX_RANK && reduced_.size() <= MAX_RANK;
    }

    Dim& innermost() { return is_across_ ? kept_[0] : reduced_[0]; }

    void choose_width(const Chain& chain) {
        width_ = is_small(chain) ? 1 : 8;
        for (int i = 0; i < chain.count; i++) {
            const Stage& stage = chain.stages[i];
            if (!has_memory(stage) || !stride(layout_of_[i], innermost())) continue;
            width_ = std::min(width_, int(PACK_BYTES / itemsize(stage.array.dtype)));
        }
        while (width_ > 1 && (innermost().size % width_ || array_count_ * width_ > MOST_HELD)) {
            width_ /= 2;
        }
    }

    Access access_to(const Array& array, int layout) {
        if (width_ == 1) return ADJACENT;
        uint64_t bits = reinterpret_cast<uintptr_t>(array.data), size = itemsize(array.dtype);
        for (auto* dims : {&kept_, &reduced_}) {
            for (Dim& dim : *dims) bits |= &dim == &innermost() ? 0 : stride(layout, dim) * size;
        }
        return stride(layout, innermost()) == 1 && bits % (width_ * size) == 0 ? ADJACENT : STRIDED;
    }

    int32_t add_word(int64_t bits) {
        words_.emplace_back().integer = bits;
        return int32_t(words_.size() - 1);
    }

    // A stage is its kind, dtype, layout, first word and a detail, then the count of its inputs.
    void describe(const Chain& chain) {
        words_.clear();
        add_word(0);
        key = {width_, is_across_, int(kept_.size()), int(reduced_.size()), 0, int(layouts_.size())};
        for (int layout = 0; layout < int(layouts_.size()); layout++) {
            for (auto* dims : {&kept_, &reduced_}) {
                for (Dim& dim : *dims) {
                    int64_t step = stride(layout, dim);
                    if (step == 0 || step == 1) key.push_back(step ? UNIT_STRIDE : ZERO_STRIDE);
                    else key.push_back(add_word(step));
                }
            }
        }
        for (int i = 0; i < chain.count; i++) {
            const Stage& stage = chain.stages[i];
            int32_t dtype = stage.array.dtype, word = NOWHERE, detail = 0;
            if (stage.kind == Stage::APPLY || stage.kind == Stage::CONVERT) {
                dtype = stage.dtype;
                if (stage.kind == Stage::APPLY) detail = int32_t(size_t(stage.kernel->device_cache));
            } else if (stage.array.on_host) {
                Operand scalar{};
                pass_by_value(&scalar, &stage.array, lane_of(dtype));
                word = add_word(scalar.value[0]);
                if (lane_of(dtype) == LANE_COMPLEX) add_word(scalar.value[1]);
            } else {
                word = add_word(reinterpret_cast<intptr_t>(stage.array.data));
                bool is_total = stage.kind == Stage::TOTAL;
                detail = is_total ? int(stage.dtype) : int(access_to(stage.array, layout_of_[i]));
                if (is_total) add_word(math::bit_cast<int64_t>(stage.divisor));
            }
            int32_t count = stage.input_count();
            key.insert(key.end(), {stage.kind, dtype, layout_of_[i], word, detail, count});
            key.insert(key.end(), stage.inputs, stage.inputs + count);
        }
        key[4] = int32_t(words_.size());
    }

    static void describe(Extent* extent, const std::vector<Dim>& dims) {
        extent->rank = dims.size(), extent->count = 1;
        for (size_t i = 0; i < dims.size(); i++) {
            extent->count *= dims[i].size;
            if (i + 1 < dims.size()) extent->dims[i] = divider(dims[i].size);
        }
    }

    void arrange_threads() {
        innermost().size /= width_;
        describe(&arguments.kept, kept_), describe(&arguments.reduced, reduced_);
        int64_t groups = arguments.kept.count, length = arguments.reduced.count;
        grid = arrange(groups, length, is_across_ ? kept_[0].size : 1, PACKS_EACH);
        arguments.team = grid.team;
        splits = splits_for(grid, length, PACKS_EACH, grid.blocks > MOST_ARRIVALS ? 1 : MOST_SPLITS);
        int64_t sums = groups * total_count_ * (is_across_ ? width_ : 1);
        partial_bytes = splits > 1 ? sums * splits * PARTIAL_BYTES : 0;
    }

    std::vector<std::vector<int64_t>> layouts_;  // In elements, for each dim of the extent.
    std::vector<int> layout_of_;  // By stage.
    std::vector<Dim> kept_, reduced_;  // Innermost first.
    std::vector<ChainWord> words_;
    int total_count_, array_count_, totals_, width_;  // `totals_` is their layout.
    bool is_across_, has_mixed_totals_;
};

}  // namespace cygrad::cuda
