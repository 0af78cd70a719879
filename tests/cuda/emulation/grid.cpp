// Runs a grid one thread at a time, last first, so that code which counts on order goes wrong.
// Threads that meet at barriers each get a stack, and there the first runs early: it is the one
// that reads what the others wrote.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks.

#include <setjmp.h>
#include <ucontext.h>

#include "emulator.h"

namespace {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 17;

struct Fiber {
    jmp_buf state;
    bool created, finished;
    unsigned shuffles, words[2];
};

Machine machine;
Fiber fibers[MOST_THREADS];
jmp_buf scheduler;
const Entry* kernel;
const void* kernel_arguments;
bool on_fiber, diverged;

void yield() {
    if (!on_fiber) diverged = true;
    else if (!_setjmp(fibers[machine.thread.x].state)) _longjmp(scheduler, 1);
}

unsigned shuffle(unsigned word, int mask) {
    Fiber& own = fibers[machine.thread.x];
    unsigned turn = own.shuffles++ % 2;
    own.words[turn] = word;
    diverged |= mask >= 32 || machine.block_size.x % 32;
    yield();
    return fibers[machine.thread.x ^ mask].words[turn];
}

void serve() {
    while (true) {
        kernel->run(&machine, kernel_arguments);
        fibers[machine.thread.x].finished = true;
        yield();
    }
}

// Runs a thread to its next barrier, and returns whether it ended instead.
bool resume(unsigned thread) {
    Fiber& fiber = fibers[thread];
    machine.thread.x = thread;
    fiber.finished = false;
    on_fiber = true;
    if (!_setjmp(scheduler)) {
        if (fiber.created) _longjmp(fiber.state, 1);
        static ucontext_t context;
        getcontext(&context);
        context.uc_stack.ss_sp = new char[STACK_BYTES];
        context.uc_stack.ss_size = STACK_BYTES;
        makecontext(&context, serve, 0);
        fiber.created = true;
        setcontext(&context);
    }
    on_fiber = false;
    return fibers[machine.thread.x].finished;
}

void run_block(unsigned threads) {
    for (unsigned thread = 0; thread < threads; thread++) fibers[thread].shuffles = 0;
    if (resume(threads - 1)) {
        for (unsigned thread = threads - 1; thread--;) {
            machine.thread.x = thread;
            kernel->run(&machine, kernel_arguments);
        }
        return;
    }
    for (bool ended = false;; ended = resume(threads - 1)) {
        for (unsigned thread = 0; thread < threads - 1; thread++) {
            diverged |= resume(thread) != ended;
        }
        if (ended || diverged) return;
    }
}

}  // namespace

bool run_grid(const Entry& entry, const void* arguments, Coordinates grid, unsigned threads) {
    machine = {{}, {}, {threads, 1, 1}, grid, yield, shuffle};
    kernel = &entry;
    kernel_arguments = arguments;
    for (unsigned y = grid.y; y-- && !diverged;) {
        for (unsigned x = grid.x; x-- && !diverged;) {
            machine.block = {x, y, 0};
            run_block(threads);
        }
    }
    return !diverged;
}
