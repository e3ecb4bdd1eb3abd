#pragma once

#include <cstdint>

// Sharing one product out among many threads. Each way to cut it repeats some work, such as loading the
// operand that is not cut.
namespace resnet::cpu {

/// One of the product's three dimensions.
struct Extent {
  int64_t size = 1;
  int64_t unit = 1;         ///< it is cut at multiples of this
  int64_t least_parts = 1;  ///< as the caches need
  int64_t usual_parts = 1;  ///< as suits a few threads
};

/// What a task takes, in multiply-adds of floats. Its extents are r, d and f: results, depth and filters.
struct TaskCosts {
  double multiply = 1;  ///< for each of r d f
  double input = 0;     ///< for each of r d
  double output = 0;    ///< for each of r f
  double weight = 0;    ///< for each of d f
};

struct Parts {
  int64_t results = 1, depth = 1, filters = 1;

  bool operator==(const Parts&) const = default;
};

/// The usual parts, unless with others the busiest thread would end clearly sooner.
Parts share_out(int threads, const Extent& results, const Extent& depth, const Extent& filters,
                const TaskCosts& costs);

}  // namespace resnet::cpu
