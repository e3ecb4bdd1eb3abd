#include "backends/cpu/kernels/conv/packed_weights.h"

#include <algorithm>

#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

// So many rows of the kernel stay in cache while each block of filters takes its part of them.
constexpr int64_t kRowsAtOnce = 64;

// Copies some rows of the padded depth for the block of filters at `filter`, as floats.
void read_rows(const Correlation& c, Range rows, int64_t filter, float* to) {
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t y = row / c.padded_tap_row();
    const int64_t in_tap_row = row % c.padded_tap_row();
    float* at = to + (row - rows.begin) * kBlock;
    if (in_tap_row >= c.tap_row()) {
      std::fill_n(at, kBlock, 0.0F);
      ++row;
      continue;
    }
    const int64_t channel = in_tap_row % c.channels;
    const int64_t count = std::min(c.channels - channel, rows.end - row);
    c.read_taps(y, in_tap_row / c.channels, {channel, channel + count}, filter, at);
    row += count;
  }
}

}  // namespace

PackedWeights::PackedWeights(Plan& plan, const Correlation& c, const MicroKernel& kernel)
    : kernel_(&kernel), depth_(kernel.lanes(c.padded_depth())) {
  if (depth_ == 0) return;
  const int64_t blocks = ceil_div(c.filters, kBlock);
  lanes_ = plan.allocate(blocks * depth_ * kBlock);
  if (kernel.accepts != nullptr) accepted_ = plan.allocate(blocks, Element::U8);
  const int64_t tasks = std::min(blocks, plan.tasks_for(blocks * c.depth() * kBlock, kLeastTaskElements));
  plan.add({.kernel = "pack weights",
            .reads = {c.taps.weights, c.taps.filter_scale},
            .writes = {lanes_, accepted_},
            .tasks = tasks,
            .scratch = kRowsAtOnce * kBlock,
            .run = [weights = *this, c, blocks, tasks](int64_t task, float* scratch) {
              weights.pack(c, Range{0, blocks}.piece(task, tasks), scratch);
            }});
}

const MicroKernel& PackedWeights::kernel_for(Range filters) const {
  if (accepted_ == nullptr) return *kernel_;
  const bool* accepted = accepted_->data_as<bool>();
  const bool* end = accepted + ceil_div(filters.end, kBlock);
  const bool accepts_all = std::find(accepted + filters.begin / kBlock, end, false) == end;
  return accepts_all ? *kernel_ : portable_twin(kernel_->operand);
}

void PackedWeights::pack(const Correlation& c, Range blocks, float* scratch) const {
  const Element operand = kernel_->operand;
  for (int64_t first = 0; first < c.padded_depth(); first += kRowsAtOnce) {
    const Range rows = {first, std::min(first + kRowsAtOnce, c.padded_depth())};
    for (int64_t filter = blocks.begin * kBlock; filter < blocks.end * kBlock; filter += kBlock) {
      float* lanes = block(filter) + kernel_->lanes(first) * kBlock;
      float* floats = operand == Element::F32 ? lanes : scratch;
      read_rows(c, rows, filter, floats);
      pack_lanes(operand, floats, kBlock, rows.size(), kBlock, lanes, kBlock);
    }
  }
  if (accepted_ == nullptr) return;
  for (int64_t index = blocks.begin; index < blocks.end; ++index)
    accepted_->data_as<bool>()[index] = kernel_->accepts(block(index * kBlock), depth_);
}

}  // namespace resnet::cpu
