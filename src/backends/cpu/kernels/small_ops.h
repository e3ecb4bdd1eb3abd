#pragma once

#include <cstring>
#include <vector>

#include "backends/cpu/kernels/view.h"
#include "graph/node.h"

// Operators that take a negligible share of a network's time.
namespace resnet::cpu {

inline int32_t load_integer(const float* from) {
  int32_t value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline void store_integer(int32_t value, float* to) { std::memcpy(to, &value, sizeof value); }

/// Reduces the middle axis of [outer, size, inner].
void add_reduction(Plan& plan, Op op, Buffer* from, int64_t size, int64_t inner, Buffer* to);

struct Placement {
  Buffer* part;
  View view;
};
/// Writes each part where its view says. Several must cover `to`, and one alone has zeros around it.
void add_placement(Plan& plan, const std::vector<Placement>& parts, Buffer* to);

void add_one_hot(Plan& plan, Buffer* indices, Buffer* to);
void add_top_k(Plan& plan, Buffer* from, int64_t size, int64_t k, Buffer* values, Buffer* indices);
void add_cross_entropy(Plan& plan, Buffer* logits, Buffer* targets, Buffer* losses);
void add_random_uniform(Plan& plan, Buffer* key, Buffer* rows, uint32_t stream, Buffer* to);

}  // namespace resnet::cpu
