// Draws of real numbers.
#include "kernels/random/draws.h"

namespace cygrad::cpu::random {
namespace {

// Rounding can reach the open end, which then becomes the closed one.
void draw_uniform(DenseOut out, const Twister* source, double from, double to) {
    Drawing stream(source);
    const Elements elements(out);
    if (elements.dtype == FLOAT64) {
        return elements.fill_by<double>(FLOAT64, stream, 2, CYGRAD_OF_WORDS {
            double value = fraction<double>(words, i) * (to - from) + from;
            return value < to ? value : from;
        });
    }
    const float low = float(from), high = float(to), width = high - low;
    auto formula = CYGRAD_OF_WORDS {
        // Rounded once, whether or not the processor fuses the two steps.
        float value = float(double(fraction<float>(words, i)) * width + low);
        return value < high ? value : low;
    };
    elements.fill_by<float>(FLOAT32, stream, 1, formula);
    if (itemsize(elements.dtype) != 2) return;
    float wide[] = {low, high};
    uint16_t ends[2], *values = out.data<uint16_t>();
    transfer(dense_tile(ends, elements.dtype, 2), dense_tile(wide, FLOAT32, 2), 1, 2);
    std::replace(values, values + elements.count, ends[1], ends[0]);
}
CYGRAD_KERNEL(draw_uniform).cost(4);

// The float of a word, made finer by the bits that it leaves unused, so that a comparison with a
// very small probability is fair.
void draw_fine_fractions(DenseOut out, const Twister* source) {
    Drawing stream(source);
    Elements(out).fill_by<double>(FLOAT64, stream, 1, CYGRAD_OF_WORDS {
        return ((words[i] << 8 | words[i] >> 24) + 0.5) * 0x1p-32;
    });
}
CYGRAD_KERNEL(draw_fine_fractions).cost(4);

void draw_bernoulli(DenseOut out, const Twister* source, double p) {
    Drawing stream(source);
    Elements(out).fill_by<uint8_t>(BOOL, stream, 2, CYGRAD_OF_WORDS {
        return fraction<double>(words, i) < p;
    });
}
CYGRAD_KERNEL(draw_bernoulli).cost(4);

// Never zero, since callers divide by it or take its logarithm.
void draw_exponential(DenseOut out, const Twister* source, double rate) {
    Drawing stream(source);
    Elements(out).fill_by<double>(FLOAT64, stream, 2, CYGRAD_OF_WORDS {
        double wait = -math::log(1 - fraction<double>(words, i));
        return math::vectorised::select(wait > 0, wait, 0x1p-54) / rate;
    });
}
CYGRAD_KERNEL(draw_exponential).cost(32);

// Two fractions give two normals, of which a second one that is left over waits in the stream.
void draw_normal_singly(DenseOut out, const Twister* source, double mean, double deviation) {
    Drawing stream(source);
    Position& at = stream->at;
    Elements(out).fill<double>(FLOAT64, [&](double* values, int64_t n) {
        alignas(64) uint32_t words[2 * CHUNK];
        alignas(64) double normals[CHUNK + 1];
        const int64_t waiting = at.has_spare != 0, pairs = (n - waiting + 1) / 2;
        normals[0] = at.spare;
        stream->take(words, 4 * pairs);
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            for (int64_t i = 0, end = pairs; i < end; i++) {
                NormalPair pair(fraction<double>(words, 2 * i + 1), fraction<double>(words, 2 * i));
                normals[waiting + 2 * i] = pair.first, normals[waiting + 2 * i + 1] = pair.second;
            }
        });
        for (int64_t i = 0; i < n; i++) values[i] = normals[i] * deviation + mean;
        at.has_spare = waiting + 2 * pairs > n;
        at.spare = at.has_spare ? normals[n] : 0;
    });
}
CYGRAD_KERNEL(draw_normal_singly).cost(32);

// In a block, the first half of the fractions give the radii and the second half the angles.
constexpr int64_t BLOCK = 16, HALF = BLOCK / 2;

template <class T>
void make_normal(T* values, int64_t blocks, T mean, T deviation) {
    vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
        constexpr int64_t MOST = 16;
        alignas(64) T firsts[MOST * HALF], seconds[MOST * HALF];
        for (int64_t done = 0; done < blocks; done += MOST) {
            T* part = values + done * BLOCK;
            const int64_t pairs = smaller(MOST, blocks - done) * HALF;
            for (int64_t i = 0; i < pairs; i += HALF) {
                memcpy(firsts + i, part + 2 * i, HALF * sizeof(T));
                memcpy(seconds + i, part + 2 * i + HALF, HALF * sizeof(T));
            }
            for (int64_t i = 0; i < pairs; i++) {
                NormalPair<T> pair(firsts[i], seconds[i]);
                firsts[i] = pair.first * deviation + mean;
                seconds[i] = pair.second * deviation + mean;
            }
            for (int64_t i = 0; i < pairs; i += HALF) {
                memcpy(part + 2 * i, firsts + i, HALF * sizeof(T));
                memcpy(part + 2 * i + HALF, seconds + i, HALF * sizeof(T));
            }
        }
    });
}

// Where a part of a block is left over, one more whole block replaces the last values.
template <class T>
void draw_blocks(const Elements& elements, Drawing& stream, T mean, T deviation) {
    constexpr int OWN = DTYPE_OF<T>;
    auto fill_fractions = [&](T* values, int64_t n) {
        Elements part = elements;
        part.data = reinterpret_cast<char*>(values), part.count = n, part.dtype = OWN;
        part.fill_by<T>(OWN, stream, WORDS<T>, CYGRAD_OF_WORDS { return fraction<T>(words, i); });
    };
    auto fill_normals = [&](T* values, int64_t n) {
        fill_fractions(values, n);
        make_normal(values, n / BLOCK, mean, deviation);
    };
    if (elements.dtype == OWN) {
        T* values = reinterpret_cast<T*>(elements.data);
        fill_fractions(values, elements.count);
        parallel_for(elements.count / BLOCK, elements.count * 16, [&](int64_t begin, int64_t end) {
            make_normal(values + begin * BLOCK, end - begin, mean, deviation);
        });
    } else {
        Elements whole = elements;
        whole.count -= whole.count % BLOCK;
        whole.fill<T>(OWN, fill_normals);
    }
    if (elements.count % BLOCK == 0) return;
    T last[BLOCK];
    fill_normals(last, BLOCK);
    elements.put(elements.count - BLOCK, last, OWN, BLOCK);
}

void draw_normal(DenseOut out, const Twister* source, double mean, double deviation) {
    const Elements elements(out);
    if (elements.count < BLOCK) return draw_normal_singly(out, source, mean, deviation);
    Drawing stream(source);
    if (elements.dtype == FLOAT64) return draw_blocks(elements, stream, mean, deviation);
    draw_blocks(elements, stream, float(mean), float(deviation));
}
CYGRAD_KERNEL(draw_normal).cost(16);

}  // namespace
}  // namespace cygrad::cpu::random
