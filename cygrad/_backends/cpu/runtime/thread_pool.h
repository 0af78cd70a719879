// The one pool of worker threads. It starts on first use, sleeps when idle and survives fork.
#pragma once

#include <stdint.h>

namespace cygrad::cpu {

constexpr int MAX_THREADS = 1024;

// Work is counted in float32 additions, and a load or a store counts as one.
// Less than this for each thread does not repay waking it.
constexpr int64_t WORK_PER_THREAD = 1 << 17;

// Both count the caller's own thread.
int thread_count();
void set_thread_count(int count);

typedef void (*RangeTask)(const void* context, int64_t begin, int64_t end);
void run_on_pool(int64_t count, int64_t work, RangeTask task, const void* context);

// Calls `body(begin, end)`, which must not throw, on ranges that cover [0, count) once. `work` is
// that of all of them. How they are cut varies from call to call, so no result may depend on it.
template <class Body>
void parallel_for(int64_t count, int64_t work, const Body& body) {
    RangeTask task = [](const void* context, int64_t begin, int64_t end) {
        (*static_cast<const Body*>(context))(begin, end);
    };
    if (count < 2 || work < 2 * WORK_PER_THREAD) return task(&body, 0, count);
    run_on_pool(count, work, task, &body);
}

}  // namespace cygrad::cpu
