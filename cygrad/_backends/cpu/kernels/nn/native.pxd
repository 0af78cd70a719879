# layers.h explains these.

from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef extern from "kernels/nn/layers.h" namespace "cygrad::cpu::layers" nogil:
    ctypedef struct Windows:
        int64_t[3] size, count, kernel, stride, padding, dilation

    ctypedef struct Convolution:
        Windows windows
        int64_t samples, groups, inputs, outputs

    void convolve(int, const Convolution&, void*, const void*, const void*, const void*) except +
    void convolve_to_input(int, const Convolution&, void*, const void*, const void*) except +
    void convolve_to_weight(int, const Convolution&, void*, const void*, const void*) except +
    bint window_maxima(int, const Windows&, int64_t, void*, int64_t*, const void*) except +
    bint spread_maxima(int, int64_t, int64_t, int64_t, void*, const void*, const int64_t*) except +

    cppclass Taps:
        int64_t inputs, outputs
        vector[int64_t] starts, sources
        vector[double] weights

    void resample(int, const vector[Taps]&, int64_t, void*, const void*) except +

    ctypedef struct Normalisation:
        int64_t samples, groups, channels, positions
        double eps
        bint pooled, centred
        const void* input
        const void* weight
        void* mean
        void* var

    void normalise(int, const Normalisation&, void*, const void*) except +
    void normalise_backward(int, const Normalisation&, const void*, void*, void*, void*) except +

    enum LossReduction:
        EACH
        TOTAL
        MEAN

    ctypedef struct Classification:
        int64_t samples, classes, ignored
        LossReduction reduction
        bint logits
        const void* scores
        const void* weight
        const int64_t* targets

    void picked_loss(int, const Classification&, void*) except +
    void picked_loss_backward(int, const Classification&, const void*, void*) except +

    ctypedef struct Heads:
        char* data
        int ndim
        const int64_t* shape
        const int64_t* strides
        int64_t pitch, step

    ctypedef struct Attention:
        int64_t heads, queries, keys, width, value_width
        double scale
        bint causal
        Heads query, key, value, mask

    void attend(int, const Attention&, const Heads&) except +
    void attend_backward(
        int, const Attention&, const Heads&, const Heads&, const Heads&, const Heads&
    ) except +

    enum Cell:
        TANH
        RELU
        GRU
        LSTM

    int states_of(Cell)
    int gates_of(Cell)
    int kept_gates_of(Cell)

    cppclass Recurrence:
        Cell cell
        bint reverse
        int64_t hidden
        vector[int64_t] sizes
        const void* weight
        const void* first[2]
        void* states
        void* gates

    ctypedef struct RecurrenceGradients:
        const void* states
        void* driven
        void* recalled
        void* first[2]

    void recur(int, const Recurrence&, const void*, const void*) except +
    void recur_backward(int, const Recurrence&, const RecurrenceGradients&) except +
