// Connectionist temporal classification, one sample at a time. It computes in float64, because the
// shares of paths are differences of sums over all the frames.
#include <cmath>
#include <vector>

#include "kernels/work.h"
#include "runtime/cast.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

constexpr double NEVER = LOWEST<double>;

// The logarithms of the ways into a state: from itself, and from the two before.
struct Ways {
    double terms[3], peak, total = 0;

    Ways(double stay, double next, double skip) : terms{stay, next, skip} {
        peak = std::max({stay, next, skip});
        for (double& term : terms) {
            total += term = term == NEVER ? 0 : term == peak ? 1 : std::exp(term - peak);
        }
    }

    double logarithm() const { return total == 1 ? peak : peak + std::log(total); }
    double share_of(int way) const { return terms[way] == 0 ? 0 : terms[way] / total; }
};

// A label, or one of the blanks between and around them.
struct State {
    int64_t label;
    int64_t first, last;  // The frames at which an alignment of all the labels can be here.
    bool skips;  // It can follow the state before the one before.
};

struct Sample {
    int64_t frames, state_count;
    State* states;

    // A row of totals has two places before its first state.
    int64_t pitch() const { return state_count + 2; }
    bool uses(int64_t s, int64_t t) const { return states[s].first <= t && t <= states[s].last; }
    Ways ways(const double* before, int64_t s) const {
        return {before[s + 2], before[s + 1], states[s].skips ? before[s] : NEVER};
    }
    Ways endings(const double* totals) const {
        return {totals[state_count + 1], totals[state_count], NEVER};
    }

    void place_states() {
        for (int64_t s = 0; s < state_count; s++) {
            states[s].skips = s >= 2 && states[s].label != states[s - 2].label;
            states[s].first = s < 2 ? 0 : states[s - 1 - states[s].skips].first + 1;
        }
        for (int64_t s = state_count - 1; s >= 0; s--) {
            states[s].last = s + 2 >= state_count ? frames - 1
                                                  : states[s + 1 + states[s + 2].skips].last - 1;
        }
    }

    // Fills row `t % rows` with the totals after `t` frames. Every path has one score of each
    // frame, so what a frame's scores share is set aside; the sum of that is returned.
    template <class T>
    double advance(const T* scores, int64_t frame_pitch, double* totals, int64_t rows) const {
        std::fill_n(totals, pitch(), NEVER);
        totals[2] = 0;
        double aside = 0;
        for (int64_t t = 0; t < frames; t++, scores += frame_pitch) {
            double *before = totals + t % rows * pitch(), *now = totals + (t + 1) % rows * pitch();
            double peak = NEVER;
            for (int64_t s = 0; s < state_count; s++) {
                if (uses(s, t)) peak = std::max<double>(peak, scores[states[s].label]);
            }
            aside += peak = std::isfinite(peak) ? peak : 0;
            now[0] = now[1] = NEVER;
            for (int64_t s = 0; s < state_count; s++) {
                now[s + 2] = NEVER;
                if (!uses(s, t)) continue;
                now[s + 2] = ways(before, s).logarithm() + (scores[states[s].label] - peak);
            }
        }
        return aside;
    }
};

struct Batch {
    int64_t steps, count, classes, largest = 0;  // The last is the most totals of one sample.
    double work = 0;
    std::vector<Sample> samples;
    std::vector<State> states;

    // `targets` has a row for each sample, or all their labels in one.
    Batch(Operand scores, Operand targets, Operand frames, Operand labels, int64_t blank)
        : steps(scores.size(0)), count(scores.size(1)), classes(scores.size(2)) {
        int64_t width = targets.size(-1), state_count = 0, start = 0;
        require(scores->ndim == 3 && 0 <= blank && blank < classes);
        if (targets->ndim == 1) targets.require_count(INT64, width);
        else targets.require_shape(INT64, {count, width});
        frames.require_count(INT64, count);
        labels.require_count(INT64, count);
        for (int64_t n = 0; n < count; n++) {
            int64_t length = frames.data<int64_t>()[n], label_count = labels.data<int64_t>()[n];
            start = targets->ndim == 1 ? start : n * width;
            require(0 <= length && length <= steps && 0 <= label_count && label_count <= width &&
                    start + label_count <= targets->numel);
            states.push_back({blank});
            for (int64_t end = start + label_count; start < end; start++) {
                int64_t label = targets.data<int64_t>()[start];
                if (label < 0 || label >= classes) {
                    fail(RUNTIME_FAILURE, "the targets must be classes in [0, %lld)",
                         (long long)classes);
                }
                states.insert(states.end(), {State{label}, State{blank}});
            }
            // Too many labels have no alignment, which is seen at once with no frames.
            samples.push_back({label_count > length ? 0 : length, 2 * label_count + 1, nullptr});
        }
        for (Sample& sample : samples) {
            sample.states = states.data() + state_count;
            sample.place_states();
            state_count += sample.state_count;
            largest = std::max(largest, (sample.frames + 1) * sample.pitch());
            work += 64.0 * sample.frames * sample.state_count;
        }
    }

