#include "kernels/reduce/lines.h"

namespace cygrad::cpu::lines {
namespace {

template <class Combine>
void scan(const Job& job, int64_t begin, int64_t end, const Combine& combine) {
    const int64_t length = job.length, step = job.flag ? -job.inner : job.inner;
    for_bundles(job, begin, end, [&](auto element, int64_t start, auto width) {
        typedef decltype(element) T;
        const T* __restrict source = static_cast<const T*>(job.source);
        T* __restrict out = static_cast<T*>(job.out);
        double running[BUNDLE];
        int64_t at = start + (job.flag ? (length - 1) * job.inner : 0);
        for (int64_t j = 0; j < width; j++) running[j] = out[at + j] = source[at + j];
        for (int64_t i = 1; i < length; i++) {
            at += step;
            for (int64_t j = 0; j < width; j++) {
                running[j] = combine(running[j], source[at + j]);
                out[at + j] = T(running[j]);
            }
        }
    });
}

}  // namespace

void running_sums(const void* job, int64_t begin, int64_t end) noexcept {
    scan(*static_cast<const Job*>(job), begin, end, [](double a, double b) { return a + b; });
}

void running_products(const void* job, int64_t begin, int64_t end) noexcept {
    scan(*static_cast<const Job*>(job), begin, end, [](double a, double b) { return a * b; });
}

void running_extremes(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    const int64_t length = job.length, step = job.inner;
    for_bundles(job, begin, end, [&](auto element, int64_t start, auto width) {
        typedef decltype(element) T;
        const T* __restrict source = static_cast<const T*>(job.source) + start;
        int64_t* __restrict out = static_cast<int64_t*>(job.out) + start;
        const T sign = job.flag ? 1 : -1;
        T best[BUNDLE];
        int64_t places[BUNDLE];
        for (int64_t i = 0; i < length; i++) {
            for (int64_t j = 0; j < width; j++) {
                T value = sign * source[i * step + j];
                if (i == 0 || value >= best[j] || value != value) best[j] = value, places[j] = i;
                out[i * step + j] = places[j];
            }
        }
    });
}

void running_products_backward(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    const int64_t step = job.inner;
    for_bundles(job, begin, end, [&](auto element, int64_t start, auto width) {
        typedef decltype(element) T;
        const T* __restrict source = static_cast<const T*>(job.source);
        const T* __restrict grad = static_cast<const T*>(job.grad);
        const T* __restrict result = static_cast<const T*>(job.result);
        T* __restrict out = static_cast<T*>(job.out);
        double later[BUNDLE];  // The gradient of the running product here.
        int64_t at = start + (job.length - 1) * step;
        for (int64_t j = 0; j < width; j++) later[j] = grad[at + j];
        for (; at > start; at -= step) {
            for (int64_t j = 0; j < width; j++) {
                out[at + j] = T(result[at - step + j] * later[j]);
                later[j] = grad[at - step + j] + source[at + j] * later[j];
            }
        }
        for (int64_t j = 0; j < width; j++) out[start + j] = T(later[j]);
    });
}

void products_of_others(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    const int64_t length = job.length, step = job.inner;
    Room<double> room(job, length * std::min(step, BUNDLE));
    if (!room.data) return;
    for_bundles(job, begin, end, [&](auto element, int64_t start, auto width) {
        typedef decltype(element) T;
        const T* __restrict source = static_cast<const T*>(job.source) + start;
        T* __restrict out = static_cast<T*>(job.out) + start;
        double* __restrict before = room.data;
        double running[BUNDLE];
        for (int64_t j = 0; j < width; j++) running[j] = 1;
        for (int64_t i = 0; i < length; i++) {
            for (int64_t j = 0; j < width; j++) {
                before[i * width + j] = running[j];
                running[j] *= source[i * step + j];
            }
        }
        for (int64_t j = 0; j < width; j++) running[j] = 1;
        for (int64_t i = length - 1; i >= 0; i--) {
            for (int64_t j = 0; j < width; j++) {
                out[i * step + j] = T(before[i * width + j] * running[j]);
                running[j] *= source[i * step + j];
            }
        }
    });
}

}  // namespace cygrad::cpu::lines
