#include "runtime/allocator.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace cygrad::cpu {
namespace {

constexpr size_t ALIGNMENT = 64;
constexpr size_t HUGE_PAGE = 2 << 20;
constexpr size_t LARGEST_BLOCK = size_t(1) << 56;
// Blocks from this size up are mapped, so that evicting one returns it to the system.
constexpr size_t SMALLEST_MAPPED = 1 << 20;
// What the cache may add to the peak of memory in use: these bytes, and an eighth of that peak.
// It gets up to a quarter more where it has evicted blocks that were then wanted again.
constexpr size_t PEAK_ALLOWANCE = 16 << 20;
constexpr int MOST_PASSED = 256;  // In the search for a block's place in its list.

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

// A cached block is in two lists. That of the cache has the newest first.
struct Cached;

struct Links {
    Cached *newer, *older;
};

struct Cached {
    Links in_class, in_cache;
    size_t capacity;
    char* data;
};

template <Links Cached::*LINKS>
struct List {
    Cached *newest, *oldest;

    // In front of `older`, or at the end.
    void insert(Cached* block, Cached* older) {
        Cached*& newer = older ? (older->*LINKS).newer : oldest;
        block->*LINKS = {newer, older};
        (newer ? (newer->*LINKS).older : newest) = block;
        newer = block;
    }

    void remove(Cached* block) {
        auto [newer, older] = block->*LINKS;
        (newer ? (newer->*LINKS).older : newest) = older;
        (older ? (older->*LINKS).newer : oldest) = newer;
    }
};

List<&Cached::in_class> classes[8 * 64];
List<&Cached::in_cache> cache;
bool was_evicted[8 * 64];
size_t limit, in_use, peak_in_use, cached, regretted;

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

char* withdraw(Cached* block, SizeClass size) {
    classes[size.index].remove(block);
    cache.remove(block);
    cached -= size.capacity;
    char* data = block->data;
    if (is_mapped(size.capacity)) free(block);
    return data;
}

void shrink_cache(size_t nbytes) {
    while (cached > nbytes) {
        SizeClass size(cache.oldest->capacity);
        give_back(withdraw(cache.oldest, size), size.capacity);
        was_evicted[size.index] = true;
    }
}

char* allocate_fresh(size_t capacity) {
    size_t needed = in_use + capacity;
    size_t peak = needed > peak_in_use ? needed : peak_in_use;
    if (std::exchange(was_evicted[SizeClass(capacity).index], false)) regretted += capacity;
    regretted = std::min(regretted, peak / 4);
    shrink_cache(peak - needed + peak / 8 + regretted + PEAK_ALLOWANCE);
    if (char* data = obtain(capacity)) return data;
    shrink_cache(0);
    return obtain(capacity);
}

}  // namespace

char* allocate_block(size_t nbytes) {
    if (nbytes > LARGEST_BLOCK) return nullptr;
    SizeClass size(nbytes);
    Cached* block = classes[size.index].newest;
    char* data;
    if (block) {
        data = withdraw(block, size);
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
    Cached *block = reinterpret_cast<Cached*>(data), *older = classes[size.index].newest;
    if (is_mapped(size.capacity)) {
        // `compile` never touches the pages of many results. They stay untouched if the links lie
        // elsewhere, and if each step gets the same blocks: so these go out in a fixed order.
        block = static_cast<Cached*>(malloc(sizeof(Cached)));
        if (!block) return give_back(data, size.capacity);
        for (int passed = 0; older && older->data > data && passed < MOST_PASSED; passed++) {
            older = older->in_class.older;
        }
    }
    block->capacity = size.capacity, block->data = data;
    classes[size.index].insert(block, older);
    cache.insert(block, cache.newest);
    cached += size.capacity;
}

void set_cache_limit(size_t nbytes) { limit = nbytes; }

void release_cached_blocks() {
    shrink_cache(0);
    peak_in_use = in_use, regretted = 0;
    std::fill_n(was_evicted, sizeof was_evicted, false);
}

size_t bytes_in_use() { return in_use; }

size_t bytes_in_cache() { return cached; }

}  // namespace cygrad::cpu
