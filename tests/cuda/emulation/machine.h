// What the emulated driver shows to the kernel that it is running.
#pragma once

#include <stddef.h>

struct Coordinates {
    unsigned x, y, z;
};

struct Machine {
    Coordinates thread, block, block_size, grid_size;
    void (*barrier)();
    unsigned (*shuffle)(unsigned word, int mask);
};

// A module exports one of these under the name of each kernel, followed by "_entry".
struct Entry {
    size_t argument_bytes;
    unsigned most_threads;
    void (*run)(Machine*, const void* arguments);
};
