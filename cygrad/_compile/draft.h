// Turns launches into a program, in time linear in their number. It changes no arithmetic: small
// pointwise launches call the loops that they would have called, and the rest their kernels.
#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_map>

#include "program.h"

namespace cygrad::compile {

constexpr int ABSENT = -1, CONSTANT = -2;  // In place of an operand's block.

enum Shortcut { NO_SHORTCUT, BY_LOOP, BY_MOVES };

class Draft {
public:
    // Memory that launches use. It lies in an arena, unless it is given a base.
    int add_block(int64_t nbytes, bool on_host) {
        blocks_.push_back({nbytes, on_host});
        return int(blocks_.size() - 1);
    }

    void give_base(int block, int base) { blocks_[block].base = base; }

    void add(const Launch* launch, const int* blocks, const int64_t* offsets,
             const Routine* routine, void* device, Shortcut shortcut, Loop loop) {
        Pattern& pattern = pattern_of(*launch, device);
        pattern.prepared->routine = *routine, pattern.shortcut = shortcut, pattern.loop = loop;
        calls_.push_back(&pattern);
        for (int i = 0; i < launch->count; i++) {
            const Array* array = launch->operands[i];
            Place place{blocks[i], offsets[i]};
            if (blocks[i] == CONSTANT) {
                place.offset = constant(array->data, array->numel * itemsize(array->dtype));
            } else if (blocks[i] != ABSENT) {
                blocks_[blocks[i]].last_use = int(calls_.size() - 1);
            }
            places_.push_back(place);
        }
    }

    // False if some offset is too large for an address.
    bool write(Program* program) {
        program_ = program;
        program->arena_bytes[0] = STAGES * STAGE_BYTES;
        for (int index = 0; index < int(calls_.size()); index++) {
            Pattern& call = *calls_[index];
            const Launch& launch = call.prepared->launch;
            const Routine& routine = call.prepared->routine;
            Operand operands[MAX_OPERANDS];
            for (int i = 0; i < launch.count; i++, places_.pop_front()) {
                operands[i] = {places_.front(), launch.operands[i] ? *launch.operands[i] : Array()};
                reserve(operands[i].block);
            }
            size_t start = program->code.size();
            bool brief = routine.run && routine.work <= BRIEF && !routine.multiplies;
            if (!(brief && (call.shortcut == BY_LOOP    ? write_loop(call, operands)
                            : call.shortcut == BY_MOVES ? write_copy(operands[0], operands[1])
                                                        : false))) {
                program->code.resize(start);
                write_launch(call, operands, brief);
            }
            for (int i = 0; i < launch.count; i++) release(operands[i].block, index);
        }
        emit(END, 0, {});
        Opcode first = program->code[0].head.opcode;
        program->is_one_loop = first <= LOOP_2 && program->code.size() == 5 + first - LOOP_1;
        program->code.shrink_to_fit();
        program->constants = constants_;
        program->nbytes += 8 * (program->code.size() + constants_.size());
        return fits_;
    }

private:
    // Operands that are not adjacent elements are first gathered into a stage.
    static constexpr int64_t STAGES = MAX_INPUTS + 1, STAGE_BYTES = 2048, MOST_PERMUTED = 64;

    struct Block {
        int64_t nbytes;
        bool on_host;
        int base = -1;
        int64_t offset = -1;  // In its arena.
        int last_use = 0;
    };
    struct Place {
        int block;
        int64_t offset;
    };
    struct Operand : Place {
        Array array;
    };
    // What launches that differ only in their addresses have in common.
    struct Pattern {
        Prepared* prepared;
        std::unique_ptr<Prepared> owned;  // Until the program needs it.
        Shortcut shortcut;
        Loop loop;
    };

    int64_t constant(const void* data, size_t nbytes) {
        auto [place, is_new] = known_constants_.try_emplace(
            std::string(static_cast<const char*>(data), nbytes), 8 * constants_.size());
        if (is_new) {
            constants_.resize(constants_.size() + nbytes / 8 + 1);
            memcpy(constants_.data() + place->second / 8, data, nbytes);
        }
        return place->second;
    }

    static int64_t room_for(const Block& block) {
        int64_t unit = !block.on_host ? 256 : block.nbytes > 32 ? 64 : 32;
        return (block.nbytes + unit - 1) / unit * unit;
    }

    std::vector<int64_t>& free_like(const Block& block) {
        return free_[room_for(block) + block.on_host];
    }

    void reserve(int index) {
        if (index < 0 || blocks_[index].base >= 0 || blocks_[index].offset >= 0) return;
        Block& block = blocks_[index];
        if (auto& offsets = free_like(block); !offsets.empty()) {
            block.offset = offsets.back();
            return offsets.pop_back();
        }
        int64_t &end = program_->arena_bytes[!block.on_host], room = room_for(block);
        block.offset = room > 32 ? (end + 63) & -64 : end;
        end = block.offset + room;
    }

