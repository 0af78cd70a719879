#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include <atomic>
#include <new>

namespace cygrad::cpu {
namespace {

// Long enough to bridge the Python between two operators, too short to hurt another pool.
constexpr int64_t SPIN_NANOSECONDS = 200'000;
constexpr int CHUNKS_PER_THREAD = 16;
constexpr size_t STACK_BYTES = 2 << 20;

int64_t nanoseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * int64_t(1'000'000'000) + now.tv_nsec;
}

// Waits a moment for `ready`, then offers the core to any thread that wants it.
template <class Condition>
bool poll(Condition ready) {
    for (int i = 0; i < 64; i++) {
        if (ready()) return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
    sched_yield();
    return false;
}

class Pool;

struct alignas(128) Worker {
    Pool* pool;
    int number;
    std::atomic<bool> called{false}, asleep{false};
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

    Worker(Pool* pool, int number) : pool(pool), number(number) {}

    void call() {
        called = true;
        if (!asleep) return;
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        pthread_cond_signal(&wake);
    }

    void await_call() {
        int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
        while (!poll([&] { return called.load(); })) {
            if (nanoseconds() < deadline) continue;
            pthread_mutex_lock(&mutex);
            asleep = true;
            while (!called) pthread_cond_wait(&wake, &mutex);
            asleep = false;
            pthread_mutex_unlock(&mutex);
        }
        called = false;
    }
};

// Each thread begins with its own share of a job, which the last operator left in its cache, and
// then takes from the others. So the caller never waits for a worker that has not turned up.
class Pool {
public:
    void run(int threads, int64_t count, RangeTask task, const void* context) {
        while (started_ < threads && start_worker()) started_++;
        threads_ = threads < started_ ? threads : started_;
        task_ = task;
        context_ = context;
        chunk_ = (count - 1) / (threads_ * CHUNKS_PER_THREAD) + 1;
        int64_t begin = 0;
        for (int i = 0; i < threads_; i++) {
            shares_[i].next.store(begin, std::memory_order_relaxed);
            begin += count / threads_ + (i < count % threads_);
            shares_[i].end = begin;
        }
        attendance_ = OPEN;
        for (int i = 1; i < threads_; i++) workers_[i]->call();
        work(0);
        attendance_ -= OPEN;
        while (!poll([&] { return attendance_ == 0; })) {}
    }

private:
    static constexpr int OPEN = 1 << 30;

    struct alignas(128) Share {
        std::atomic<int64_t> next;
        int64_t end;
    };

    void work(int number) {
        for (int i = 0; i < threads_; i++) {
            Share& share = shares_[(number + i) % threads_];
            for (int64_t begin; (begin = share.next.fetch_add(chunk_)) < share.end;) {
                task_(context_, begin, share.end - begin < chunk_ ? share.end : begin + chunk_);
            }
        }
    }

    void attend(int number) {
        int seen = attendance_;
        do {
            if (seen < OPEN) return;
        } while (!attendance_.compare_exchange_weak(seen, seen + 1));
        if (number < threads_) work(number);
        attendance_--;
    }

    static void* serve(void* argument) {
        Worker& worker = *static_cast<Worker*>(argument);
        for (;;) {
            worker.await_call();
            worker.pool->attend(worker.number);
        }
    }

    bool start_worker() {
        Worker* worker = new (std::nothrow) Worker(this, started_);
        if (!worker) return false;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        // A thread inherits this mask, which leaves signals to Python's threads.
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        pthread_t thread;
        bool running = pthread_create(&thread, &attributes, serve, worker) == 0;
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
        pthread_attr_destroy(&attributes);
        if (running) {
            workers_[started_] = worker;
        } else {
            delete worker;
        }
        return running;
    }

    // OPEN while workers may join the job, plus the number that are inside it.
    alignas(128) std::atomic<int> attendance_{0};
    alignas(128) RangeTask task_;
    const void* context_;
    int64_t chunk_;
    int threads_;
    int started_ = 1;  // Thread 0 is the caller.
    Worker* workers_[MAX_THREADS];
    Share shares_[MAX_THREADS];
};

std::atomic<int> wanted_threads{1};
std::atomic<bool> busy{false};
Pool* pool = nullptr;  // Never freed, since its workers run until the process ends.

// The child has none of the threads, and their locks are in any state.
void abandon_pool() {
    pool = nullptr;
    busy = false;
}

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_pool);

}  // namespace

int thread_count() { return wanted_threads; }

void set_thread_count(int count) { wanted_threads = count; }

void run_on_pool(int64_t count, int64_t work, RangeTask task, const void* context) {
    int64_t threads = wanted_threads;
    if (threads > count) threads = count;
    if (threads > work / WORK_PER_THREAD) threads = work / WORK_PER_THREAD;
    // A second caller works alone: the other cores are taken.
    if (threads < 2 || busy.exchange(true)) return task(context, 0, count);
    if (!pool) pool = new (std::nothrow) Pool;
    if (pool) {
        pool->run(int(threads), count, task, context);
    } else {
        task(context, 0, count);
    }
    busy = false;
}

}  // namespace cygrad::cpu
