// Attention, for one block of one head's queries at a time. The backward pass scores them again.
#include "kernels/nn/stored.h"

namespace cygrad::cpu {
namespace {

// A matrix for each head, or nothing. Elements of a row are adjacent, except in a mask.
template <class T>
struct Heads {
    const Array* array = nullptr;
    stored::Elements<T> elements;
    int64_t width = 0, pitch = 0, step = 1;
    Scratch memory;
    Array packed;

    enum Layout { WRITTEN, READ, MASK };

    Heads(Operand operand, Layout layout) : array(operand.array), elements(operand) {
        if (!array) return;
        const int last = array->ndim - 1;
        width = operand.size(-1);
        pitch = operand.size(-2) > 1 ? array->strides[last - 1] : layout == MASK ? 0 : width;
        step = width > 1 ? array->strides[last] : layout != MASK;
        if (layout == MASK || (step == 1 && width <= pitch && pitch < int64_t(1) << 31)) return;
        require(layout == READ);  // BLAS cannot take it as it is.
        packed = memory.like(*array, array->dtype);
        copy(packed, *array);
        array = &packed, elements.data = packed.data, pitch = width, step = 1;
    }

    explicit operator bool() const { return array != nullptr; }

    int64_t start(int64_t head, int64_t row) const {
        int64_t offset = row * pitch;
        for (int dim = array->ndim - 3; dim >= 0; head /= array->shape[dim--]) {
            if (array->shape[dim] > 1) offset += head % array->shape[dim] * array->strides[dim];
        }
        return offset;
    }
};

// A mask has as many dims as the scores, and is seen here with their shape.
struct Broadcast {
    Array array;
    int64_t shape[MAX_DIMS], strides[MAX_DIMS];

    Operand of(Operand mask, Operand query, int64_t keys) {
        if (!mask) return mask;
        require(mask->ndim == query->ndim);
        for (int dim = 0; dim < mask->ndim; dim++) {
            shape[dim] = dim == mask->ndim - 1 ? keys : query->shape[dim];
            require(mask->shape[dim] == 1 || mask->shape[dim] == shape[dim]);
            strides[dim] = mask->shape[dim] == 1 ? 0 : mask->strides[dim];
        }
        array = *mask;
        array.shape = shape, array.strides = strides;
        return {&array};
    }
};

// Some rows of one head as `T`. Those of float16 stand in a worker's scratch, and move `spare` on.
template <class T>
struct Rows {
    const Heads<T>& heads;
    int64_t start = 0, count, pitch;
    T* data = nullptr;

    Rows(const Heads<T>& heads, int64_t head, int64_t first, int64_t count, T*& spare)
        : heads(heads), count(count), pitch(heads.pitch) {
        if (!heads) return;
        start = heads.start(head, first);
        data = heads.elements.room(start, spare);
        if (heads.elements.is_half()) pitch = heads.width, spare += count * pitch;
    }

    Matrix<T> read() const {
        for (int64_t row = 0; heads.elements.is_half() && row < count; row++) {
            heads.elements.copy_to(data + row * pitch, start + row * heads.pitch, pitch);
        }
        return {data, pitch};
    }