    void release(int index, int call) {
        if (index < 0 || blocks_[index].base >= 0 || blocks_[index].last_use != call) return;
        blocks_[index].last_use = -1;
        free_like(blocks_[index]).push_back(blocks_[index].offset);
    }

    Address address(int base, int64_t offset) {
        fits_ &= offset == int32_t(offset);
        return {uint32_t(base), int32_t(offset)};
    }

    Address address(const Operand& operand) {
        if (operand.block == CONSTANT) return address(CONSTANTS, operand.offset);
        const Block& block = blocks_[operand.block];
        if (block.base >= 0) return address(block.base, operand.offset);
        return address(block.on_host ? HOST_ARENA : DEVICE_ARENA, block.offset + operand.offset);
    }

    template <class T>
    void put(T Code::*member, T value) {
        program_->code.emplace_back().*member = value;
    }

    void emit(Opcode opcode, int64_t n, std::initializer_list<Address> addresses) {
        program_->code.emplace_back().head = {opcode, uint32_t(n)};
        for (Address each : addresses) put(&Code::address, each);
    }

    // In bytes, for the element that broadcasting puts at a row-major index of `extent`.
    static int64_t offset_of(const Array& array, const Array& extent, int64_t index) {
        int64_t offset = 0;
        for (int back = 1; back <= array.ndim; index /= extent.shape[extent.ndim - back++]) {
            if (array.shape[array.ndim - back] == 1) continue;
            offset += index % extent.shape[extent.ndim - back] * array.strides[array.ndim - back];
        }
        return offset * itemsize(array.dtype);
    }

    static bool is_adjacent(const Array& array, const Array& extent) {
        return array.numel == extent.numel && (array.contiguous || array.numel == 1);
    }

    static bool is_uniform(const Array& array) {
        for (int dim = 0; dim < array.ndim; dim++) {
            if (array.shape[dim] != 1 && array.strides[dim] != 0) return false;
        }
        return true;
    }

    // The place of a constant number, as n elements of a real dtype.
    bool spread_constant(const Operand& source, int dtype, int64_t n, Address* found) {
        int64_t size = itemsize(dtype), whole;
        double real;
        if (source.array.numel != 1 || n * size > STAGE_BYTES) return false;
        if (dtype != FLOAT32 && dtype != FLOAT64) return false;
        const uint64_t* given = constants_.data() + source.offset / 8;
        memcpy(&whole, given, 8), memcpy(&real, given, 8);
        if (source.array.dtype == INT64 && -(1 << 24) < whole && whole < 1 << 24) {
            real = double(whole);
        } else if (source.array.dtype != FLOAT64) {
            return false;
        }
        float single = float(real);
        std::string bytes;
        for (int64_t i = 0; i < n; i++) {
            bytes.append(size == 4 ? (const char*)&single : (const char*)&real, size);
        }
        *found = address(CONSTANTS, constant(bytes.data(), bytes.size()));
        return true;
    }

    // `to` is laid out as `out`, and `from` as `source`, which broadcasts.
    bool write_moves(Address to, const Array& out, Address from, const Array& source) {
        int64_t n = out.numel, size = itemsize(out.dtype);
        bool adjacent = is_adjacent(out, out), is_word = size == 4 || size == 8;
        if (adjacent && out.dtype == FLOAT32 && source.dtype == FLOAT64 && is_uniform(source)) {
            return emit(NARROW, n, {to, from}), true;
        }
        if (source.dtype != out.dtype || out.dtype == BOOL) return false;
        if (adjacent && is_adjacent(source, out)) {
            return emit(n * size == 8 ? MOVE_8 : MOVE, n * size, {to, from}), true;
        }
        if (adjacent && is_word && kind_of(out.dtype) == KIND_FLOAT && is_uniform(source)) {
            return emit(size == 4 ? SPREAD_4 : SPREAD_8, n, {to, from}), true;
        }
        if (!is_word || n > MOST_PERMUTED) return false;
        Address pairs[MOST_PERMUTED];
        for (int64_t i = 0; i < n; i++) {
            int64_t there = offset_of(out, out, i), here = offset_of(source, out, i);
            if (there != int32_t(there) || here != int32_t(here)) return false;
            pairs[i] = {uint32_t(there), int32_t(here)};
        }
        Address table = address(CONSTANTS, constant(pairs, n * sizeof(Address)));
        return emit(size == 4 ? PERMUTE_4 : PERMUTE_8, n, {to, from, table}), true;
    }

    // Adjacent elements in the shape of `model`.
    struct Packed {
        Array array;
        int64_t strides[MAX_DIMS];

        explicit Packed(const Array& model) : array(model) {
            array.strides = strides, array.contiguous = true;
            int64_t step = 1;
            for (int dim = model.ndim; dim--; step *= model.shape[dim]) strides[dim] = step;
        }
    };

