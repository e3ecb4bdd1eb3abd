#include "backends/cpu/simd/products/kernel_trials.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "core/dtype.h"
#include "core/notice.h"
#include "core/random.h"

namespace resnet::cpu {
namespace {

// Any bytes, or pairs of small whole numbers, so that sums are exact in any order.
std::vector<float> random_lanes(Element operand, int64_t count, Random& random) {
  const auto small = [&]() -> uint32_t { return to_bf16(static_cast<float>(random.below(31) - 15)); };
  std::vector<float> lanes(count + kBlock);
  for (float& lane : lanes) {
    const uint32_t lower = small();
    lane = std::bit_cast<float>(operand == Element::BF16 ? small() << 16 | lower
                                                         : static_cast<uint32_t>(random.bits()));
  }
  return lanes;
}

// Unless it `is_plain`, a is transposed or the sums are scaled, whichever the operand allows.
bool agree_on(const MicroKernel& kernel, const MicroKernel& twin, int64_t rows, int64_t depth,
              bool is_plain) {
  constexpr int64_t kBlocks = 3, kColumns = kBlocks * kBlock;
  Random random({static_cast<uint64_t>(rows)});
  const std::vector<float> a = random_lanes(kernel.operand, rows * depth, random);
  const std::vector<float> b = random_lanes(kernel.operand, depth * kColumns, random);
  const std::vector<int32_t> starts(kColumns, 5);
  const std::vector<float> scales(kColumns, 0.5F);
  Product product = {.rows = rows,
                     .depth = depth,
                     .blocks = kBlocks,
                     .a = a.data(),
                     .a_row = depth,
                     .b = b.data(),
                     .b_block = depth * kBlock,
                     .c_row = kColumns};
  if (!is_plain && kernel.operand == Element::BF16) {
    product.a_row = 1;
    product.a_depth = rows;
  } else if (!is_plain) {
    product.starts = starts.data();
    product.scales = scales.data();
  }
  const auto lookahead = std::make_unique<Lookahead>();
  lookahead->spread_over(0);
  const auto bits_by = [&](const MicroKernel& each) {
    std::vector<float> c(rows * kColumns);
    Product own = product;
    own.c = c.data();
    each.multiply(own, *lookahead);
    own.accumulate = true;
    if (own.scales == nullptr) each.multiply(own, *lookahead);
    std::vector<uint32_t> bits(c.size());
    std::ranges::transform(c, bits.begin(), [](float value) { return std::bit_cast<uint32_t>(value); });
    return bits;
  };
  return bits_by(kernel) == bits_by(twin);
}

// Whole tiles of every kernel, and ragged ones.
bool agree(const MicroKernel& kernel, const MicroKernel& twin) {
  for (const int64_t rows : {3, 48, 53}) {
    for (const int64_t values : {6, 128, 1100}) {
      const int64_t depth = kernel.lanes(values);
      if (!agree_on(kernel, twin, rows, depth, true) || !agree_on(kernel, twin, rows, depth, false))
        return false;
    }
  }
  return true;
}

}  // namespace

bool KernelTrials::allow(const MicroKernel& kernel, const MicroKernel& twin) {
  if (!kernel.is_untried) return true;
  const std::scoped_lock lock(mutex_);
  if (const auto known = verdicts_.find(&kernel); known != verdicts_.end()) return known->second;
  const bool agrees = verdicts_[&kernel] = agree(kernel, twin);
  if (!agrees) {
    warn(
        "Our kernel for this processor's {} instruction gave wrong sums in a trial, so a slower one is used.",
        kernel.name);
  }
  return agrees;
}

}  // namespace resnet::cpu
