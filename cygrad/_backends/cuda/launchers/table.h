// The primitives that the GPU has beside the basic ones.
//
// A launcher reads its operands and parameters from a `Call`, in the order of its members. Python
// can hand it any tensors, so `fits` checks all that `run` relies on, and a launch that does not
// fit is left to the decomposition. None of them gets an empty array or one on the host.
#pragma once

#include "attention.h"
#include "convolution.h"
#include "elimination.h"
#include "losses.h"
#include "normalisation.h"
#include "pooling.h"
#include "recurrence.h"
#include "selection.h"
#include "vectors.h"

namespace cygrad::cuda {

struct Layer {
    std::string_view name, signature;
    bool (*takes)(const Launch&);
    void (*run)(Gpu&, const Launch*, int64_t count);
};

inline bool has_elements_on_device(const Launch& launch) {
    return std::all_of(launch.operands, launch.operands + launch.count, [](const Array* each) {
        return !each || (each->numel && !each->on_host);
    });
}

template <bool (*FITS)(const Launch&)>
bool takes_if(const Launch& launch) {
    return has_elements_on_device(launch) && FITS(launch);
}

template <class Launcher>
bool launcher_fits(const Launch& launch) {
    return Launcher(launch).fits();
}

template <class Launcher>
void run_each(Gpu& gpu, const Launch* launches, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (Launcher launcher(launches[i]); launcher.fits()) launcher.run(gpu);
    }
}

template <class Launcher>
Layer layer(const char* name, const char* signature) {
    return {name, signature, takes_if<launcher_fits<Launcher>>, run_each<Launcher>};
}

// For primitives that only compiled code can launch.
inline bool is_trusted(const Launch&) { return true; }

inline const Layer LAYERS[] = {
    layer<Attention<false, false>>("attend", "wrrrr:if"),
    layer<Attention<true, false>>("attend_backward", "wwwrrrrr:ifiii"),
    layer<Attention<false, true>>("attend_dropping", "wrrrrr:iff"),
    layer<Attention<true, true>>("attend_dropping_backward", "wwwrrrrrr:iffiii"),
    layer<Convolve>("convolve", "wrrr:llli"),
    layer<ConvolveToInput>("convolve_to_input", "wrrr:lllli"),
    layer<ConvolveToWeight>("convolve_to_weight", "wrr:lllli"),
    layer<Count<true>>("count_integers", "w:ii"),
    layer<Count<false>>("count_reals", "w:ffF"),
    layer<FactorLu>("lapack_lu", "wwwr:i"),
    layer<SolveTriangular>("lapack_solve_triangular", "wrr:ii"),
    layer<RowOrder>("row_order", "wr:ii"),
    layer<PickedLoss<true>>("cross_entropy", "wrrr:si"),
    layer<PickedLoss<false>>("nll_loss", "wrrr:si"),
    layer<PickedLossBackward<true>>("cross_entropy_backward", "wrrrr:si"),
    layer<PickedLossBackward<false>>("nll_loss_backward", "wrrr:lsi"),
    layer<Normalise>("normalise", "wwwrrr:lfii"),
    layer<NormaliseBackward>("normalise_backward", "wwwrrrrr:lfiiiii"),
    layer<TrackMoments>("track_moments", "uurr:ff"),
    layer<MaxPool<Pool::INDEXED>>("max_pool", "wwr:lllll"),
    layer<MaxPool<Pool::VALUES_ONLY>>("max_pool_values", "wr:lllll"),
    layer<MaxPool<Pool::ADAPTIVE>>("adaptive_max_pool", "wwr:l"),
    layer<MaxPoolBackward>("max_pool_backward", "wrr:lli"),
    layer<Recur>("recur", "wwrrrrr:sli"),
    layer<RecurBackward>("recur_backward", "wwwwrrrrrr:slii"),
    layer<TopPositions>("top_positions", "wr:iii"),
    {"join", "ur*:ii", is_trusted, join},
    {"staged_update", "uruuuur*:lll", is_trusted, staged_update},
    {"scale_unless_one", "ur:", takes_if<takes_scaling>, scale_vectors},
    {"whole_length", "wr:", takes_if<takes_length>, measure_lengths},
};

// Or null. The primitive remembers the answer.
inline const Layer* layer_of(Primitive* primitive) {
    const void*& found = primitive->found[CUDA_KIND];
    if (!found) {
        found = std::find_if(std::begin(LAYERS), std::end(LAYERS), [&](const Layer& each) {
            return each.name == primitive->name && each.signature == primitive->signature;
        });
    }
    return found == std::end(LAYERS) ? nullptr : static_cast<const Layer*>(found);
}

inline bool takes_launch(const Launch* launch) {
    const Layer* found = layer_of(launch->primitive);
    return found && found->takes(*launch);
}

// They have one primitive, and each has been taken.
inline void run_launches(Gpu& gpu, const Launch* launches, int64_t count) {
    layer_of(launches->primitive)->run(gpu, launches, count);
}

}  // namespace cygrad::cuda
