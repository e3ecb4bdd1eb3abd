#include "train/probe/descriptors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/matrix.h"

namespace resnet {
namespace {

constexpr int kSide = kDescribedShape.height;
constexpr int kChannels = kDescribedShape.channels;
constexpr float kWhite = 255;
constexpr int kOrientations = 4;

/// A square of cells, each with `kDepth` values.
template <int kDepth>
class Grid {
 public:
  using Cell = std::array<float, kDepth>;

  explicit Grid(int side) : side_(side), cells_(static_cast<size_t>(side) * side) {}

  int side() const { return side_; }
  const std::vector<Cell>& cells() const { return cells_; }
  Cell& at(int y, int x) { return cells_[y * side_ + x]; }
  const Cell& at(int y, int x) const { return cells_[y * side_ + x]; }

  /// The mean of each block of `block` by `block` cells.
  Grid pooled(int block) const {
    Grid means(side_ / block);
    const float share = 1 / static_cast<float>(block * block);
    for (int y = 0; y < side_; ++y) {
      for (int x = 0; x < side_; ++x) {
        Cell& mean = means.at(y / block, x / block);
        for (int i = 0; i < kDepth; ++i) mean[i] += share * at(y, x)[i];
      }
    }
    return means;
  }

 private:
  int side_;
  std::vector<Cell> cells_;
};
using Colours = Grid<kChannels>;  // from 0 to 1
using Edges = Grid<kOrientations>;

Colours colours_of(const Image& thumbnail) {
  Colours colours(kSide);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      for (int c = 0; c < kChannels; ++c)
        colours.at(y, x)[c] = static_cast<float>(thumbnail.row(y)[x * kChannels + c]) / kWhite;
    }
  }
  return colours;
}

/// The energy of upright, level, rising and falling edges, from the structure tensor.
Edges edges_of(const Colours& colours) {
  Edges edges(kSide);
  for (int y = 0; y < kSide; ++y) {
    const int above = std::max(y - 1, 0), below = std::min(y + 1, kSide - 1);
    for (int x = 0; x < kSide; ++x) {
      const int left = std::max(x - 1, 0), right = std::min(x + 1, kSide - 1);
      float upright = 0, rising = 0;  // negative for level, and for falling
      for (int c = 0; c < kChannels; ++c) {
        const float across = colours.at(y, right)[c] - colours.at(y, left)[c];
        const float down = colours.at(below, x)[c] - colours.at(above, x)[c];
        upright += across * across - down * down;
        rising += 2 * across * down;
      }
      edges.at(y, x) = {std::max(upright, 0.0F), std::max(-upright, 0.0F), std::max(rising, 0.0F),
                        std::max(-rising, 0.0F)};
    }
  }
  return edges;
}

/// So that a few large values do not drown the rest.
void take_roots(std::vector<float>& values) {
  for (float& value : values) value = std::sqrt(value);
}

std::vector<float> histogram_of(const Colours& colours) {
  constexpr int kLevels = 4;
  std::vector<float> counts(size_t{kLevels} * kLevels * kLevels);
  for (const Colours::Cell& colour : colours.cells()) {
    int bin = 0;
    for (const float value : colour)
      bin = bin * kLevels + std::min(static_cast<int>(value * kLevels), kLevels - 1);
    ++counts[bin];
  }
  take_roots(counts);
  return counts;
}

std::vector<float> layout_of(const Colours& colours, const Edges& edges) {
  constexpr int kBlock = kSide / 4;
  const Edges coarse_edges = edges.pooled(kBlock);
  const Colours coarse_colours = colours.pooled(kBlock);
  std::vector<float> values;
  for (const Edges::Cell& cell : coarse_edges.cells()) values.insert(values.end(), cell.begin(), cell.end());
  take_roots(values);
  for (const Colours::Cell& cell : coarse_colours.cells())
    values.insert(values.end(), cell.begin(), cell.end());
  return values;
}

struct Offset {
  int down, right;
};

/// Appends, for each two orientations, their products in all cells that are `offset` apart.
void add_cooccurrences(const Edges& edges, Offset offset, std::vector<float>& values) {
  std::array<Edges::Cell, kOrientations> sums = {};
  for (int y = 0; y + offset.down < edges.side(); ++y) {
    for (int x = std::max(0, -offset.right); x < edges.side() - std::max(0, offset.right); ++x) {
      const Edges::Cell& here = edges.at(y, x);
      const Edges::Cell& there = edges.at(y + offset.down, x + offset.right);
      for (int i = 0; i < kOrientations; ++i) {
        for (int j = 0; j < kOrientations; ++j) sums[i][j] += here[i] * there[j];
      }
    }
  }
  for (const Edges::Cell& row : sums) values.insert(values.end(), row.begin(), row.end());
}

std::vector<float> shapes_of(Edges edges) {
  constexpr int kScales = 3;
  constexpr Offset kOffsets[] = {{0, 1}, {1, -1}, {1, 0}, {1, 1}, {0, 2}, {2, -2}, {2, 0}, {2, 2}};
  std::vector<float> values;
  for (int scale = 0; scale < kScales; ++scale) {
    edges = edges.pooled(2);
    for (const Offset offset : kOffsets) add_cooccurrences(edges, offset, values);
  }
  take_roots(values);
  scale_to_unit_length(values);  // whatever the contrast
  return values;
}

}  // namespace

Descriptors describe_thumbnail(const Image& thumbnail) {
  const Colours colours = colours_of(thumbnail);
  const Edges edges = edges_of(colours);
  return {histogram_of(colours), layout_of(colours, edges), shapes_of(edges)};
}

}  // namespace resnet
