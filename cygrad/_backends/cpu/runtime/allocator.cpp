#include "runtime/allocator.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

namespace cygrad::cpu {
namespace {

constexpr size_t ALIGNMENT = 64;
constexpr size_t HUGE_PAGE = 2 << 20;
constexpr size_t LARGEST_BLOCK = size_t(1) << 56;
// Blocks from this size up are mapped, so that evicting one returns it to the system.
constexpr size_t SMALLEST_MAPPED = 1 << 20;
// What the cache may add to the peak of memory in use: these bytes, and an eighth of that peak.
constexpr size_t PEAK_ALLOWANCE = 16 << 20;

// Multiples of 64 bytes up to 1 KiB, and then eight sizes for each doubling.
struct SizeClass {
    size_t index, capacity;

    explicit SizeClass(size_t nbytes) {
        size_t last = nbytes ? nbytes - 1 : 0;
        int shift = 60 - __builtin_clzll(last | 512);
        index = (shift - 6) * 8 + (last >> shift);
        capacity = ((last >> shift) + 1) << shift;
    }
};

// A cached block holds its own links in two lists, both newest first.
struct Cached;

struct Links {
    Cached *newer, *older;
};

struct Cached {
    Links in_class, in_cache;
    size_t capacity;
};

template <Links Cached::*LINKS>
struct List {
    Cached *newest, *oldest;

    void push(Cached* block) {
        block->*LINKS = {nullptr, newest};
        (newest ? (newest->*LINKS).newer : oldest) = block;
        newest = block;
    }

    void remove(Cached* block) {
        auto [newer, older] = block->*LINKS;
        (newer ? (newer->*LINKS).older : newest) = older;
        (older ? (older->*LINKS).newer : oldest) = newer;
    }
};

List<&Cached::in_class> classes[8 * 64];
List<&Cached::in_cache> cache;
size_t limit, in_use, peak_in_use, cached;

bool is_mapped(size_t capacity) { return limit && capacity >= SMALLEST_MAPPED; }

char* map_pages(size_t capacity) {
    size_t padding = capacity >= HUGE_PAGE ? HUGE_PAGE : 0;
    void* mapping = mmap(
        nullptr, capacity + padding, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char* start = static_cast<char*>(mapping);
    if (!padding) return start;
    size_t head = -reinterpret_cast<uintptr_t>(start) % HUGE_PAGE;
    if (head) munmap(start, head);
    munmap(start + head + capacity, padding - head);
#if defined(MADV_HUGEPAGE)
    madvise(start + head, capacity, MADV_HUGEPAGE);
#endif
    return start + head;
}

char* obtain(size_t capacity) {
    if (is_mapped(capacity)) return map_pages(capacity);
    void* data;
    return posix_memalign(&data, ALIGNMENT, capacity) ? nullptr : static_cast<char*>(data);
}

void give_back(void* data, size_t capacity) {
    if (is_mapped(capacity)) {
        munmap(data, capacity);
    } else {
        free(data);
    }
}

void withdraw(Cached* block, SizeClass size) {
    classes[size.index].remove(block);
    cache.remove(block);
    cached -= size.capacity;
}

void shrink_cache(size_t nbytes) {
    while (cached > nbytes) {
        Cached* block = cache.oldest;
        withdraw(block, SizeClass(block->capacity));
        give_back(block, block->capacity);
    }
}

char* allocate_fresh(size_t capacity) {
    size_t needed = in_use + capacity;
    size_t peak = needed > peak_in_use ? needed : peak_in_use;
    shrink_cache(peak - needed + peak / 8 + PEAK_ALLOWANCE);
    if (char* data = obtain(capacity)) return data;
    shrink_cache(0);
    return obtain(capacity);
}

}  // namespace

char* allocate_block(size_t nbytes) {
    if (nbytes > LARGEST_BLOCK) return nullptr;
    SizeClass size(nbytes);
    Cached* block = classes[size.index].newest;
    char* data = reinterpret_cast<char*>(block);
    if (block) {
        withdraw(block, size);
    } else if (!(data = allocate_fresh(limit || !nbytes ? size.capacity : nbytes))) {
        return nullptr;
    }
    in_use += nbytes;
    if (in_use > peak_in_use) peak_in_use = in_use;
    return data;
}

void release_block(char* data, size_t nbytes) {
    in_use -= nbytes;
    SizeClass size(nbytes);
    if (size.capacity > limit) return give_back(data, size.capacity);
    shrink_cache(limit - size.capacity);
    Cached* block = reinterpret_cast<Cached*>(data);
    block->capacity = size.capacity;
    classes[size.index].push(block);
    cache.push(block);
    cached += size.capacity;
}

void set_cache_limit(size_t nbytes) { limit = nbytes; }

void release_cached_blocks() {
    shrink_cache(0);
    peak_in_use = in_use;
}

size_t bytes_in_use() { return in_use; }

size_t bytes_in_cache() { return cached; }

}  // namespace cygrad::cpu
