// The CPU's stream of random words: MT19937, of Matsumoto and Nishimura.
#pragma once

#include <stdint.h>

#include <mutex>
#include <new>

namespace cygrad::cpu::random {

constexpr int STATE_WORDS = 624;

// All that a stream is, as plain data.
struct Position {
    uint32_t words[STATE_WORDS];
    uint32_t used;       // How many of the words have been given out.
    uint32_t has_spare;  // Normals that are drawn one by one come in pairs, whose second waits here.
    double spare;
};

// A kernel holds the mutex for its whole draw, and never waits for the GIL meanwhile.
class Twister {
public:
    Position at;
    std::mutex mutex;

    void seed(uint32_t value);
    Position save();
    void restore(const Position& position);
    // A thread that was drawing is not in a forked child.
    void unlock_after_fork() { new (&mutex) std::mutex; }

    // These need the mutex.
    void take(uint32_t* out, int64_t count);
    uint32_t next() {
        if (at.used >= STATE_WORDS) twist();
        return tempered(at.words[at.used++]);
    }

private:
    void twist();

    __attribute__((always_inline)) static uint32_t tempered(uint32_t word) {
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c5680;
        word ^= word << 15 & 0xefc60000;
        return word ^ word >> 18;
    }
};

}  // namespace cygrad::cpu::random
