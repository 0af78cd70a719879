// Recycling the objects of which every operator makes one. Python's own way in and out of life
// costs as much as the rest of a small operator. All of this needs the GIL.
#pragma once

#include <Python.h>
#include <string.h>

template <int SIZE>
struct PoolOf {
#if defined(__SANITIZE_ADDRESS__)
    static constexpr int CAPACITY = 0;  // A recycled object would hide a use after free.
#else
    static constexpr int CAPACITY = SIZE;
#endif
    int count;
    PyObject* objects[CAPACITY + 1];

    bool has_room() const { return count < CAPACITY; }

    // The object is dead, and not tracked by the collector.
    void put(PyObject* object) { objects[count++] = object; }

    // A new reference to an object as it was put here, or null.
    PyObject* take() {
        if (count == 0) return nullptr;
        PyObject* object = objects[--count];
        Py_SET_REFCNT(object, 1);
        return object;
    }

    // The same, from a pool that has one. The next is fetched meanwhile.
    PyObject* take_raw() {
        PyObject* object = objects[--count];
        char* next = reinterpret_cast<char*>(objects[count > 2 ? count - 2 : 0]);
        __builtin_prefetch(next, 1), __builtin_prefetch(next + 80, 1);
        Py_SET_REFCNT(object, 1);
        return object;
    }

    // The same, but zeroed and as an instance of a static type of the same size.
    PyObject* take_as(PyTypeObject* type) {
        PyObject* object = take();
        if (object != nullptr) {
            memset(object + 1, 0, type->tp_basicsize - sizeof(PyObject));
            Py_SET_TYPE(object, type);
        }
        return object;
    }
};

typedef PoolOf<1024> Pool;
typedef PoolOf<16384> LargePool;

static inline bool has_weak_references(PyObject* object) {
    return *(PyObject**)((char*)object + Py_TYPE(object)->tp_weaklistoffset) != nullptr;
}

static inline destructor replace_destructor(PyTypeObject* type, destructor replacement) {
    destructor before = type->tp_dealloc;
    type->tp_dealloc = replacement;
    return before;
}

static inline void replace_allocator(PyTypeObject* type, allocfunc replacement) {
    type->tp_alloc = replacement;
}
