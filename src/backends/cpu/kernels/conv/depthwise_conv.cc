// Depthwise convolution. A stored input is read where it lies. For any other Source, scratch memory holds a
// ring of its lines, each [block, column, kBlock], so that each pixel is computed once however many taps meet
// it.
//
//   task: a run of rows of results, and a range of channels
//     for each row
//       load the lines under it that the ring lacks
//       for each chunk of channels
//         forward, and the input's gradient:  correlate each phase of the stride, and pass the row through
//         the Sink the kernel's gradient:  load the row of dy, and add to the run's copy of dkernel
#include "backends/cpu/kernels/conv/depthwise_conv.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/conv/blocking.h"
#include "backends/cpu/kernels/formula.h"
#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/simd/depthwise.h"

namespace resnet::cpu {
namespace {

// The same geometry with one channel, whose Correlations then step through a depthwise kernel's taps.
Convolution with_one_channel(Convolution conv) {
  conv.channels = 1;
  conv.window.groups = 1;
  return conv;
}

// The sizes of a ring that serves all of `phases`.
struct RingLayout {
  int64_t lines = 1, block_stride = 0, line_stride = 0;

  RingLayout(const std::vector<Correlation>& phases, int64_t channels)
      : block_stride(skewed_stride(phases[0].width * kBlock)),
        line_stride(skewed_stride(ceil_div(channels, kBlock) * block_stride)) {
    for (const Correlation& c : phases) lines = std::max(lines, c.taps_high + c.grid_step - 1);
  }

  // After the lines come their numbers, and the list of those under a row.
  int64_t size() const {
    return lines * line_stride + whole_blocks(2 * lines * sizeof(int64_t) / kFloatBytes);
  }
};

class Ring {
 public:
  Ring(const RingLayout& layout, const Source& source, Range channels, float* scratch)
      : layout_(layout),
        source_(source),
        channels_(channels),
        data_(scratch),
        held_(reinterpret_cast<int64_t*>(scratch + layout.lines * layout.line_stride)),
        under_(reinterpret_cast<void**>(held_ + layout.lines)) {
    std::fill_n(held_, layout.lines, -1);
  }

  /// The rows of taps that lie on the image, for row `y` of the results.
  static Range taps_on_image(const Correlation& c, int64_t y) {
    const int64_t top = y * c.stride - c.top;
    const int64_t begin = std::clamp<int64_t>(-top, 0, c.taps_high);
    return {begin, std::clamp(c.height - top, begin, c.taps_high)};
  }

  /// What lies under that row in a chunk of the ring's channels. It lasts until the next call.
  DepthwiseRow under(const Correlation& c, int64_t image, int64_t y, Range chunk) {
    const Range taps = taps_on_image(c, y);
    for (int64_t tap = taps.begin; tap < taps.end; ++tap)
      under_[tap - taps.begin] = line(image * c.height + y * c.stride - c.top + tap, c.width);
    DepthwiseRow row = {.lines = under_,
                        .line_count = taps.size(),
                        .first = (chunk.begin - channels_.begin) / kBlock * layout_.block_stride,
                        .block_stride = layout_.block_stride,
                        .column_stride = kBlock,
                        .blocks = ceil_div(chunk.size(), kBlock),
                        .columns = c.columns,
                        .taps_wide = c.taps_wide,
                        .stride = c.stride,
                        .left = c.left,
                        .width = c.width};
    if (reads_in_place()) {
      row.element = source_.x->element;
      row.first = chunk.begin;
      row.block_stride = kBlock;
      row.column_stride = source_.channels;
    }
    return row;
  }

 private:
  bool reads_in_place() const { return source_.kind == Source::Kind::Plain; }

  void* line(int64_t number, int64_t width) {
    if (reads_in_place()) return source_.x->at(number * width * source_.channels).as<void>();
    const int64_t slot = number % layout_.lines;
    float* columns = data_ + slot * layout_.line_stride;
    if (std::exchange(held_[slot], number) != number)
      load_rows(source_, {number * width, width}, channels_, columns, kBlock, layout_.block_stride);
    return columns;
  }

  const RingLayout& layout_;
  const Source& source_;
  Range channels_;
  float* data_;
  int64_t* held_;
  void** under_;
};

class DepthwiseCorrelation {
 public:
  DepthwiseCorrelation(const Plan& plan, const Convolution& conv, std::vector<Correlation> phases)
      : phases_(std::move(phases)),
        blocking_(depthwise_blocking(plan, conv, phases_[0])),
        ring_(phases_, blocking_.part_channels),
        sum_stride_(skewed_stride(blocking_.chunk_channels)) {}

