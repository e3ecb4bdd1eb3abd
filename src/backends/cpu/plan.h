#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "backends/cpu/buffer.h"
#include "cluster/group.h"
#include "core/machine.h"

namespace resnet::cpu {

/// A kernel's work. Its tasks are fixed at compile time and write disjoint results, so the outcome does
/// not depend on which thread takes which.
struct Step {
  std::string kernel;
  std::vector<Buffer*> reads;  ///< null entries are dropped
  std::vector<Buffer*> writes;
  int64_t tasks = 1;
  int64_t scratch = 0;  ///< floats that each thread needs
  double flops = 0;
  /// Those of `reads` that are read only at an element's own place, before that element is written in
  /// any of `writes`. A result may take over their memory.
  std::vector<Buffer*> overwritable;
  std::function<void(int64_t task, float* scratch)> run;
  std::string scope;
  /// It takes part in an exchange between ranks, so it runs in every run, whatever it reads.
  bool collective = false;
  /// For a part of a convolution whose tasks go through the images in order.
  enum class Sweep { None, KernelGradient, Correlation };
  Sweep sweep = Sweep::None;
  /// Steps of one stage do not depend on one another, and run as one loop. The memory plan sets it.
  int64_t stage = 0;
};

/// What the choice of kernels and sizes depends on, besides shapes and the instruction set.
struct Tuning {
  CoreCaches caches;
  /// Whether products of bfloat16 values use a micro-kernel of that type. Otherwise they are widened.
  bool multiplies_bf16 = false;
};

/// The steps of a program, in order, and their buffers.
struct Plan {
  int threads = 1;
  Tuning tuning;
  /// Whether steps that depend only on variables will run once rather than in every run.
  bool caches_weights = false;
  Group* group = &solo();
  std::string scope;  ///< given to the steps being added
  std::deque<Buffer> buffers;
  std::vector<Step> steps;

  Buffer* allocate(int64_t size, Element element = Element::F32) {
    return &buffers.emplace_back(Buffer{.size = size, .element = element});
  }

  void add(Step step) {
    std::erase(step.reads, nullptr);
    std::erase(step.writes, nullptr);
    step.scope = scope;
    steps.push_back(std::move(step));
  }

  /// How many tasks to cut `work` into: enough to even out the threads, and none much under `least`.
  int64_t tasks_for(int64_t work, int64_t least) const {
    constexpr int64_t kMostTasksPerThread = 24;
    const int64_t tasks = std::min(work / std::max<int64_t>(least, 1), kMostTasksPerThread * threads);
    return tasks > threads ? tasks - tasks % threads : std::max<int64_t>(tasks, 1);
  }
};

/// About the least work, in elements, that pays for handing a task to another thread.
inline constexpr int64_t kLeastTaskElements = 16384;

struct Range {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
  Range shifted(int64_t by) const { return {begin + by, end + by}; }

  /// Piece `index` of `count` nearly equal ones, cut at multiples of `unit` from the beginning.
  Range piece(int64_t index, int64_t count, int64_t unit = 1) const {
    const int64_t units = ceil_div(size(), unit);
    const auto cut = [&](int64_t i) { return std::min(end, begin + units * i / count * unit); };
    return {cut(index), cut(index + 1)};
  }
};

}  // namespace resnet::cpu
