// Sorts the launches of a queue into passes over memory, and joins those of a pass into a chain.
#pragma once

#include <map>

#include "queue.h"

namespace cygrad::compile {

typedef char* (*Allocate)(size_t nbytes);  // Null if it has raised.

class Fusion {
public:
    Routine chain_routine;
    Primitive* chain_primitive;
    // For a device that compiles a kernel for a chain, and so may decline one. Otherwise null.
    bool (*accepts)(const Launch*) = nullptr;
    Failure failure;
    const Primitive* culprit = nullptr;

    // After this the queue has all the memory that it needs. False if there was none to be had.
    bool plan(Queue* queue, Allocate allocate) {
        queue_ = queue;
        accesses_.resize(queue->blocks.size());
        for (Block& block : queue->blocks) block.first_pass = block.last_pass = -1;
        for (const Waiting& launch : queue->launches) schedule(launch);
        for (size_t pass = 0; pass < passes_.size(); pass++) join(int(pass));
        return give_memory(allocate);
    }

    // It needs no GIL. All passes run, and `culprit` is the first that has failed.
    void run() {
        for (Pass& pass : passes_) {
            if (!pass.is_needed) continue;
            if (pass.stages.empty()) {
                for (const Waiting* launch : pass.launches) run_alone(*launch);
                continue;
            }
            for (size_t i = 0; i < pass.stages.size(); i++) {
                if (pass.places[i]) pass.stages[i].array.data = address_of(*pass.places[i]);
            }
            as_chain(pass, [this](const Launch& launch) { run_one(chain_routine, launch); });
        }
    }

    size_t pass_count() const {
        return std::count_if(passes_.begin(), passes_.end(), [](auto& x) { return x.is_needed; });
    }

private:
    struct Pass {
        int64_t extra_bytes = 0;  // That its launches need at once, and would not need in turn.
        std::vector<const Waiting*> launches;
        std::vector<Stage> stages;
        std::vector<const Operand*> places;  // For each stage that has an array.
        bool is_needed = true;
        const Array* total = nullptr;  // The result of its latest sum.
    };
    struct Access {
        const Operand* operand;
        int pass;
        bool is_elementwise;  // Each tile touches its own elements alone.
        bool is_early;  // It has overtaken other passes, and is not in `extra_bytes` yet.
    };

    static constexpr size_t MOST_IN_A_KERNEL = 128;

    template <class Use>
    void as_chain(const Pass& pass, Use use) {
        Chain chain{pass.launches[0]->extent(), pass.stages.data(), int(pass.stages.size())};
        Word word;
        word.address = &chain;
        use(Launch{chain_primitive, 0, 1, &word});
    }

    // A kernel has limited arguments, and its threads sum along one set of dims.
    static bool has_room(const Pass& pass, const Waiting& launch) {
        const Array& out = launch.operands[0].array;
        return pass.launches.size() < MOST_IN_A_KERNEL &&
               (!launch.is_sum() || !pass.total || (out.numel == 1 && pass.total->numel == 1) ||
                same_shape(out, *pass.total));
    }

    static bool same_shape(const Array& a, const Array& b) {
        return a.ndim == b.ndim && std::equal(a.shape, a.shape + a.ndim, b.shape);
    }

    static bool same_elements(const Operand& a, const Operand& b) {
        if (a.block != b.block || a.offset != b.offset || a.array.dtype != b.array.dtype) return false;
        if (!same_shape(a.array, b.array)) return false;
        for (int dim = 0; dim < a.array.ndim; dim++) {
            if (a.array.shape[dim] > 1 && a.array.strides[dim] != b.array.strides[dim]) return false;
        }
        return true;
    }

    static bool is_elementwise(const Waiting& launch, const Operand& operand) {
        return launch.form != WHOLE && !(launch.is_sum() && operand.writes) &&
               same_shape(operand.array, launch.extent());
    }

