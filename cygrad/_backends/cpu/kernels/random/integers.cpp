// Draws of integers, and of their orders.
#include "kernels/random/draws.h"

namespace cygrad::cpu::random {
namespace {

// A remainder favours small values by up to `count` parts in the number of possible words. Ranges
// from these sizes on would pass one part in 16, and so take two words, or mend that.
constexpr uint64_t FOR_TWO_WORDS = 1 << 28, FOR_REHASHING = uint64_t(1) << 60;

CYGRAD_INLINE uint64_t joined(const uint32_t* words, int64_t i) {
    return uint64_t(words[2 * i]) << 32 | words[2 * i + 1];
}

// In doubles, since vectors cannot divide integers.
CYGRAD_INLINE int32_t remainder_of(uint32_t word, double count, double inverse) {
    constexpr double ROUNDS = 0x1.8p52;
    int32_t rest = int32_t(word - (word * inverse + ROUNDS - ROUNDS) * count);
    return rest + (rest >> 31 & int32_t(count));
}

// A word from the last, partial round of the range seeds SplitMix64, of Steele, Lea and Flood. So
// what is taken from the stream does not depend on what was drawn.
uint64_t rehashed_up_to(uint64_t word, uint64_t last) {
    for (uint64_t state = word; word > last; word ^= word >> 31) {
        word = state += 0x9E3779B97F4A7C15;
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
        word = (word ^ word >> 27) * 0x94D049BB133111EB;
    }
    return word;
}

// From `first` to `last`, which may lie 2 ** 64 - 1 apart.
void draw_integers(DenseOut out, const Twister* source, int64_t first, int64_t last) {
    require(kind_of(out->dtype) <= KIND_FLOAT);
    Drawing stream(source);
    const uint64_t count = uint64_t(last) - uint64_t(first) + 1;
    if (count != 0 && count < FOR_TWO_WORDS) {
        const double size = double(count), inverse = 1 / size;
        return Elements(out).fill_by<int64_t>(INT64, stream, 1, CYGRAD_OF_WORDS {
            return int64_t(uint64_t(first) + remainder_of(words[i], size, inverse));
        });
    }
    const uint64_t fair = count > FOR_REHASHING ? ~(-count % count) : UINT64_MAX;
    Elements(out).fill_by<int64_t>(INT64, stream, 2, CYGRAD_OF_WORDS {
        uint64_t word = rehashed_up_to(joined(words, i), fair);
        return int64_t(count ? uint64_t(first) + word % count : word);
    });
}
CYGRAD_KERNEL(draw_integers).cost(4);

// The values of `random_` in int32, which take one word each although they are many.
void draw_31_bits(DenseOut out, const Twister* source) {
    Drawing stream(source);
    Elements(out).fill_by<int32_t>(INT32, stream, 1, CYGRAD_OF_WORDS {
        return int32_t(words[i] & INT32_MAX);
    });
}
CYGRAD_KERNEL(draw_31_bits).cost(4);

// By the shuffle of Fisher and Yates.
template <class T>
void shuffle(T* order, int64_t n, Drawing& stream) {
    const bool wide = n >= UINT32_MAX / 20;
    for (int64_t i = 0; i < n; i++) order[i] = T(i);
    for (int64_t first = 0; first < n - 1; first += CHUNK) {
        const int64_t count = smaller(CHUNK, n - 1 - first);
        uint32_t words[2 * CHUNK];
        int64_t others[CHUNK];
        stream->take(words, count << wide);
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            for (int32_t i = 0, left = int32_t(n - first); !wide && i < int32_t(count); i++) {
                others[i] = i + remainder_of(words[i], left - i, 1.0 / (left - i));
            }
        });
        for (int64_t i = 0; wide && i < count; i++) {
            others[i] = i + joined(words, i) % uint64_t(n - first - i);
        }
        T* rest = order + first;
        for (int64_t i = 0; i < count; i++) {
            __builtin_prefetch(rest + others[smaller(i + 16, count - 1)], 1);
            std::swap(rest[i], rest[others[i]]);
        }
    }
}

void draw_permutation(DenseOut out, const Twister* source) {
    require(out->dtype == INT32 || out->dtype == INT64);
    Drawing stream(source);
    if (out->dtype == INT32) return shuffle(out.data<int32_t>(), out->numel, stream);
    shuffle(out.data<int64_t>(), out->numel, stream);
}
CYGRAD_KERNEL(draw_permutation).cost(16);

}  // namespace
}  // namespace cygrad::cpu::random
