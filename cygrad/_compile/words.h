// Keys that are short runs of words, and the tables that they are looked up in.
#pragma once

#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <new>
#include <vector>

namespace cygrad::compile {

inline uint64_t mixed(uint64_t hash, uint64_t word) {
    return ((hash << 23 | hash >> 41) ^ word) * 0x9E3779B97F4A7C15;
}

// A growing array of plain data. Its first N items need no allocation, and none is initialised.
template <class T, int N>
struct Buffer {
    T* items = first;
    int64_t count = 0, capacity = N;
    T first[N];

    Buffer() {}
    Buffer(const Buffer&) = delete;
    ~Buffer() {
        if (items != first) free(items);
    }

    // These two are false if there is no memory.
    bool reserve(int64_t total) { return __builtin_expect(total <= capacity, 1) || grow(total); }
    bool push(T item) { return reserve(count + 1) && (items[count++] = item, true); }

private:
    __attribute__((noinline)) bool grow(int64_t total) {
        total = total > 3 * capacity ? total : 3 * capacity;
        void* block = realloc(items == first ? nullptr : items, total * sizeof(T));
        if (!block) return false;
        if (items == first) memcpy(block, first, sizeof first);
        items = static_cast<T*>(block);
        capacity = total;
        return true;
    }
};

template <class T>
using Few = Buffer<T, 16>;

// References that are given up at the end of a scope.
struct Held : Buffer<PyObject*, 4> {
    ~Held() {
        while (count) Py_DECREF(items[--count]);
    }

    bool hold(PyObject* object) { return push(object) && (Py_INCREF(object), true); }
};

// Maps keys to nonzero words.
class WordTable {
public:
    uint64_t find(const uint64_t* key, int64_t length, uint64_t hash) const {
        for (size_t at = hash >> shift_;; at = (at + 1) & mask_) {
            const Entry& entry = entries_[at];
            if (entry.hash == hash && entry.length == length) {
                const uint64_t* known = keys_.data() + entry.start;
                int64_t i = 0;
                while (i < length && known[i] == key[i]) i++;
                if (i == length) return entry.value;
            }
            if (!entry.value) return 0;
        }
    }

    // The key must be new.
    void insert(const uint64_t* key, int64_t length, uint64_t hash, uint64_t value) {
        if (2 * ++count_ > entries_.size()) {
            std::vector<Entry> old(2 * entries_.size());
            old.swap(entries_);
            shift_--, mask_ = entries_.size() - 1;
            for (const Entry& entry : old) {
                if (entry.value) place(entry);
            }
        }
        keys_.insert(keys_.end(), key, key + length);
        place({hash, value, uint32_t(keys_.size() - length), uint32_t(length)});
    }

    size_t nbytes() const { return entries_.size() * sizeof(Entry) + keys_.capacity() * 8; }
    void clear() { *this = WordTable(); }

private:
    struct Entry {
        uint64_t hash, value;
        uint32_t start, length;
    };

    void place(const Entry& entry) {
        size_t at = entry.hash >> shift_;
        while (entries_[at].value) at = (at + 1) & mask_;
        entries_[at] = entry;
    }

    std::vector<Entry> entries_ = std::vector<Entry>(64);
    std::vector<uint64_t> keys_;
    size_t count_ = 0, mask_ = 63;
    int shift_ = 58;
};

// Which hashes have come up lately. It errs about once in 200 times, and then towards yes.
class Sightings {
public:
    bool note(uint64_t hash) {
        if (bits_.empty() || ++count_ > BITS / 32) bits_.assign(BITS / 64, 0), count_ = 0;
        bool first = set(hash >> 44), second = set(hash >> 24 & (BITS - 1));
        return first && second;
    }

private:
    static constexpr size_t BITS = 1 << 20;

    bool set(size_t bit) {
        uint64_t before = bits_[bit / 64];
        bits_[bit / 64] |= uint64_t(1) << bit % 64;
        return before >> bit % 64 & 1;
    }

    std::vector<uint64_t> bits_;
    size_t count_ = 0;
};

}  // namespace cygrad::compile
