// Turns uniform random floats into normal ones, by the method of Box and Muller.
#include "kernels/basics.h"
#include "runtime/thread_pool.h"
#include "runtime/tile.h"
#include "scalar_math.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t PAIRS = NORMAL_BLOCK / 2, WORK_PER_VALUE = 32;

struct Transform {
    template <int BYTES>
    CYGRAD_INLINE static void run(float* values) {
        for (int64_t i = 0; i < PAIRS; i++) {
            float radius = math::platform::sqrt(-2 * math::log(1 - values[i]));
            float angle = float(2 * math::PI) * (values[PAIRS + i] - 0.5f);
            values[i] = radius * math::cos(angle);
            values[PAIRS + i] = radius * math::sin(angle);
        }
    }
};

}  // namespace

void make_normal(float* values, int64_t blocks) noexcept {
    parallel_for(blocks, blocks * NORMAL_BLOCK * WORK_PER_VALUE, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) Versions<Transform>::call(values + i * NORMAL_BLOCK);
    });
}

}  // namespace cygrad::cpu
