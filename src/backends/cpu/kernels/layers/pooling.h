#pragma once

#include "backends/cpu/simd/rows.h"
#include "graph/node.h"

namespace resnet::cpu {

struct Pooling {
  int64_t batch = 0;
  WindowAttrs window;
  bool average = false;
  Buffer* winners = nullptr;  ///< if given, each maximum's tap, which its gradient needs
};

void add_pooling(Plan& plan, const Pooling& pooling, const Source& x, Buffer* y);
void add_pooling_gradient(Plan& plan, const Pooling& pooling, Buffer* dy, Sink& dx);

}  // namespace resnet::cpu
