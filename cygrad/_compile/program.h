// A flat list of instructions that does the work of some launches, on any memory of their shapes.
//
// An address is an offset from one of the `bases` that each run is given.
#pragma once

#include <memory>
#include <vector>

#include "launch.h"
#include "words.h"

namespace cygrad::compile {

enum Base { HOST_ARENA, DEVICE_ARENA, CONSTANTS, FIRST_GIVEN_BASE };

// What follows each head is in brackets.
enum Opcode : uint32_t {
    LOOP_1, LOOP_2, LOOP_3,  // (loop, out, inputs...) on n adjacent elements.
    LOOP_ANY,  // (loop, number of inputs, out, inputs...)
    MOVE_8, MOVE,  // (to, from) n bytes.
    SPREAD_4, SPREAD_8,  // (to, from) one element to n.
    NARROW,  // Likewise, from a double to floats.
    PERMUTE_4, PERMUTE_8,  // (to, from, n pairs of offsets into those)
    NATIVE,  // (prepared launch, n operands)
    DOOR,  // Likewise, for one that may need Python, or let other threads run.
    END,
};

struct Address {
    uint32_t base;
    int32_t offset;
};

struct Prepared {
    Launch launch;
    Routine routine;
    void* device;
    std::vector<Array> arrays;  // Of the operands that are present.
    std::vector<int64_t> dims;
    std::vector<Word> words;
};

union Code {
    struct {
        Opcode opcode;
        uint32_t n;
    } head;
    Address address;
    Loop loop;
    Prepared* prepared;
    int64_t count;
};

// Launches, and returns -1 if that has raised.
typedef int (*Door)(const Launch*, void* device);

struct Stop {
    const Launch* launch;  // Null if the door has raised.
    Failure failure;
};

struct Program {
    std::vector<Code> code;
    bool is_one_loop = false;
    std::vector<uint64_t> constants;
    std::vector<std::unique_ptr<Prepared>> launches;
    int64_t arena_bytes[2] = {0, 0};  // On the host and on the other device.
    bool reenters = false;  // It uses the door.
    size_t nbytes = 0;

    // As `run`, for a program that does not use the door. Most are one loop.
    __attribute__((always_inline)) bool run_briefly(char* const* bases, Stop* stop) const {
        if (!is_one_loop) return run(bases, nullptr, stop);
        auto at = [bases](Code word) { return bases[word.address.base] + word.address.offset; };
        const Code* words = code.data();
        const void* inputs[] = {at(words[3]), at(words[words->head.opcode == LOOP_2 ? 4 : 3])};
        words[1].loop(at(words[2]), inputs, words->head.n);
        return true;
    }

    // The caller holds the GIL, and has set all the bases. `storages` has that of each, or null.
    bool run(char* const* bases, Door door, Stop* stop, void* const* storages = nullptr) const {
        auto at = [bases](Code word) { return bases[word.address.base] + word.address.offset; };
        const void* inputs[MAX_INPUTS];
        for (const Code* next = code.data();;) {
            int64_t n = next->head.n;
            switch (next->head.opcode) {
                case LOOP_1:
                    inputs[0] = at(next[3]);
                    next[1].loop(at(next[2]), inputs, n);
                    next += 4;
                    break;
                case LOOP_2:
                    inputs[0] = at(next[3]), inputs[1] = at(next[4]);
                    next[1].loop(at(next[2]), inputs, n);
                    next += 5;
                    break;
                case LOOP_3:
                    inputs[0] = at(next[3]), inputs[1] = at(next[4]), inputs[2] = at(next[5]);
                    next[1].loop(at(next[2]), inputs, n);
                    next += 6;
                    break;
                case LOOP_ANY:
                    for (int i = 0; i < next[2].count; i++) inputs[i] = at(next[4 + i]);
                    next[1].loop(at(next[3]), inputs, n);
                    next += 4 + next[2].count;
                    break;
                case MOVE_8: memmove(at(next[1]), at(next[2]), 8), next += 3; break;
                case MOVE: memmove(at(next[1]), at(next[2]), n), next += 3; break;
                case SPREAD_4: spread<float, float>(at(next[1]), at(next[2]), n), next += 3; break;
                case SPREAD_8: spread<double, double>(at(next[1]), at(next[2]), n), next += 3; break;
                case NARROW: spread<float, double>(at(next[1]), at(next[2]), n), next += 3; break;
                case PERMUTE_4: permute<4>(at(next[1]), at(next[2]), at(next[3]), n), next += 4; break;
                case PERMUTE_8: permute<8>(at(next[1]), at(next[2]), at(next[3]), n), next += 4; break;
                case NATIVE: {
                    Prepared& prepared = *next[1].prepared;
                    for (int i = 0; i < n; i++) prepared.arrays[i].data = at(next[2 + i]);
                    if (!prepared.routine.run(&prepared.launch, &stop->failure)) {
                        return stop->launch = &prepared.launch, false;
                    }
                    next += 2 + n;
                    break;
                }
                case DOOR:
                    if (!knock(next, bases, storages, door)) return stop->launch = nullptr, false;
                    next += 2 + n;
                    break;
                case END: return true;
                default: __builtin_unreachable();
            }
        }
    }

private:
    template <class To, class From>
    static void spread(char* to, const char* from, int64_t n) {
        From given;
        memcpy(&given, from, sizeof given);
        To value = To(given);
        for (int64_t i = 0; i < n; i++) memcpy(to + i * sizeof value, &value, sizeof value);
    }

    template <int SIZE>
    static void permute(char* to, const char* from, const char* table, int64_t n) {
        const Address* pairs = reinterpret_cast<const Address*>(table);
        for (int64_t i = 0; i < n; i++) {
            memmove(to + int32_t(pairs[i].base), from + pairs[i].offset, SIZE);
        }
    }

    // Another thread may run this program meanwhile, so the launch is a copy.
    __attribute__((noinline)) static bool knock(const Code* words, char* const* bases,
                                                void* const* storages, Door door) {
        const Prepared& prepared = *words[1].prepared;
        Launch launch = prepared.launch;
        Array arrays[MAX_OPERANDS];
        for (int i = 0, present = 0; i < launch.count; i++) {
            if (!launch.operands[i]) continue;
            Address address = words[2 + present].address;
            arrays[i] = prepared.arrays[present++];
            arrays[i].data = bases[address.base] + address.offset;
            launch.operands[i] = &arrays[i];
            launch.storages[i] = storages && !arrays[i].on_host ? storages[address.base] : nullptr;
        }
        return door(&launch, prepared.device) == 0;
    }
};

}  // namespace cygrad::compile
