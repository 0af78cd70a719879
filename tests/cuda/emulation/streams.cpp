// Streams, events and capture. Work runs when it is queued, except a copy from pinned memory, which
// is put off for as long as it can be. Work that CUDA would not order is counted in `races`.
#include <cuda.h>

#include <chrono>
#include <utility>
#include <vector>

#include "emulator.h"

#undef cuEventElapsedTime  // Its second version needs CUDA 12.8.

typedef std::chrono::steady_clock Clock;

struct CUstream_st {
    int device;
    bool is_blocking, is_capturing = false;
    std::vector<Work> graph;
};

struct CUevent_st {
    int device;
    bool is_timed, is_recorded = false;
    long place = 0;  // How many copies had been put off when it was recorded.
    Clock::time_point time;
    CUstream stream = nullptr;
};

namespace {

struct Queue {
    CUstream latest = nullptr;  // Null is the default stream, which the blocking ones wait for.
    int captures = 0;
    std::vector<Work> put_off;
    long done = 0;
} queues[2];

void catch_up(Queue& queue) {
    for (Work& work : queue.put_off) work(), queue.done++;
    queue.put_off.clear();
}

bool is_reached(CUevent event) { return event->place <= queues[event->device].done; }

}  // namespace

extern "C" {
long races, default_stream_work;
}

int join(void* handle) {
    CUstream stream = static_cast<CUstream>(handle);
    Queue& queue = queues[current_device()];
    REQUIRE(has_context(), INVALID_CONTEXT);
    REQUIRE(!stream || stream->device == current_device(), INVALID_HANDLE);
    REQUIRE(stream || !queue.captures, STREAM_CAPTURE_IMPLICIT);
    CUstream latest = queue.latest;
    bool is_ordered = (!stream || stream->is_blocking) && (!latest || latest->is_blocking) &&
                      !(stream && latest);
    races += stream != latest && !is_ordered;
    queue.latest = stream;
    return CUDA_SUCCESS;
}

int submit(void* handle, Work work, bool late) {
    if (int error = join(handle)) return error;
    CUstream stream = static_cast<CUstream>(handle);
    Queue& queue = queues[current_device()];
    default_stream_work += !stream;
    if (stream && stream->is_capturing) return stream->graph.push_back(work), CUDA_SUCCESS;
    if (late) return queue.put_off.push_back(work), CUDA_SUCCESS;
    catch_up(queue);
    return work();
}

extern "C" {

// For the stand-in, before it computes.
int begin_array_work(void* stream) {
    if (!has_context()) set_device(0);
    return submit(stream, [] { return 0; });
}

void begin_capture(CUstream stream) { stream->is_capturing = true, queues[stream->device].captures++; }

void* end_capture(CUstream stream) {
    stream->is_capturing = false, queues[stream->device].captures--;
    return new std::vector<Work>(std::exchange(stream->graph, {}));
}

int launch_graph(std::vector<Work>* graph, CUstream stream) {
    for (Work& work : *graph) {
        if (int error = submit(stream, work)) return error;
    }
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    for (CUevent each : {start, end}) {
        REQUIRE(each->is_timed && each->is_recorded && each->device == start->device, INVALID_HANDLE);
        REQUIRE(is_reached(each), NOT_READY);
    }
    *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
    return CUDA_SUCCESS;
}
}

CUresult cuCtxSynchronize() {
    waits++;
    return CUresult(submit(nullptr, [] { return default_stream_work--, 0; }));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    REQUIRE(has_context(), INVALID_CONTEXT);
    *stream = new CUstream_st{current_device(), flags != CU_STREAM_NON_BLOCKING};
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream) {
    REQUIRE(queues[current_device()].put_off.empty(), NOT_READY);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    *status = stream->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    REQUIRE(!flags, INVALID_VALUE);
    if (event->device != current_device() && !is_reached(event)) catch_up(queues[event->device]);
    Queue& queue = queues[current_device()];
    if (event->is_recorded && event->stream && event->stream == queue.latest) queue.latest = stream;
    return CUresult(join(stream));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    REQUIRE(has_context(), INVALID_CONTEXT);
    REQUIRE(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), INVALID_VALUE);
    *event = new CUevent_st{current_device(), !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    REQUIRE(event->device == current_device(), INVALID_HANDLE);
    Queue& queue = queues[event->device];
    event->is_recorded = true, event->time = Clock::now(), event->stream = stream;
    event->place = queue.done + queue.put_off.size();
    return CUresult(join(stream));
}

CUresult cuEventQuery(CUevent event) {
    REQUIRE(is_reached(event), NOT_READY);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    waits++;
    if (!is_reached(event)) catch_up(queues[event->device]);
    return CUDA_SUCCESS;
}