    void commit() const {
        for (int64_t row = 0; heads.elements.is_half() && row < count; row++) {
            heads.elements.copy_from(data + row * pitch, start + row * heads.pitch, pitch);
        }
    }
};

// The first `count` lanes of a vector, which may be none or all, and `filler` in the others.
template <class V, class T>
CYGRAD_INLINE V first_lanes(const V& values, int64_t count, T filler) {
    static constexpr T LANES[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load<V>(LANES) < T(count) ? values : filler - V{};
}

template <class T, class V>
CYGRAD_INLINE T largest_of_lanes(const V& values) {
    return across_lanes<T>(
        values, [](auto& a, const auto& b) CYGRAD_INLINE_LAMBDA { a = b > a ? b : a; });
}

// exp(x) for x <= 0. It gives zero for a subnormal, which would slow the products down.
template <class T>
CYGRAD_INLINE T share_of_peak(T x) {
    constexpr T LEAST = T((2 - math::Format<T>::BIAS) * math::LN_2);
    return math::vectorised::select(x < LEAST, T(0), math::vectorised::moderate_exp(x));
}

constexpr int64_t MOST_ROWS = 128;

struct Block {
    int64_t head, first, rows, keys;  // Its queries see no key beyond the first `keys`.
};

template <class T>
struct Plan {
    const int64_t queries, keys, width, value_width, heads;
    const bool causal;
    const T scale;
    Broadcast expanded;
    const Heads<T> query, key, value, mask;
    int64_t height, blocks, pitch, workers;

    Plan(Operand q, Operand k, Operand v, Operand biases, bool causal, double scale)
        : queries(q.size(-2)),
          keys(k.size(-2)),
          width(q.size(-1)),
          value_width(v.size(-1)),
          heads(q->numel / (queries * width)),
          causal(causal),
          scale(T(scale)),
          query(q, Heads<T>::READ),
          key(k, Heads<T>::READ),
          value(v, Heads<T>::READ),
          mask(expanded.of(biases, q, keys), Heads<T>::MASK) {
        require_heads(k, keys, width);
        require_heads(v, keys, value_width);
        // Low blocks skip more of what a causal mask hides; tall ones pack the keys less often.
        height = causal ? std::clamp<int64_t>(keys / 64 * 16, 32, MOST_ROWS) : MOST_ROWS;
        height = std::min(height, queries);
        blocks = parts_of(queries, height);
        pitch = rounded_up(keys, 16) | 16;
        workers = multipliers_for(double(heads * queries) * keys * (width + value_width + 16));
    }

    void require_heads(Operand operand, int64_t rows, int64_t columns) const {
        if (!operand) return;
        const Array& model = *query.array;
        require(operand->dtype == model.dtype && operand->ndim == model.ndim);
        require(operand.size(-2) == rows && operand.size(-1) == columns);
        require(std::equal(model.shape, model.shape + model.ndim - 2, operand->shape));
    }

    // A block's weights are followed by one row, for a widened mask.
    int64_t area() const { return (height + 1) * pitch; }
    // For a block's rows of the queries and the output, and all those of the keys and the values.
    int64_t widened_room() const {
        return query.elements.is_half() ? (height + keys) * (width + value_width) : 0;
    }

    Block block(int64_t head, int64_t index) const {
        int64_t first = index * height, rows = std::min(height, queries - first);
        return {head, first, rows, causal ? std::min(first + rows, keys) : keys};
    }

    // The first `n` biases of a row, as adjacent elements.
    const T* biases_at(int64_t start, int64_t n, T* buffer) const {
        if (mask.step == 1) return mask.elements.read(start, n, buffer);
        mask.elements.visit([&](const auto* values) {
            for (int64_t j = 0; j < n; j++) buffer[j] = T(values[start + j * mask.step]);
        });
        return buffer;
    }

    // Each pass goes over all rows, with whole vectors, so that one row's sum need not be waited for.
    void weigh(const Block& block, Matrix<T> q, Matrix<T> k, T* weights) const {
        multiply(weights, pitch, q, k.transposed(), block.rows, width, block.keys);
        const int64_t start = mask ? mask.start(block.head, block.first) : 0;
        vectorised(rounded_up(keys, 8) * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
            typedef Vector<T, bytes.value> V;
            constexpr int64_t WIDTH = sizeof(V) / sizeof(T);
            const int64_t rows = block.rows, padded = (block.keys + WIDTH - 1) & -WIDTH;
            const T factor = mask ? 1 : scale;
            T peaks[MOST_ROWS], inverses[MOST_ROWS];
            for (int64_t i = 0; mask && i < rows; i++) {
                T *row = weights + i * pitch, gain = scale;
                const T* bias = biases_at(start + i * mask.pitch, block.keys, weights + height * pitch);
                CYGRAD_INDEPENDENT
                for (int64_t j = 0; j < block.keys; j++) row[j] = row[j] * gain + bias[j];
            }
            for (int64_t i = 0; i < rows; i++) {
                T* row = weights + i * pitch;
                const int64_t seen = causal ? std::min(block.first + i + 1, keys) : keys;
                V highest = V{} + LOWEST<T>;
                for (int64_t j = 0; j < padded; j += WIDTH) {
                    V scores = first_lanes(load<V>(row + j) * factor, seen - j, LOWEST<T>);
                    store(row + j, scores);
                    highest = scores > highest ? scores : highest;
                }
                T peak = largest_of_lanes<T>(highest);
                peaks[i] = peak == LOWEST<T> ? 0 : peak;
            }
            for (int64_t i = 0; i < rows; i++) {
                T *row = weights + i * pitch, peak = peaks[i];
                for (int64_t j = 0; j < padded; j++) row[j] = share_of_peak(row[j] - peak);
            }
            for (int64_t i = 0; i < rows; i++) {
                const T* row = weights + i * pitch;
                inverses[i] = T(sum_of<T, bytes.value>(padded, CYGRAD_TERM { return at(row); }));
            }
            for (int64_t i = 0; i < rows; i++) inverses[i] = inverses[i] == 0 ? 0 : 1 / inverses[i];
            for (int64_t i = 0; i < rows; i++) {
                T *row = weights + i * pitch, inverse = inverses[i];
                for (int64_t j = 0; j < padded; j += WIDTH) store(row + j, load<V>(row + j) * inverse);
            }
        });
    }

    // From the gradients of a block's weights to those of its products, in place.
    void pass_softmax(const Block& block, const T* weights, T* scores) const {
        vectorised(rounded_up(keys, 8) * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
            typedef Vector<T, bytes.value> V;
            constexpr int64_t WIDTH = sizeof(V) / sizeof(T);
            const int64_t rows = block.rows, padded = (block.keys + WIDTH - 1) & -WIDTH;
            T means[MOST_ROWS];
            for (int64_t i = 0; i < rows; i++) {
                T *row = scores + i * pitch, *last = row + padded - WIDTH;
                const T* weight = weights + i * pitch;
                store(last, first_lanes(load<V>(last), block.keys - (padded - WIDTH), T(0)));
                means[i] = T(
                    sum_of<T, bytes.value>(padded, CYGRAD_TERM { return at(row) * at(weight); }));
            }
            for (int64_t i = 0; i < rows; i++) {
                T* row = scores + i * pitch;
                const T *weight = weights + i * pitch, mean = means[i], factor = scale;
                for (int64_t j = 0; j < padded; j += WIDTH) {
                    store(row + j, (load<V>(row + j) - mean) * load<V>(weight + j) * factor);
                }
            }
        });
    }

