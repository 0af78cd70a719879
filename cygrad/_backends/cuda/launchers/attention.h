// Attention in blocks of heads and queries. cuBLAS multiplies in the inputs' dtype, and scores are
// kept in float32 or wider from their product to the softmax.
#pragma once

#include "copies.h"

namespace cygrad::cuda {

template <bool BACKWARD, bool DROPS>
class Attention : Call {
public:
    using Call::Call;

    bool fits() const {
        if (!query || !key || !value || !is_float(query->dtype)) return false;
        const int ndim = query->ndim, dtype = query->dtype;
        auto has_heads = [&](const Array* each) {
            return each && each->dtype == dtype && each->ndim == ndim &&
                   share_dims(each, query, ndim - 2);
        };
        const Array* mixed = BACKWARD ? grad : outs[0];
        if (ndim < 2 || ndim > MAX_RANK + 1 || !has_heads(key) || !has_heads(value) ||
            !has_heads(mixed) || size_of(key, -1) != size_of(query, -1) ||
            size_of(value, -2) != size_of(key, -2) || size_of(mixed, -2) != size_of(query, -2) ||
            size_of(mixed, -1) != size_of(value, -1)) {
            return false;
        }
        const Array* inputs[] = {query, key, value};
        for (int k = 0; k < 3; k++) {
            if (BACKWARD && outs[k] && !is_like(outs[k], inputs[k])) return false;
            if (std::max(size_of(inputs[k], -1), size_of(inputs[k], -2)) >> 28) return false;
        }
        if (mask && (mask->ndim != ndim || !is_float(mask->dtype))) return false;
        for (int dim = 0; mask && dim < ndim; dim++) {
            int64_t size = dim < ndim - 1 ? query->shape[dim] : size_of(key, -2);
            if (mask->shape[dim] != 1 && mask->shape[dim] != size) return false;
        }
        return !DROPS || (holds(seed, INT64, 1) && 0 <= p && p < 1);
    }