    int64_t widest() const {
        int64_t pitch = 0;
        for (const Sample& sample : samples) pitch = std::max(pitch, sample.pitch());
        return pitch;
    }
};

void ctc_loss(DenseOut out, DenseIn scores, DenseIn targets, DenseIn frames, DenseIn labels,
              int64_t blank, int64_t) {
    const Batch batch(scores, targets, frames, labels, blank);
    out.require_count(FLOAT64, batch.count);
    with_real(scores->dtype, [&](auto zero) {
        int64_t workers = workers_for(batch.work);
        share<double>(batch.count, workers, 2 * batch.widest(), [&](int64_t n, double* totals) {
            const Sample& sample = batch.samples[n];
            auto* first = scores.data<decltype(zero)>() + n * batch.classes;
            double aside = sample.advance(first, batch.count * batch.classes, totals, 2);
            Ways endings = sample.endings(totals + sample.frames % 2 * sample.pitch());
            out.data<double>()[n] = -(endings.logarithm() + aside);
        });
    });
}
CYGRAD_KERNEL(ctc_loss).dtypes(REALS).takes_empty().cost(64);

// The recursion is differentiated step by step. Shares taken from a second, reversed recursion
// would be lost beside a huge score that every path has.
template <class T>
void retreat(const Sample& sample, double grad, const double* totals, T* out, int64_t frame_pitch,
             double* shares, double* by_class) {
    double* earlier = shares + sample.pitch();
    Ways endings = sample.endings(totals + sample.frames * sample.pitch());
    std::fill_n(shares, sample.pitch(), 0.0);
    for (int way : {0, 1}) shares[sample.state_count + 1 - way] = endings.share_of(way);
    for (int64_t t = sample.frames - 1; t >= 0; t--, std::swap(shares, earlier)) {
        std::fill_n(earlier, sample.pitch(), 0.0);
        for (int64_t s = 0; s < sample.state_count; s++) by_class[sample.states[s].label] = 0;
        for (int64_t s = 0; s < sample.state_count; s++) {
            double share = shares[s + 2];
            if (share == 0 || !sample.uses(s, t)) continue;
            by_class[sample.states[s].label] += share;
            Ways ways = sample.ways(totals + t * sample.pitch(), s);
            for (int way : {0, 1, 2}) earlier[s + 2 - way] += share * ways.share_of(way);
        }
        for (int64_t s = 0; s < sample.state_count; s++) {
            int64_t label = sample.states[s].label;
            if (by_class[label] != 0) out[t * frame_pitch + label] = T(-grad * by_class[label]);
        }
    }
}

void ctc_loss_backward(DenseOut out, DenseIn scores, DenseIn grad, DenseIn targets, DenseIn frames,
                       DenseIn labels, int64_t blank, int64_t) {
    const Batch batch(scores, targets, frames, labels, blank);
    out.require_like(scores);
    grad.require_count(grad->dtype, batch.count);
    std::vector<double> grads(batch.count);
    cast(grads.data(), FLOAT64, grad->data, grad->dtype, batch.count);
    const int64_t frame_pitch = batch.count * batch.classes;
    const int64_t room = batch.classes + batch.largest + 2 * batch.widest();
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        int64_t workers = workers_for(2 * batch.work + out->numel);
        share<double>(batch.count, workers, room, [&](int64_t n, double* by_class) {
            const Sample& sample = batch.samples[n];
            double* totals = by_class + batch.classes;
            T* to = out.data<T>() + n * batch.classes;
            for (int64_t t = 0; t < batch.steps; t++) {
                std::fill_n(to + t * frame_pitch, batch.classes, T(0));
            }
            sample.advance(scores.data<T>() + n * batch.classes, frame_pitch, totals, batch.steps + 1);
            retreat(sample, grads[n], totals, to, frame_pitch, totals + batch.largest,
                    by_class);
        });
    });
}
CYGRAD_KERNEL(ctc_loss_backward).dtypes(REALS).takes_empty().cost(128);

}  // namespace
}  // namespace cygrad::cpu
