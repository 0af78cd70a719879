#include "kernels/reduce/lines.h"

namespace cygrad::cpu::lines {
namespace {

// Pivots that are unlucky for longer than this hand over to the library's safe method.
constexpr int MOST_ROUNDS = 48;

template <bool LARGEST, class T>
bool beats(T a, T b) {
    return LARGEST ? !(a <= b) && b == b : !(a >= b) && a == a;
}

template <bool LARGEST, class T>
void keep_best(const Job& job, int64_t begin, int64_t end) {
    const int64_t length = job.length, k = job.k;
    T kept[MOST_KEPT];
    for (int64_t line = begin; line < end; line++) {
        const T* values = static_cast<const T*>(job.source) + line * length;
        int64_t* positions = static_cast<int64_t*>(job.out) + line * k;
        auto insert = [&](int64_t i, int64_t place) {
            T value = values[i];
            for (; place > 0 && beats<LARGEST>(value, kept[place - 1]); place--) {
                kept[place] = kept[place - 1];
                positions[place] = positions[place - 1];
            }
            kept[place] = value;
            positions[place] = i;
        };
        for (int64_t i = 0; i < k; i++) insert(i, i);
        T worst = kept[k - 1];
        for (int64_t i = k; i < length; i++) {
            if (__builtin_expect(!beats<LARGEST>(values[i], worst), 1)) continue;
            insert(i, k - 1);
            worst = kept[k - 1];
        }
    }
}

// Splits with no branch on the data, which would be missed half of the time. It spoils both arrays.
template <class T>
T value_of_rank(T* values, T* spare, int64_t count, int64_t rank) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        T a = values[0], b = values[count / 2], c = values[count - 1];
        T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
        int64_t below = 0, above = 0;
        for (int64_t i = 0; i < count; i++) {
            T value = values[i];
            values[below] = spare[above] = value;
            below += value < pivot;
            above += value > pivot;
        }
        if (rank < below) {
            count = below;
        } else if (rank >= count - above) {
            rank -= count - above;
            count = above;
            std::swap(values, spare);
        } else {
            return pivot;
        }
    }
    std::nth_element(values, values + rank, values + count);
    return values[rank];
}

// `rank_among(numbers)` gives the rank from how many of the line's values are not NaN.
template <class T, class Rank>
void find_ranks(const Job& job, int64_t begin, int64_t end, const Rank& rank_among) {
    const int64_t length = job.length;
    Room<T> room(job, 2 * length);
    if (!room.data) return;
    for (int64_t line = begin; line < end; line++) {
        const T* values = static_cast<const T*>(job.source) + line * length;
        int64_t numbers = 0;
        for (int64_t i = 0; i < length; i++) {
            T value = room.data[numbers] = values[i];
            numbers += value == value;
        }
        int64_t rank = rank_among(numbers), i = 0;
        if (rank >= numbers) {
            for (rank -= numbers; i < length - 1 && (values[i] == values[i] || rank--);) i++;
        } else {
            T found = value_of_rank(room.data, room.data + length, numbers, rank);
            for (int64_t j = 0; j < length; j++) rank -= values[j] < found;
            while (i < length - 1 && (values[i] != found || rank--)) i++;
        }
        static_cast<int64_t*>(job.out)[line] = i;
    }
}

template <class Rank>
void find_in_dtype(const Job& job, int64_t begin, int64_t end, const Rank& rank_among) {
    if (job.dtype == FLOAT32) return find_ranks<float>(job, begin, end, rank_among);
    find_ranks<double>(job, begin, end, rank_among);
}

}  // namespace

void best_positions(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    auto run = job.dtype == FLOAT32 ? (job.flag ? keep_best<true, float> : keep_best<false, float>)
               : job.flag           ? keep_best<true, double>
                                    : keep_best<false, double>;
    run(job, begin, end);
}

void position_of_rank(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    find_in_dtype(job, begin, end, [&](int64_t) { return job.k; });
}

void position_of_median(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    find_in_dtype(job, begin, end, [&](int64_t numbers) {
        return job.flag || numbers == job.length ? (numbers - 1) / 2 : numbers;
    });
}

}  // namespace cygrad::cpu::lines
