// Launches that wait, and the memory that they use. It holds no storage: by the time it runs, most
// results have died, and those are never written.
#pragma once

#include <string.h>

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "chain.h"
#include "launch.h"

namespace cygrad::compile {

// The memory of one storage, or a copy of a constant.
struct Block {
    char* data;  // Null while a dead block has no memory.
    int64_t nbytes;
    void* storage;  // Null once that has died.
    bool is_fresh;  // The queue writes all of it before it reads any.
    bool is_owned;  // The queue is to release it.
    bool is_written = false;
    int first_pass = -1, last_pass = -1;  // Those that use it.
};

enum Form { WHOLE, MAPS, COPIES, MAPS_AND_SUMS, SUMS };  // WHOLE joins no chain.

struct Operand {
    Array array;
    int block;  // -1 for an absent one, and for the extent of a sum.
    int64_t offset, start, stop;  // In bytes from the block's first.
    bool writes, is_present;
};

struct Waiting {
    Primitive* primitive;
    Routine routine;
    Form form;
    std::vector<Word> words;
    std::vector<int64_t> dims;
    std::vector<Operand> operands;

    const Array& extent() const { return operands[form == MAPS_AND_SUMS || form == SUMS].array; }
    bool is_sum() const { return form == MAPS_AND_SUMS || form == SUMS; }
};

inline void find_range(const Array& array, int64_t offset, int64_t* start, int64_t* stop) {
    int64_t size = itemsize(array.dtype);
    *start = offset, *stop = offset + (array.numel ? size : 0);
    for (int dim = 0; array.numel && dim < array.ndim; dim++) {
        int64_t reach = (array.shape[dim] - 1) * array.strides[dim] * size;
        *(reach < 0 ? start : stop) += reach;
    }
}

struct Queue {
    std::deque<Waiting> launches;
    std::vector<Block> blocks;
    std::unordered_map<void*, int> living;  // By their storages.
    std::deque<std::array<Word, 8>> constants;
    int64_t owned_bytes = 0;

    int find(void* storage) const {
        auto found = living.find(storage);
        return found == living.end() ? -1 : found->second;
    }

    int add_block(char* data, int64_t nbytes, void* storage, bool is_fresh) {
        blocks.push_back({data, nbytes, storage, is_fresh, false});
        if (storage) living[storage] = int(blocks.size() - 1);
        return int(blocks.size() - 1);
    }

    // Room for up to 64 bytes.
    char* keep(const char* data, int64_t nbytes) {
        return static_cast<char*>(memcpy(constants.emplace_back().data(), data, nbytes));
    }

    void add(const Launch* launch, const Routine* routine, Form form, const int* numbers,
             const int64_t* offsets) {
        Waiting added{launch->primitive, *routine, form};
        added.words.assign(launch->words, launch->words + launch->word_count);
        for (int i = 0; i < launch->count; i++) {
            const Array* array = launch->operands[i];
            if (!array) continue;
            added.dims.insert(added.dims.end(), array->shape, array->shape + array->ndim);
            added.dims.insert(added.dims.end(), array->strides, array->strides + array->ndim);
        }
        int64_t* dims = added.dims.data();
        for (int i = 0; i < launch->count; i++) {
            Operand operand{{}, numbers[i], offsets[i], 0, 0, bool(launch->primitive->writes >> i & 1)};
            if ((operand.is_present = launch->operands[i])) {
                Array& array = operand.array = *launch->operands[i];
                array.shape = dims, array.strides = dims + array.ndim, dims += 2 * array.ndim;
                find_range(array, offsets[i], &operand.start, &operand.stop);
            }
            added.operands.push_back(operand);
        }
        launches.push_back(std::move(added));
    }
};

}  // namespace cygrad::compile
