// Joining tensors, and counting.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

// Copies that write to different places, and read none of those, in as few launches as hold them.
class Copies {
public:
    explicit Copies(Gpu& gpu) : gpu(gpu) {}

    // Both have one shape.
    void add(const Array* out, const Array* source) {
        if (!out->numel) return;
        Walk walk;
        walk.start(out->shape, out->ndim);
        walk.add(out);
        walk.add(source);
        walk.sort();
        walk.merge();
        const int64_t width = itemsize(out->dtype);
        bool fits = out->dtype == source->dtype && walk.rank <= RANK && out->numel <= INT32_MAX &&
                    is_aligned(out->data, width) && is_aligned(source->data, width);
        Planned plan{source->data, out->data, out->numel * width, walk.rank};
        for (int dim = 0; fits && dim < walk.rank; dim++) {
            plan.sizes[dim] = walk.sizes[dim];
            plan.to_steps[dim] = walk.strides[0][dim], plan.from_steps[dim] = walk.strides[1][dim];
            fits = std::max(llabs(plan.to_steps[dim]), llabs(plan.from_steps[dim])) / width <=
                   INT32_MAX;
        }
        if (!fits || (item && item != width)) return gpu.copy(out, source);
        item = width;
        auto packs = [&](int count) {
            return walk.sizes[0] % count == 0 && walk.packs(0, count) && walk.packs(1, count);
        };
        while (word > item && !packs(int(word / item))) word /= 2;
        rank = std::max(rank, walk.rank);
        plans.push_back(plan);
    }

    void launch() {
        if (rank == 1) launch_with_rank<1>();
        else if (rank == 2) launch_with_rank<2>();
        else if (rank) launch_with_rank<RANK>();
    }

private:
    static constexpr int RANK = 4, FEW = 8;

    struct Planned {
        char *from, *to;
        int64_t bytes;
        int rank;
        int64_t sizes[RANK], from_steps[RANK], to_steps[RANK];
    };

    Gpu& gpu;
    std::vector<Planned> plans;
    int64_t item = 0, word = 16;  // The bytes of an element, and those that a thread moves at once.
    int rank = 0;

    template <int DIMS>
    void launch_with_rank() {
        constexpr int CAPACITY = (ARGUMENT_BYTES - 8) / sizeof(Piece<DIMS>);
        static const char* const words[] = {
            "uint8_t", "uint16_t", "uint32_t", "uint64_t", "Pack<uint64_t, 2>"
        };
        CopyArguments<DIMS, CAPACITY> a;
        for (size_t first = 0; first < plans.size(); first += CAPACITY) {
            int64_t blocks = 0;
            a.count = std::min<size_t>(CAPACITY, plans.size() - first);
            for (int i = 0; i < a.count; i++) {
                const Planned& plan = plans[first + i];
                Piece<DIMS>& piece = a.pieces[i] = {plan.from, plan.to, unsigned(blocks)};
                for (int dim = 0; dim < DIMS; dim++) {
                    int64_t unit = dim ? word : item;
                    piece.sizes[dim] = dim < plan.rank ? plan.sizes[dim] * unit / word : 1;
                    piece.from_steps[dim] = plan.from_steps[dim] / unit;
                    piece.to_steps[dim] = plan.to_steps[dim] / unit;
                }
                blocks += ceil_divide(plan.bytes / word, THREADS * COPIED_PER_THREAD);
            }
            int capacity = a.count <= FEW ? FEW : CAPACITY;  // Long arguments slow a launch.
            gpu.launch(
                {"copies.h", "copy_pieces", words[ceil_log2(word)], DIMS, capacity}, &a, blocks,
                THREADS
            );
        }
    }
};

// `copies.pyx` has checked the shapes. Parts lie along `axis` from `start` on, and lack it if
// stacked.
inline void join(Gpu& gpu, const Launch* launches, int64_t count) {
    Copies copies(gpu);
    for (int64_t i = 0; i < count; i++) {
        Call call(launches[i]);
        const Array* out = call.array();
        int64_t axis = call.integer(), start = call.integer();
        while (call.has_more()) {
            const Array* part = call.array();
            const bool stacked = part->ndim < out->ndim;
            View place(
                out->data + start * out->strides[axis] * itemsize(out->dtype), out->dtype, part
            );
            for (int dim = 0; dim < part->ndim; dim++) {
                place.strides[dim] = out->strides[dim + (stacked && dim >= axis)];
            }
            copies.add(&place, part);
            start += stacked ? 1 : part->shape[axis];
        }
    }
    copies.launch();
}

template <bool INTEGERS>
struct Count : Call {
    using Call::Call;
    const Array* out = array();

    bool fits() const { return out && has_room(out, INTEGERS ? INT64 : FLOAT64, out->numel); }

    void run(Gpu& gpu) {
        CountArguments a{out->numel};
        for (int i = 0; i < 2; i++) {
            if (INTEGERS) a.integers[i] = integer();
            else a.reals[i] = real();
        }
        if (!INTEGERS) a.has_last = integer(), a.reals[2] = real();
        a.out = out->data;
        gpu.spread({"copies.h", INTEGERS ? "count_integers" : "count_reals"}, &a, a.count);
    }
};

}  // namespace cygrad::cuda