    void run(Gpu& gpu) {
        const int64_t queries = size_of(query, -2), keys = size_of(key, -2);
        const int64_t heads = count_of(query, 0, query->ndim - 2), pitch = rounded_up(keys, 8);
        const int dtype = query->dtype, wide = widened(dtype);
        const int64_t most_rows = std::max<int64_t>(block_bytes / itemsize(wide) / pitch, 1);
        int64_t rows = std::min(queries, most_rows);
        // Early queries see few keys, so where there are several blocks anyway, cut across heads.
        if (causal && heads * queries > most_rows && queries >= 1024) {
            rows = std::min(rows, rounded_up(ceil_divide(queries, 4), 8));
        }
        const int64_t abreast = std::min(heads, most_rows / rows);

        Copies packing(gpu);
        const Matrices q = heads_of(gpu, query, &packing), k = heads_of(gpu, key, &packing);
        const Matrices v = heads_of(gpu, value, &packing), g = heads_of(gpu, grad, &packing);
        packing.launch();
        Matrices results[3];
        for (int i = 0; i < 3; i++) {
            // The gradients of keys and values are sums over the blocks of queries.
            results[i] = heads_of(gpu, outs[i], nullptr, i && rows < queries ? wide : dtype);
        }
        AttentionArguments a = arguments();
        a.scores = gpu.scratch(abreast * rows * pitch, itemsize(wide));
        a.slopes = BACKWARD ? gpu.scratch(abreast * rows * pitch, itemsize(wide)) : nullptr;
        const double gain = a.boost / a.lift;
        const Function weigh(
            "attention.h", "weigh_scores", type_of(dtype), type_of(wide),
            type_of(mask ? mask->dtype : BOOL), BACKWARD
        );

        for (a.first_head = 0; a.first_head < heads; a.first_head += abreast) {
            const int64_t batch = std::min(abreast, heads - a.first_head);
            // The last queries come first, and with all keys, so that they start every sum.
            for (a.first_query = (queries - 1) / rows * rows; a.first_query >= 0;
                 a.first_query -= rows) {
                const int64_t count = std::min(rows, queries - a.first_query);
                const bool adds = a.first_query + count < queries;
                a.keys =
                    causal && (adds || !BACKWARD) ? std::min(keys, a.first_query + count) : keys;
                a.pitch = rounded_up(a.keys, 8), a.rows = batch * count, a.queries = divider(count);
                auto by_query = [&](Matrices all) {
                    return all.batch(a.first_head, batch).rows(a.first_query, count);
                };
                auto by_key = [&](Matrices all) {
                    return all.batch(a.first_head, batch).rows(0, a.keys);
                };
                auto table = [&](char* data, int stored) {
                    int64_t step = a.pitch * itemsize(wide) / itemsize(stored);
                    return Matrices::dense(data, stored, batch, count, step).columns(0, a.keys);
                };
                gpu.multiply(table(a.scores, wide), by_query(q), by_key(k).transposed(), {scale});
                if (BACKWARD) {
                    gpu.multiply(table(a.slopes, wide), by_query(g), by_key(v).transposed());
                }
                const Grid grid = arrange(a.rows, ceil_divide(a.keys, SCORE_PACK), 1, SCORE_TURNS);
                a.team = grid.team;
                gpu.launch(weigh, &a, grid);
                const Matrices weights = table(a.scores, dtype), slopes = table(a.slopes, dtype);
                if (!BACKWARD) gpu.multiply(by_query(results[0]), weights, by_key(v), {gain});
                else if (outs[0]) gpu.multiply(by_query(results[0]), slopes, by_key(k), {scale});
                if (outs[1]) {
                    gpu.multiply(
                        by_key(results[1]), slopes.transposed(), by_query(q), {scale, adds}
                    );
                }
                if (outs[2]) {
                    gpu.multiply(
                        by_key(results[2]), weights.transposed(), by_query(g), {gain, adds}
                    );
                }
            }
        }
        Copies unpacking(gpu);
        for (int i = 0; i < 3; i++) {
            if (!outs[i] || results[i].data == outs[i]->data) continue;
            View packed(results[i].data, results[i].dtype, outs[i]);
            unpacking.add(outs[i], &packed);
        }
        unpacking.launch();
    }

private:
    const Array* backward_array() { return BACKWARD ? array() : nullptr; }

    const Array *outs[3] = {array(), backward_array(), backward_array()}, *grad = backward_array();
    const Array *query = array(), *key = array(), *value = array(), *mask = array();
    const Array* seed = DROPS ? array() : nullptr;
    const bool causal = integer();
    const double scale = real();
    const double p = DROPS ? real() : 0;

    // The array itself if cuBLAS can take it, or else room for it, which `packing` is to fill.
    Matrices heads_of(
        Gpu& gpu, const Array* array, Copies* packing, int dtype = DTYPE_COUNT
    ) const {
        Matrices found{};
        if (!array) return found;
        if (dtype == DTYPE_COUNT) dtype = array->dtype;
        if (dtype == array->dtype && as_matrices(array, &found) && found.lies_by_rows()) {
            return found;
        }
        View packed(gpu.scratch(array->numel, itemsize(dtype)), dtype, array);
        if (packing) packing->add(&packed, array);
        as_matrices(&packed, &found);
        return found;
    }

    AttentionArguments arguments() const {
        AttentionArguments a{};
        a.all_queries = size_of(query, -2), a.all_keys = size_of(key, -2), a.causal = causal;
        a.seed = reinterpret_cast<int64_t*>(data_of(seed));
        a.threshold = int64_t(uint64_t(p * 0x1p64) ^ 1ull << 63), a.boost = 1 / (1 - p);
        a.lift = query->dtype == FLOAT16 ? 0x1p14 : 1;
        if (!mask) return a;
        Array lines = *mask;
        Walk walk;
        walk.start(query->shape, --lines.ndim);
        walk.add(&lines);
        walk.merge();
        walk.describe(&a.mask_extent, &a.mask, 0);
        a.mask_step = size_of(mask, -1) > 1 ? mask->strides[lines.ndim] : 0;
        return a;
    }
};

}  // namespace cygrad::cuda