  const DepthwiseBlocking& blocking() const { return blocking_; }
  int64_t scratch() const {
    const Correlation& c = phases_[0];
    return ring_.size() + c.columns * c.grid_step * sum_stride_;
  }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const Correlation& c = phases_[0];
    const int64_t part = task / blocking_.channel_parts;
    const Range channels =
        Range{0, y.channels}.piece(task % blocking_.channel_parts, blocking_.channel_parts, kBlock);
    const Range rows = Range{0, c.batch * c.output_height}.piece(part, blocking_.row_parts);
    const int64_t chunks = ceil_div(channels.size(), blocking_.chunk_channels);
    float* sums = scratch + ring_.size();
    Ring ring(ring_, x, channels, scratch);
    clear_sums(y, part, channels);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t i = 0; i < chunks; ++i) {
        const Range chunk = channels.piece(i, chunks, kBlock);
        correlate(ring, row / c.output_height, row % c.output_height, chunk, sums);
        finish_rows(y, part, {row * c.output_width, c.output_width}, chunk, sums, sum_stride_);
      }
    }
  }

 private:
  void correlate(Ring& ring, int64_t image, int64_t output_y, Range chunk, float* sums) const {
    for (const Correlation& c : phases_) {
      if (c.grid_top != output_y % c.grid_step) continue;
      const int64_t y = output_y / c.grid_step;
      const Taps& taps = c.taps;
      const int64_t first_tap = taps.first + Ring::taps_on_image(c, y).begin * taps.y_stride;
      correlate_depthwise(ring.under(c, image, y, chunk),
                          {taps.weights->data + first_tap + chunk.begin, taps.y_stride, taps.x_stride},
                          sums + c.grid_left * sum_stride_, c.grid_step * sum_stride_);
    }
  }

  std::vector<Correlation> phases_;
  DepthwiseBlocking blocking_;
  RingLayout ring_;
  int64_t sum_stride_;
};

class DepthwiseKernelGradient {
 public:
  DepthwiseKernelGradient(const Plan& plan, const Convolution& conv, const Correlation& c)
      : c_(c),
        blocking_(depthwise_blocking(plan, conv, c)),
        ring_({c}, blocking_.part_channels),
        dy_block_stride_(skewed_stride(c.columns * kBlock)) {}

  GradientCopies copies() const {
    return {c_.depth(), c_.filters, blocking_.row_parts, blocking_.channel_parts};
  }
  int64_t tasks() const { return blocking_.tasks(); }
  int64_t scratch() const { return ring_.size() + blocking_.chunk_channels / kBlock * dy_block_stride_; }

  void run(const Source& dy, const Source& x, float* all_sums, int64_t task, float* scratch) const {
    const int64_t part = task / blocking_.channel_parts;
    const Range channels = copies().panel(task % blocking_.channel_parts);
    const Range rows = Range{0, c_.batch * c_.rows}.piece(part, blocking_.row_parts);
    const int64_t chunks = ceil_div(channels.size(), blocking_.chunk_channels);
    const int64_t tap_stride = whole_blocks(channels.size());
    float* sums = all_sums + copies().offset(part, channels, 0);
    float* gradients = scratch + ring_.size();
    Ring ring(ring_, x, channels, scratch);
    std::fill_n(sums, c_.depth() * tap_stride, 0.0F);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t y = row % c_.rows;
      const int64_t first_tap = Ring::taps_on_image(c_, y).begin * c_.taps_wide;
      for (int64_t i = 0; i < chunks; ++i) {
        const Range chunk = channels.piece(i, chunks, kBlock);
        const DepthwiseRow pixels = ring.under(c_, row / c_.rows, y, chunk);
        load_rows(dy, {row * c_.columns, c_.columns}, chunk, gradients, kBlock, dy_block_stride_);
        add_depthwise_gradient(pixels, gradients, dy_block_stride_,
                               sums + first_tap * tap_stride + chunk.begin - channels.begin, tap_stride);
      }
    }
  }

 private:
  Correlation c_;
  DepthwiseBlocking blocking_;
  RingLayout ring_;
  int64_t dy_block_stride_;
};

void add_correlation(Plan& plan, const std::string& name, const Convolution& conv,
                     const std::vector<Correlation>& phases, const Source& from, Sink& to) {
  const DepthwiseCorrelation kernel(plan, conv, phases);
  Step step = {.kernel = name,
               .reads = {phases[0].taps.weights},
               .tasks = kernel.blocking().tasks(),
               .scratch = kernel.scratch(),
               .flops = conv.flops(),
               .sweep = Step::Sweep::Correlation};
  declare(step, from);
  declare(plan, step, to, kernel.blocking().row_parts);
  step.run = [kernel, from, to](int64_t task, float* scratch) { kernel.run(from, to, task, scratch); };
  plan.add(std::move(step));
}

}  // namespace

void add_depthwise_convolution(Plan& plan, const std::string& name, const Convolution& conv, const Source& x,
                               Buffer* kernel, Buffer* filter_scale, Sink& y) {
  Buffer* scaled = add_scaled_filters(plan, conv, kernel, filter_scale);
  add_correlation(plan, name, conv, {forward_correlation(with_one_channel(conv), scaled, nullptr)}, x, y);
}

void add_depthwise_input_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                  const Source& dy, Buffer* kernel, Sink& dx) {
  add_correlation(plan, name, conv, backward_correlations(with_one_channel(conv), kernel), dy, dx);
}

void add_depthwise_kernel_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                   const Source& dy, const Source& x, Buffer* dkernel) {
  const Correlation forward = forward_correlation(with_one_channel(conv), nullptr, nullptr);
  add_summed_gradient(plan, name, DepthwiseKernelGradient(plan, conv, forward), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
