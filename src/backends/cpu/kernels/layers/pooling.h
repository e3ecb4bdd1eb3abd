#pragma once

#include "backends/cpu/simd/pool.h"

namespace resnet::cpu {

void add_pooling(Plan& plan, const Pooling& pooling, const Source& x, Buffer* y);
void add_pooling_gradient(Plan& plan, const Pooling& pooling, Buffer* dy, Sink& dx);

}  // namespace resnet::cpu
