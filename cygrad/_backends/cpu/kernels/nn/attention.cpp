// Attention, for one block of one head's queries at a time. The backward pass scores them again.
#include "kernels/nn/layers.h"
#include "kernels/work.h"

namespace cygrad::cpu::layers {
namespace {

template <class T>
T* row_of(const Heads& heads, int64_t head, int64_t row) {
    int64_t offset = row * heads.pitch;
    for (int dim = heads.ndim - 1; dim >= 0; head /= heads.shape[dim--]) {
        offset += head % heads.shape[dim] * heads.strides[dim];
    }
    return reinterpret_cast<T*>(heads.data) + offset;
}

template <class T>
Matrix<T> rows_from(const Heads& heads, int64_t head, int64_t row) {
    return {row_of<T>(heads, head, row), heads.pitch};
}

struct Block {
    int64_t head, first, rows, keys;  // Its queries see no key beyond the first `keys`.
};

template <class T>
struct Plan : Attention {
    int64_t height, blocks, pitch, workers;

    explicit Plan(const Attention& task) : Attention(task) {
        // Low blocks skip more of what a causal mask hides; tall ones pack the keys less often.
        height = std::min<int64_t>(queries, causal ? std::clamp<int64_t>(keys / 4, 32, 128) : 128);
        blocks = parts_of(queries, height);
        pitch = rounded_up(keys, 16) | 16;
        workers = multipliers_for(double(heads * queries) * keys * (width + value_width + 16));
    }

    Block block(int64_t head, int64_t index) const {
        int64_t first = index * height, rows = std::min(height, queries - first);
        return {head, first, rows, causal ? std::min(first + rows, keys) : keys};
    }

    void weigh(const Block& block, T* weights) const {
        multiply(weights, pitch, rows_from<T>(query, block.head, block.first),
                 rows_from<T>(key, block.head, 0).transposed(), block.rows, width, block.keys);
        const T* biases = mask.data ? row_of<T>(mask, block.head, block.first) : nullptr;
        const T factor = T(scale);
        vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
            for (int64_t i = 0; i < block.rows; i++) {
                T* row = weights + i * pitch;
                int64_t seen = causal ? std::min(block.first + i + 1, keys) : keys;
                int64_t padded = (seen + ROW_UNIT - 1) & -ROW_UNIT, step = mask.step;
                if (!biases) {
                    for (int64_t j = 0; j < padded; j++) row[j] *= factor;
                } else if (const T* bias = biases + i * mask.pitch; step == 1) {
                    CYGRAD_INDEPENDENT
                    for (int64_t j = 0; j < seen; j++) row[j] = row[j] * factor + bias[j];
                } else {
                    for (int64_t j = 0; j < seen; j++) row[j] = row[j] * factor + bias[j * step];
                }
                double total = exponentiate<T, bytes.value>(row, seen).total;
                const T inverse = total == 0 ? 0 : T(1 / total);
                for (int64_t j = 0; j < padded; j++) row[j] *= inverse;
                if (padded < block.keys) memset(row + padded, 0, (block.keys - padded) * sizeof(T));
            }
        });
    }

    // Adds `scores.T @ factor` to a head's first keys. The first block clears all of them.
    void accumulate(const Heads& total, const Block& block, const T* scores, Matrix<T> factor,
                    int64_t n) const {
        T* out = row_of<T>(total, block.head, 0);
        for (int64_t row = block.keys; block.first == 0 && row < keys; row++) {
            memset(out + row * total.pitch, 0, n * sizeof(T));
        }
        multiply(out, total.pitch, Matrix<T>{scores, pitch}.transposed(), factor, block.keys,
                 block.rows, n, {block.first ? out : nullptr, total.pitch});
    }
};

template <class T>
void forward(const Attention& task, const Heads& output) {
    const Plan<T> p(task);
    share<T>(p.heads * p.blocks, p.workers, p.height * p.pitch, [&](int64_t index, T* weights) {
        Block block = p.block(index / p.blocks, index % p.blocks);
        p.weigh(block, weights);
        multiply<T>(row_of<T>(output, block.head, block.first), output.pitch, {weights, p.pitch},
                    rows_from<T>(p.value, block.head, 0), block.rows, block.keys, p.value_width);
    });
}

template <class T>
void backward(const Attention& task, const Heads& grad, const Heads& for_query,
              const Heads& for_key, const Heads& for_value) {
    const Plan<T> p(task);
    int64_t area = p.height * p.pitch;
    share<T>(p.heads, p.workers, 2 * area, [&](int64_t head, T* weights) {
        T* scores = weights + area;
        for (int64_t index = 0; index < p.blocks; index++) {
            Block block = p.block(head, index);
            Matrix<T> incoming = rows_from<T>(grad, head, block.first);
            p.weigh(block, weights);
            p.accumulate(for_value, block, weights, incoming, p.value_width);
            multiply(scores, p.pitch, incoming, rows_from<T>(p.value, head, 0).transposed(),
                     block.rows, p.value_width, block.keys);
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                for (int64_t i = 0; i < block.rows; i++) {
                    T *row = scores + i * p.pitch, *weight = weights + i * p.pitch;
                    const T scale = T(p.scale),
                            mean = T(sum_of<T, bytes.value>(
                                block.keys, CYGRAD_TERM { return at(row) * at(weight); }));
                    CYGRAD_INDEPENDENT
                    for (int64_t j = 0; j < block.keys; j++)
                        row[j] = (row[j] - mean) * weight[j] * scale;
                }
            });
            multiply<T>(row_of<T>(for_query, head, block.first), for_query.pitch, {scores, p.pitch},
                        rows_from<T>(p.key, head, 0), block.rows, block.keys, p.width);
            p.accumulate(for_key, block, scores, rows_from<T>(p.query, head, block.first), p.width);
        }
    });
}

}  // namespace

void attend(int dtype, const Attention& task, const Heads& output) {
    CYGRAD_IN_DTYPE(forward, task, output);
}

void attend_backward(int dtype, const Attention& task, const Heads& grad, const Heads& for_query,
                     const Heads& for_key, const Heads& for_value) {
    CYGRAD_IN_DTYPE(backward, task, grad, for_query, for_key, for_value);
}

}  // namespace cygrad::cpu::layers
