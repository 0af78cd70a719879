// The two loops around a pointwise formula.
#pragma once

#include "threads.h"

namespace cygrad::cuda {

template <class T>
CYGRAD_INLINE T passed_value(const Operand& operand) {
    if constexpr (is_complex<T>) {
        double real_part = math::bit_cast<double>(operand.value[0]);
        return T(real_part, math::bit_cast<double>(operand.value[1]));
    } else if constexpr (dtype_of<T> == FLOAT32) {
        return math::bit_cast<float>(uint32_t(operand.value[0]));
    } else {
        return math::bit_cast<T>(operand.value[0]);
    }
}

template <class T>
CYGRAD_INLINE T read_operand(const Operand& operand, int64_t offset) {
    return operand.data ? load_any<T>(operand.data + offset, operand.dtype)
                        : passed_value<T>(operand);
}

// Takes any dtypes and strides, so that small tensors need one compilation for a formula and lane.
template <class Formula, class T, int... SLOT>
CYGRAD_INLINE void map_general(const MapArguments<sizeof...(SLOT) + 1>& arguments) {
    constexpr int COUNT = sizeof...(SLOT) + 1;
    const Operand* operands = arguments.operands;
    int64_t offsets[COUNT] = {};
    int64_t index = position<1>(0);
    bool writes = index < arguments.extent.count;
    T result = T(0);
#pragma unroll 1
    for (; index < arguments.extent.count; index += blockDim.x) {
        find_offsets<COUNT>(offsets, index, arguments.extent, operands);
        T value = Formula::template at<T>(read_operand<T>(operands[SLOT], offsets[SLOT])...);
        result = arguments.summed ? result + value : value;
        if (!arguments.summed) break;
    }
    if (arguments.summed) {
        result = combine_team<Sum<T>>(result, Team{int(blockDim.x), 1});
        writes = threadIdx.x == 0;
    }
    if (writes) store_any(operands[0].data + offsets[0], operands[0].dtype, result);
}

// Its alignment makes one instruction of a load or a store.
template <class S, int WIDTH>
struct alignas(WIDTH > 1 ? WIDTH * sizeof(S) : alignof(S)) Pack {
    S at[WIDTH];
};

// An operand whose dtype and access are known. Its innermost stride leads from pack to pack.
template <int INDEX, class S, Access ACCESS>
struct Known {
    static constexpr int SLOT = INDEX;

    template <class T, int WIDTH>
    CYGRAD_INLINE static void read(T (&values)[WIDTH], const Operand& operand, int64_t offset) {
        Pack<S, WIDTH> pack;
        if constexpr (ACCESS == ADJACENT) pack = element<Pack<S, WIDTH>>(operand.data, offset);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            if constexpr (ACCESS == BY_VALUE) {
                values[i] = passed_value<T>(operand);
            } else if constexpr (ACCESS == ADJACENT) {
                values[i] = convert<T>(pack.at[i]);
            } else {
                int64_t step = ACCESS == STRIDED ? operand.strides[0] / WIDTH : 0;
                values[i] = convert<T>(element<S>(operand.data, offset + i * step));
            }
        }
    }
};

// For large tensors. A thread loads all its `TURNS` packs before it computes any.
template <class Formula, class T, int RANK, int WIDTH, int TURNS, class Out, class... In>
CYGRAD_INLINE void map_packed(const MapArguments<sizeof...(In) + 1>& arguments) {
    constexpr int COUNT = sizeof...(In) + 1;
    const Operand* operands = arguments.operands;
    int64_t count = arguments.extent.count;
    int64_t offsets[TURNS][COUNT];
    T values[TURNS][COUNT][WIDTH];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t index = math::minimum(position<TURNS>(turn), count - 1);
        find_offsets<COUNT, RANK>(offsets[turn], index, arguments.extent, operands);
        (In::read(values[turn][In::SLOT], operands[In::SLOT], offsets[turn][In::SLOT]), ...);
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        Pack<Out, WIDTH> pack;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            pack.at[i] = convert<Out>(Formula::template at<T>(values[turn][In::SLOT][i]...));
        }
        if (position<TURNS>(turn) < count) {
            element<Pack<Out, WIDTH>>(operands[0].data, offsets[turn][0]) = pack;
        }
    }
}

}  // namespace cygrad::cuda
