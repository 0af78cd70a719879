// Linear maps that treat each of the last dims by itself, and in which a result is a weighted sum
// of adjacent inputs. They run tile by tile, so that tables and partial results stay small.
#pragma once

#include <functional>

#include "kernels/nn/planes.h"

namespace cygrad::cpu::planes {

// The taps of the results from `begin` to `end` of one dim. They read from `low` up to `high`.
struct Band {
    struct Row {
        int64_t first, count, weights;
    };
    int64_t begin = -1, end = -1, low = 0, high = 0;
    std::vector<Row> rows;
    std::vector<double> weights;  // A zero is no tap, so it lets no NaN through.
    int64_t weight_step = 1;  // Zero if each row has one weight for all its taps.
    bool copies = false;
};

// The map of one dim. Without `fill` it is the identity.
struct Axis {
    int64_t inputs = 1, outputs = 1;
    double reach = 1;  // About how many inputs a result reads.
    std::function<void(Band&)> fill;
};

// A `Map` has a `span(result)` whose ends never descend, a `weight(result, input)`, and `WEIGHTS`.
enum Weights { ONE_INPUT, EQUAL, VARYING };

// The results of the map that read each input of the band.
template <class Map>
void find_readers(const Map& map, int64_t count, Band& band) {
    auto edge = [&](int64_t Span::*side, int64_t i) {
        return i < count ? map.span(i).*side : INT64_MAX;
    };
    auto search = [&](int64_t Span::*side) {
        int64_t low = 0;
        for (int64_t high = count; low < high;) {
            int64_t middle = (low + high) / 2;
            edge(side, middle) > band.begin ? high = middle : low = middle + 1;
        }
        return low;
    };
    int64_t first = search(&Span::end), end = search(&Span::first);
    int64_t leaves = edge(&Span::end, first), enters = edge(&Span::first, end), input = band.begin;
    for (Band::Row& row : band.rows) {
        while (leaves <= input) leaves = edge(&Span::end, ++first);
        while (enters <= input) enters = edge(&Span::first, ++end);
        row = {first, std::max<int64_t>(end - first, 0), 0};
        input++;
    }
}

template <class Map>
void fill_band(const Map& map, int64_t count, bool transposed, Band& band) {
    int64_t size = band.end - band.begin, taps = 0, low = INT64_MAX, high = 0;
    band.rows.resize(size);
    if (transposed) find_readers(map, count, band);
    for (int64_t i = 0; i < size; i++) {
        Band::Row& row = band.rows[i];
        if (!transposed) {
            Span span = map.span(band.begin + i);
            row = {span.first, std::max<int64_t>(span.end - span.first, 0), 0};
        }
        if (row.count == 0) continue;
        low = std::min(low, row.first), high = std::max(high, row.first + row.count);
        taps += row.count;
    }
    band.low = low = std::min(low, high), band.high = high;
    band.copies = Map::WEIGHTS == ONE_INPUT && !transposed;
    band.weight_step = Map::WEIGHTS == VARYING || (Map::WEIGHTS == EQUAL && transposed);
    if (Map::WEIGHTS == ONE_INPUT) {
        band.weights.assign(1, 1.0);
    } else if (Map::WEIGHTS == EQUAL) {
        int64_t start = transposed ? low : band.begin;
        band.weights.resize(transposed ? high - low : size);
        for (size_t i = 0; i < band.weights.size(); i++) band.weights[i] = map.weight(start + i, 0);
    } else {
        band.weights.resize(taps);
    }
    for (int64_t i = 0, next = 0; i < size; i++) {
        Band::Row& row = band.rows[i];
        if (row.count == 0) row.first = low;
        if (Map::WEIGHTS == EQUAL) row.weights = transposed ? row.first - low : i;
        if (Map::WEIGHTS == VARYING) {
            row.weights = next;
            for (int64_t own = band.begin + i, j = row.first; j < row.first + row.count; j++) {
                band.weights[next++] = transposed ? map.weight(j, own) : map.weight(own, j);
            }
        }
        row.first -= low;
    }
}

// Of a map from `length` inputs to `count` results, or of its transpose.
template <class Map>
Axis axis_of(Map map, int64_t length, int64_t count, bool transposed) {
    Span middle = map.span(count / 2);
    double reach = double(std::max<int64_t>(middle.end - middle.first, 1));
    auto fill = [=, map = std::move(map)](Band& band) { fill_band(map, count, transposed, band); };
    if (transposed) return {count, length, 1 + reach * count / length, std::move(fill)};
    return {length, count, reach, std::move(fill)};
}

// `axes` are those of the last `rank` dims. uint8 is rounded and clamped.
void map_planes(const Operand& out, const Operand& source, Axis* axes, int64_t rank);

}  // namespace cygrad::cpu::planes