    // A launch joins the last chain, or the one that makes its input, unless it has to wait for the
    // end of that. In any earlier one, its result would only go cold.
    void schedule(const Waiting& launch) {
        int earliest = 0, source = -1;
        for (const Operand& operand : launch.operands) {
            if (operand.block < 0) continue;
            for (const Access& access : accesses_[operand.block]) {
                const Operand& other = *access.operand;
                if (!(operand.writes || other.writes)) continue;
                if (operand.stop <= other.start || other.stop <= operand.start) continue;
                bool may_share = access.is_elementwise && is_elementwise(launch, operand) &&
                                 same_elements(operand, other);
                earliest = std::max(earliest, access.pass + !may_share);
                if (may_share && other.writes) source = std::max(source, access.pass);
            }
        }
        auto fits = [&](int index) {
            return index >= earliest && index < int(passes_.size()) && launch.form != WHOLE &&
                   passes_[index].launches[0]->form != WHOLE &&
                   same_shape(passes_[index].launches[0]->extent(), launch.extent()) &&
                   (!accepts || has_room(passes_[index], launch));
        };
        int pass = fits(last_chain_) ? last_chain_ : source == earliest && fits(source) ? source : -1;
        if (pass < 0 || is_full(passes_[pass])) {
            pass = int(passes_.size()), passes_.emplace_back();
            if (launch.form != WHOLE) last_chain_ = pass;
        }
        passes_[pass].launches.push_back(&launch);
        if (launch.is_sum()) passes_[pass].total = &launch.operands[0].array;
        for (const Operand& operand : launch.operands) {
            if (operand.block < 0) continue;
            bool is_early = operand.writes && pass + 1 < int(passes_.size());
            accesses_[operand.block].push_back(
                {&operand, pass, is_elementwise(launch, operand), is_early});
        }
        count_extra_bytes(launch, pass);
    }

    static bool is_full(const Pass& pass) {
        return pass.extra_bytes > (16 << 20) + 4 * pass.launches[0]->extent().numel;
    }

    // A sum has partial totals, about as many as `TileLoop` gives it. A dead result that is made
    // early needs memory until its reader's turn.
    void count_extra_bytes(const Waiting& launch, int pass) {
        if (launch.is_sum()) {
            int64_t count = launch.operands[0].array.numel;
            passes_[pass].extra_bytes +=
                sizeof(double) * std::clamp(launch.extent().numel / 32, 2 * count, 256 * count);
        }
        for (const Operand& operand : launch.operands) {
            if (operand.block < 0 || queue_->blocks[operand.block].data) continue;
            Access& first = accesses_[operand.block].front();
            if (!first.is_early || first.pass == pass) continue;
            passes_[first.pass].extra_bytes += queue_->blocks[operand.block].nbytes;
            first.is_early = false;
        }
    }

    // Whether anything after the pass, or outside the queue, can see what the operand has written.
    bool is_seen(const Operand& written, int pass) const {
        bool is_passed = false, is_seen = queue_->blocks[written.block].storage != nullptr;
        for (const Access& access : accesses_[written.block]) {
            is_seen |= access.pass > pass;
            if (is_passed && access.pass == pass && access.operand->writes &&
                same_elements(written, *access.operand)) {
                return false;
            }
            is_passed |= access.operand == &written;
        }
        return is_seen;
    }

    void join(int index) {
        Pass& pass = passes_[index];
        if (pass.launches.size() == 1) {
            const Waiting& launch = *pass.launches[0];
            pass.is_needed = launch.form == WHOLE || is_seen(launch.operands[0], index);
            return leave_unjoined(index);
        }
        std::unordered_map<int, std::vector<std::pair<const Operand*, int>>> held;  // By block.
        auto add = [&](Stage stage, const Operand* place = nullptr) {
            if (place) stage.array = place->array;
            pass.stages.push_back(stage), pass.places.push_back(place);
            return int(pass.stages.size() - 1);
        };
        auto stage_for = [&](const Operand& operand) -> int& {
            auto& known = held[operand.block];
            for (auto& [other, stage] : known) {
                if (same_elements(operand, *other)) return stage;
            }
            return known.emplace_back(&operand, -1).second;
        };
        auto value_of = [&](const Operand& operand) {
            int& stage = stage_for(operand);
            return stage >= 0 ? stage : stage = add({Stage::LOAD}, &operand);
        };
        for (const Waiting* launch : pass.launches) {
            const Operand& out = launch->operands[0];
            int value, dtype = out.array.dtype, first = 1 + (launch->form == MAPS_AND_SUMS);
            if (launch->form == COPIES || launch->form == SUMS) {
                value = value_of(launch->operands[1]);
            } else {
                dtype = int(launch->words[1].integer);
                Stage stage{Stage::APPLY, uint8_t(dtype)};
                stage.kernel = static_cast<const Kernel*>(launch->words[0].address);
                for (int k = 0; k < stage.kernel->input_count; k++) {
                    stage.inputs[k] = value_of(launch->operands[first + k]);
                }
                value = add(stage);
            }
            if (launch->is_sum()) {
                Stage total{Stage::TOTAL, uint8_t(dtype), {value}};
                total.divisor = launch->form == SUMS ? launch->words[1].real : 1;
                if (is_seen(out, index)) add(total, &out);
                continue;
            }
            value = stage_for(out) = add({Stage::CONVERT, out.array.dtype, {value}});
            if (is_seen(out, index)) add({Stage::STORE, out.array.dtype, {value}}, &out);
        }
        drop_unused(pass);
        bool is_taken = true;
        if (accepts && pass.is_needed) {
            for (size_t i = 0; i < pass.stages.size(); i++) {  // A host scalar has been copied.
                const Operand* place = pass.places[i];
                if (!place || !place->array.on_host) continue;
                pass.stages[i].array.data = queue_->blocks[place->block].data + place->offset;
            }
            as_chain(pass, [&](const Launch& launch) { is_taken = accepts(&launch); });
        }
        if (!is_taken) return leave_unjoined(index);
        for (const Operand* place : pass.places) {
            if (place) note_use(place->block, index);
        }
    }