    // Adds `scores.T @ factor` to a head's first keys. The first block clears all of them.
    void accumulate(const Rows<T>& total, const Block& block, const T* scores,
                    Matrix<T> factor) const {
        const int64_t n = total.heads.width;
        for (int64_t row = block.keys; block.first == 0 && row < keys; row++) {
            memset(total.data + row * total.pitch, 0, n * sizeof(T));
        }
        multiply(total.data, total.pitch, Matrix<T>{scores, pitch}.transposed(), factor, block.keys,
                 block.rows, n, {block.first ? total.data : nullptr, total.pitch});
    }
};

template <class T>
void forward(const Plan<T>& p, Operand out) {
    p.require_heads(out, p.queries, p.value_width);
    const Heads<T> output(out, Heads<T>::WRITTEN);
    int64_t room = p.area() + p.widened_room();
    share<T>(p.heads * p.blocks, p.workers, room, [&](int64_t index, T* weights) {
        const Block block = p.block(index / p.blocks, index % p.blocks);
        T* spare = weights + p.area();
        const Rows<T> query(p.query, block.head, block.first, block.rows, spare);
        const Rows<T> key(p.key, block.head, 0, block.keys, spare);
        const Rows<T> value(p.value, block.head, 0, block.keys, spare);
        const Rows<T> result(output, block.head, block.first, block.rows, spare);
        p.weigh(block, query.read(), key.read(), weights);
        multiply<T>(result.data, result.pitch, {weights, p.pitch}, value.read(), block.rows,
                    block.keys, p.value_width);
        result.commit();
    });
}

template <class T>
void backward(const Plan<T>& p, Operand incoming, Operand to_query, Operand to_key,
              Operand to_value) {
    p.require_heads(incoming, p.queries, p.value_width);
    p.require_heads(to_query, p.queries, p.width);
    p.require_heads(to_key, p.keys, p.width);
    p.require_heads(to_value, p.keys, p.value_width);
    const Heads<T> grad(incoming, Heads<T>::READ), for_query(to_query, Heads<T>::WRITTEN);
    const Heads<T> for_key(to_key, Heads<T>::WRITTEN), for_value(to_value, Heads<T>::WRITTEN);
    share<T>(p.heads, p.workers, 2 * (p.area() + p.widened_room()), [&](int64_t head, T* weights) {
        T *scores = weights + p.area(), *rest = scores + p.area();
        const Matrix<T> key = Rows<T>(p.key, head, 0, p.keys, rest).read();
        const Matrix<T> value = Rows<T>(p.value, head, 0, p.keys, rest).read();
        const Rows<T> key_total(for_key, head, 0, p.keys, rest);
        const Rows<T> value_total(for_value, head, 0, p.keys, rest);
        for (int64_t index = 0; index < p.blocks; index++) {
            const Block block = p.block(head, index);
            T* spare = rest;
            const Matrix<T> query = Rows<T>(p.query, head, block.first, block.rows, spare).read();
            const Matrix<T> given = Rows<T>(grad, head, block.first, block.rows, spare).read();
            p.weigh(block, query, key, weights);
            if (for_value) p.accumulate(value_total, block, weights, given);
            if (!for_query && !for_key) continue;
            multiply(scores, p.pitch, given, value.transposed(), block.rows, p.value_width,
                     block.keys);
            p.pass_softmax(block, weights, scores);
            if (for_key) p.accumulate(key_total, block, scores, query);
            if (!for_query) continue;
            const Rows<T> result(for_query, head, block.first, block.rows, spare);
            multiply<T>(result.data, result.pitch, {scores, p.pitch}, key, block.rows, block.keys,
                        p.width);
            result.commit();
        }
        key_total.commit();
        value_total.commit();
    });
}

void attend(Out output, In query, In key, In value, Maybe<In> mask, bool causal, double scale) {
    with_real(stored::computing_dtype(query->dtype), [&](auto zero) {
        forward(Plan<decltype(zero)>(query, key, value, mask, causal, scale), output);
    });
}
CYGRAD_KERNEL(attend).dtypes(FLOATS).cost(64).multiplies();

// The flags have decided which results there are.
void attend_backward(Maybe<Out> for_query, Maybe<Out> for_key, Maybe<Out> for_value, In grad,
                     In query, In key, In value, Maybe<In> mask, bool causal, double scale, bool,
                     bool, bool) {
    with_real(stored::computing_dtype(query->dtype), [&](auto zero) {
        backward(Plan<decltype(zero)>(query, key, value, mask, causal, scale), grad, for_query,
                 for_key, for_value);
    });
}
CYGRAD_KERNEL(attend_backward).dtypes(FLOATS).cost(64).multiplies();

}  // namespace
}  // namespace cygrad::cpu
