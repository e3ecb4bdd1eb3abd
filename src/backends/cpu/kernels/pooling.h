#pragma once

#include "backends/cpu/simd/rows.h"
#include "graph/node.h"

namespace resnet::cpu {

/// A maximum if `winners` is given, which then receives each result's tap for the gradient; else an average.
struct Pooling {
  int64_t batch = 0;
  WindowAttrs window;
  Buffer* winners = nullptr;
};

void add_pooling(Plan& plan, const Pooling& pooling, const Source& x, Buffer* y);
void add_pooling_gradient(Plan& plan, const Pooling& pooling, Buffer* dy, Sink& dx);

}  // namespace resnet::cpu