    bool write_copy(const Operand& out, const Operand& source) {
        if (out.array.numel == 0) return true;
        if (source.block != CONSTANT) {
            return write_moves(address(out), out.array, address(source), source.array);
        }
        Address from;
        return spread_constant(source, out.array.dtype, out.array.numel, &from) &&
               write_moves(address(out), out.array, from, Packed(out.array).array);
    }

    bool write_loop(const Pattern& call, const Operand* operands) {
        const Array& out = operands[0].array;
        int dtype = int(call.prepared->words[1].integer), inputs = call.prepared->launch.count - 1;
        if (out.dtype != dtype || (dtype != FLOAT32 && dtype != FLOAT64 && dtype != INT64)) {
            return false;
        }
        if (out.numel == 0) return true;
        Packed packed(out);
        bool can_stage = out.numel * itemsize(dtype) <= STAGE_BYTES;
        Address places[MAX_INPUTS + 1];
        for (int i = 0; i <= inputs; i++) {
            const Operand& each = operands[i];
            if (each.array.dtype == dtype && is_adjacent(each.array, out)) {
                places[i] = address(each);
                continue;
            }
            places[i] = address(HOST_ARENA, i * STAGE_BYTES);
            if (!can_stage) return false;
            if (i == 0) continue;
            if (each.block == CONSTANT
                    ? !spread_constant(each, dtype, out.numel, &places[i])
                    : !write_moves(places[i], packed.array, address(each), each.array)) {
                return false;
            }
        }
        bool is_usual = 1 <= inputs && inputs <= 3;
        emit(is_usual ? Opcode(LOOP_1 + inputs - 1) : LOOP_ANY, out.numel, {});
        put(&Code::loop, call.loop);
        if (!is_usual) put(&Code::count, int64_t(inputs));
        for (int i = 0; i <= inputs; i++) put(&Code::address, places[i]);
        return is_adjacent(out, out) ||
               write_moves(address(operands[0]), out, places[0], packed.array);
    }

    Pattern& pattern_of(const Launch& launch, void* device) {
        auto note = [this](const auto* data, size_t count) {
            key_.append(reinterpret_cast<const char*>(data), count * sizeof *data);
        };
        const void* addresses[] = {launch.primitive, launch.object, device};
        key_.clear();
        note(addresses, 3), note(&launch.word_count, 1), note(launch.words, launch.word_count);
        for (int i = 0; i < launch.count; i++) {
            const Array array = launch.operands[i] ? *launch.operands[i] : Array();
            uint8_t facts[] = {!launch.operands[i], uint8_t(array.ndim), array.dtype,
                               array.contiguous, array.on_host};
            note(facts, 5), note(array.shape, array.ndim), note(array.strides, array.ndim);
        }
        Pattern& pattern = patterns_[key_];
        if (!pattern.prepared) {
            pattern.owned = prepare(launch, device);
            pattern.prepared = pattern.owned.get();
        }
        return pattern;
    }

    static std::unique_ptr<Prepared> prepare(const Launch& launch, void* device) {
        auto made = std::make_unique<Prepared>();
        made->words.assign(launch.words, launch.words + launch.word_count);
        made->device = device;
        made->launch = {launch.primitive, launch.count, launch.word_count, made->words.data(),
                        launch.object};
        made->arrays.reserve(launch.count);
        for (int i = 0; i < launch.count; i++) {
            const Array* array = launch.operands[i];
            if (!array) continue;
            made->dims.insert(made->dims.end(), array->shape, array->shape + array->ndim);
            made->dims.insert(made->dims.end(), array->strides, array->strides + array->ndim);
            made->launch.operands[i] = &made->arrays.emplace_back(*array);
        }
        int64_t* dims = made->dims.data();
        for (Array& array : made->arrays) {
            array.shape = dims, array.strides = dims + array.ndim, dims += 2 * array.ndim;
        }
        return made;
    }

    void write_launch(Pattern& call, const Operand* operands, bool brief) {
        Prepared& prepared = *call.prepared;
        if (call.owned) {
            program_->launches.push_back(std::move(call.owned));
            program_->nbytes += sizeof prepared + prepared.arrays.size() * sizeof(Array) +
                                8 * (prepared.dims.size() + prepared.words.size());
        }
        program_->reenters |= !brief;
        emit(brief ? NATIVE : DOOR, prepared.arrays.size(), {});
        put(&Code::prepared, &prepared);
        for (int i = 0; i < prepared.launch.count; i++) {
            if (operands[i].block != ABSENT) put(&Code::address, address(operands[i]));
        }
    }

    std::deque<Block> blocks_;
    std::deque<Pattern*> calls_;
    std::deque<Place> places_;
    std::string key_;
    std::vector<uint64_t> constants_;
    std::unordered_map<std::string, int64_t> known_constants_;
    std::unordered_map<std::string, Pattern> patterns_;
    std::unordered_map<int64_t, std::vector<int64_t>> free_;  // Offsets, by size and device.
    Program* program_ = nullptr;
    bool fits_ = true;
};

}  // namespace cygrad::compile
