// Stands in front of the emulated driver, and notes the work that it is given instead of doing it.
// The dynamic linker finds every other function in the library behind.
#include <string.h>

#include <string>

static std::string events;

static int note(const char* kind, const std::string& detail = "") {
    events += kind + (" " + detail) + "\n";
    return 0;
}

static int note_product(int factor_type, long long multiplications) {
    return note("product", std::to_string(factor_type) + " " + std::to_string(multiplications));
}

extern "C" {

const char* take_events() {
    static std::string taken;
    taken = events;
    events.clear();
    return taken.c_str();
}

int cuModuleLoadData(void** module, const void*) {
    *module = &events;
    return 0;
}

int cuModuleGetFunction(const char** function, void*, const char* name) {
    *function = strdup(name);
    return 0;
}

int cuLaunchKernel(const char* name, unsigned x, unsigned y, unsigned, unsigned threads) {
    if (x < 1 || x >> 31 || y < 1 || y >> 16 || threads < 1 || threads > 256) return 1;
    return note("kernel", name + (" " + std::to_string(1ull * x * y * threads)));
}

int cuMemsetD8Async() { return note("kernel", "memset 0"); }
int cuMemcpyHtoD_v2() { return note("upload"), note("wait"); }
int cuMemcpyHtoDAsync_v2() { return note("upload"); }
int cuMemcpyDtoH_v2() { return note("wait"); }
int cuCtxSynchronize() { return note("wait"); }
int cuEventSynchronize() { return note("wait"); }

int cublasGemmStridedBatchedEx(
    void*, int, int, int m, int n, int k, void*, void*, int factor_type, int, long, void*, int, int,
    long, void*, void*, int, int, long, int batch
) {
    return note_product(factor_type, 1ll * m * n * k * batch);
}

int cublasGemmEx(void*, int, int, int m, int n, int k, void*, void*, int factor_type) {
    return note_product(factor_type, 1ll * m * n * k);
}
}
