#include "nn/drop_block.h"

#include <algorithm>

#include "graph/trace.h"

namespace resnet {

Value drop_block(const Scope& scope, Value x, int size, double final_rate) {
  if (!scope.training() || final_rate == 0) return x;
  const int64_t height = x.shape()[1], width = x.shape()[2];
  size = static_cast<int>(std::min<int64_t>({size, height, width}));
  const int64_t rows = height - size + 1, columns = width - size + 1;
  const double seed_rate =
      final_rate * static_cast<double>(height * width) / static_cast<double>(rows * columns * size * size);
  Tensor chances(DType::F32, {height, width, 1});
  for (int64_t centre = 0; centre < rows * columns; ++centre)
    chances.set((centre / columns + size / 2) * width + centre % columns + size / 2, seed_rate);

  const Value progress = x.graph().input(kProgressInput, {DType::F32, {}});
  const Value seeds =
      cast(less(scope.random_uniform(x.shape()), scope.constant(chances) * progress), DType::F32);
  const Value kept =
      1 - max_pool(seeds, {.size = size, .stride = 1, .padding = same_padding(seeds, size, 1)});
  return x * kept / maximum(reduce_mean(kept), scalar_like(x, 1e-6));
}

}  // namespace resnet