    void leave_unjoined(int index) {
        Pass& pass = passes_[index];
        pass.stages.clear();
        for (const Waiting* launch : pass.launches) {
            for (const Operand& operand : launch->operands) {
                if (pass.is_needed && operand.block >= 0) note_use(operand.block, index);
            }
        }
    }

    static void drop_unused(Pass& pass) {
        std::vector<int> numbers(pass.stages.size(), -1);
        for (size_t i = pass.stages.size(); i--;) {
            const Stage& stage = pass.stages[i];
            if (stage.kind == Stage::STORE || stage.kind == Stage::TOTAL) numbers[i] = 0;
            for (int k = 0; numbers[i] == 0 && k < stage.input_count(); k++) {
                numbers[stage.inputs[k]] = 0;
            }
        }
        int count = 0;
        for (size_t i = 0; i < numbers.size(); i++) {
            if (numbers[i] < 0) continue;
            Stage& stage = pass.stages[numbers[i] = count] = pass.stages[i];
            pass.places[count++] = pass.places[i];
            for (int k = 0; k < stage.input_count(); k++) stage.inputs[k] = numbers[stage.inputs[k]];
        }
        pass.stages.resize(count), pass.places.resize(count);
        pass.is_needed = count > 0;
    }

    void note_use(int index, int pass) {
        Block& block = queue_->blocks[index];
        if (block.first_pass < 0) block.first_pass = pass;
        block.last_pass = pass;
    }

    // Dead results that a later pass reads take turns with some memory.
    bool give_memory(Allocate allocate) {
        std::vector<int> wanting;
        for (size_t i = 0; i < queue_->blocks.size(); i++) {
            const Block& block = queue_->blocks[i];
            if (!block.data && block.first_pass >= 0) wanting.push_back(int(i));
            addresses_.push_back(block.data);
        }
        std::stable_sort(wanting.begin(), wanting.end(), [this](int a, int b) {
            return queue_->blocks[a].first_pass < queue_->blocks[b].first_pass;
        });
        std::map<int, std::multimap<int, size_t>> taken;  // Rooms, by class and by last pass.
        std::vector<int64_t> sizes;  // Of the rooms.
        std::vector<size_t> rooms(queue_->blocks.size());  // Of the blocks.
        for (int index : wanting) {
            const Block& block = queue_->blocks[index];
            auto& alike = taken[__builtin_clzll(block.nbytes | 1)];  // Within a factor of two.
            if (auto warmest = alike.lower_bound(block.first_pass); warmest != alike.begin()) {
                rooms[index] = (--warmest)->second;
                alike.erase(warmest);
            } else {
                rooms[index] = sizes.size(), sizes.push_back(0);
            }
            sizes[rooms[index]] = std::max(sizes[rooms[index]], block.nbytes);
            alike.emplace(block.last_pass, rooms[index]);
        }
        size_t first_room = queue_->blocks.size();
        for (int64_t nbytes : sizes) {
            Block& room = queue_->blocks[queue_->add_block(nullptr, nbytes, nullptr, true)];
            if (!(room.data = allocate(nbytes))) return false;
            room.is_owned = true;
        }
        for (int index : wanting) addresses_[index] = queue_->blocks[first_room + rooms[index]].data;
        return true;
    }

    char* address_of(const Operand& operand) const {
        return operand.block < 0 ? nullptr : addresses_[operand.block] + operand.offset;
    }

    void run_alone(const Waiting& waiting) {
        Launch launch{waiting.primitive, int(waiting.operands.size()), int(waiting.words.size()),
                      waiting.words.data()};
        Array arrays[MAX_OPERANDS];
        for (int i = 0; i < launch.count; i++) {
            arrays[i] = waiting.operands[i].array;
            arrays[i].data = address_of(waiting.operands[i]);
            launch.operands[i] = waiting.operands[i].is_present ? &arrays[i] : nullptr;
        }
        run_one(waiting.routine, launch);
    }

    void run_one(const Routine& routine, const Launch& launch) {
        Failure met;
        if (!routine.run(&launch, &met) && !culprit) culprit = launch.primitive, failure = met;
    }

    Queue* queue_;
    int last_chain_ = -1;
    std::vector<Pass> passes_;
    std::vector<std::vector<Access>> accesses_;  // By block.
    std::vector<char*> addresses_;
};

}  // namespace cygrad::compile
