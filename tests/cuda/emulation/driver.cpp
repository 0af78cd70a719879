// The part of the CUDA driver that cygrad uses, defined against NVIDIA's own declarations.
#include <cuda.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <string>
#include <vector>

// Its second version needs CUDA 12.8, and has the same arguments.
#undef cuEventElapsedTime
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;

#include "driver.h"
#include "emulator.h"

namespace ours = cygrad::cuda;
using ours::DevicePointer;

CYGRAD_DRIVER_FUNCTIONS(SAME_ABI)
static_assert(ours::CAPABILITY_MAJOR == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(ours::CAPABILITY_MINOR == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(ours::PORTABLE_AND_MAPPED == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(ours::OUT_OF_MEMORY == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(ours::NOT_READY == CUDA_ERROR_NOT_READY);
static_assert(ours::SLEEPING_EVENT == CU_EVENT_BLOCKING_SYNC);
static_assert(ours::UNTIMED_EVENT == CU_EVENT_DISABLE_TIMING);

struct CUctx_st {};

struct CUfunc_st {
    const Entry* entry;
    CUcontext context;
};

static CUctx_st contexts[2];
static thread_local CUcontext current;
static std::map<const char*, size_t> pinned;

extern "C" {
long launches, waits;
bool is_dry;
int current_device() { return current ? current - contexts : 0; }
void set_device(int index) { current = contexts + index; }
void pin(const char* start, size_t nbytes) { pinned[start] = nbytes; }
void unpin(const char* start) { pinned.erase(start); }
}

bool has_context() { return current; }

void* untag(uint64_t address) {
    if (address >> 48 != TAG >> 48) return nullptr;
    address ^= TAG;
    unsigned char resident;
    bool mapped = mincore(reinterpret_cast<void*>(address & -getpagesize()), 1, &resident) == 0;
    return mapped ? reinterpret_cast<void*>(address) : nullptr;
}

#define REQUIRE_CONTEXT REQUIRE(current, INVALID_CONTEXT)

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult, const char** text) {
    *text = "refused by the emulated driver";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
    REQUIRE(index == 0 || index == 1, INVALID_DEVICE);
    *device = index;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    snprintf(name, length, "Emulated GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    // Those of an H100.
    static const std::map<int, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    };
    *value = values.count(attribute) ? values.at(attribute) : 0;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    REQUIRE_CONTEXT;
    *total = 1 << 30, *free = 1 << 29;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    *context = contexts + device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    return CUDA_SUCCESS;
}

// The image is a shared library, whose section headers come last.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    REQUIRE_CONTEXT;
    if (is_dry) return CUDA_SUCCESS;
    const Elf64_Ehdr* header = static_cast<const Elf64_Ehdr*>(image);
    REQUIRE(memcmp(header->e_ident, ELFMAG, SELFMAG) == 0, INVALID_IMAGE);
    ssize_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    static int loaded;
    std::string path = P_tmpdir "/cygrad-kernel-" + std::to_string(loaded++) + "-XXXXXX";
    int file = mkstemp(path.data());
    bool written = write(file, image, size) == size;
    close(file);
    *module = written ? static_cast<CUmodule>(dlopen(path.c_str(), RTLD_NOW)) : nullptr;
    unlink(path.c_str());
    REQUIRE(*module, INVALID_IMAGE);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    REQUIRE_CONTEXT;
    REQUIRE(dlclose(module) == 0, INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    REQUIRE_CONTEXT;
    if (is_dry) return *function = new CUfunc_st{}, CUDA_SUCCESS;
    void* entry = dlsym(module, (std::string(name) + "_entry").c_str());
    REQUIRE(entry, NOT_FOUND);
    *function = new CUfunc_st{static_cast<const Entry*>(entry), current};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
    unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
    void** extra
) {
    if (is_dry) return launches++, CUDA_SUCCESS;
    REQUIRE(current == function->context, INVALID_HANDLE);
    const Entry& entry = *function->entry;
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX && grid_y >= 1 && grid_y <= 65535, INVALID_VALUE);
    REQUIRE(block_x >= 1 && block_x <= entry.most_threads, INVALID_VALUE);
    REQUIRE(entry.argument_bytes <= 4096, INVALID_VALUE);
    REQUIRE(grid_z == 1 && block_y == 1 && block_z == 1, NOT_SUPPORTED);
    REQUIRE(!shared_bytes && !extra, NOT_SUPPORTED);
    std::vector<uint64_t> words((entry.argument_bytes + 7) / 8);
    memcpy(words.data(), arguments[0], entry.argument_bytes);
    for (uint64_t& word : words) {
        if (void* address = untag(word)) word = reinterpret_cast<uint64_t>(address);
    }
    launches++;
    return CUresult(submit(stream, [=] {
        REQUIRE(run_grid(entry, words.data(), {grid_x, grid_y, 1}, block_x), LAUNCH_FAILED);
        return CUDA_SUCCESS;
    }));
}

CUresult cuMemHostAlloc(void** host, size_t nbytes, unsigned) {
    REQUIRE_CONTEXT;
    *host = memset(malloc(nbytes), 0xff, nbytes);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* mapped, void* host, unsigned flags) {
    REQUIRE(!flags, INVALID_VALUE);
    *mapped = reinterpret_cast<uint64_t>(host) | TAG;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* host, size_t nbytes, CUstream stream) {
    REQUIRE(untag(target), INVALID_VALUE);
    const char* start = static_cast<const char*>(host);
    auto after = pinned.upper_bound(start);
    bool is_pinned = after != pinned.begin() && (--after, start < after->first + after->second);
    Work copy = [=] { return memcpy(untag(target), host, nbytes), 0; };
    return CUresult(submit(stream, copy, is_pinned));
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void* host, size_t nbytes) {
    CUresult status = cuMemcpyHtoDAsync(target, host, nbytes, nullptr);
    return status ? status : cuCtxSynchronize();
}

CUresult cuMemcpyDtoH(void* host, CUdeviceptr source, size_t nbytes) {
    REQUIRE(untag(source), INVALID_VALUE);
    if (CUresult status = cuCtxSynchronize()) return status;
    if (is_dry) memset(host, 0, nbytes);
    else memcpy(host, untag(source), nbytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t nbytes, CUstream stream) {
    REQUIRE(untag(target), INVALID_VALUE);
    return CUresult(submit(stream, [=] { return memset(untag(target), byte, nbytes), 0; }));
}
