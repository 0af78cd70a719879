// A caching allocator for tensors' memory. The GIL is its lock.
#pragma once

#include <stddef.h>

namespace cygrad::cpu {

// Aligned to 64 bytes, or null if the system has no more.
char* allocate_block(size_t nbytes);
void release_block(char* data, size_t nbytes);

// To be set before the first allocation. With 0, each block is a plain one of exactly its size,
// which is what memory checkers need.
void set_cache_limit(size_t nbytes);
void release_cached_blocks();

size_t bytes_in_use();
size_t bytes_in_cache();

}  // namespace cygrad::cpu
