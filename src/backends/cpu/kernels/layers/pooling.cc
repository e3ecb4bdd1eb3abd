// Pooling, a line at a time. A task takes a run of output lines, or for the gradient of the image's.
// The gradient's scratch memory is line[image_width, channels], dy[output_width, channels] and, for a
// maximum, the winning taps in dy's shape.
//   for each line of the image, and each line of dy whose windows cover it
//     for each tap across the window:  add dy to the line
// A line's columns are held sorted by their remainder over the stride, so that one tap of all the windows
// along it is one run of memory.
#include "backends/cpu/kernels/layers/pooling.h"

#include <algorithm>

#include "backends/cpu/kernels/row_steps.h"
#include "backends/cpu/simd/arrays.h"

namespace resnet::cpu {
namespace {

class PoolGradient {
 public:
  PoolGradient(const Pooling& pooling, int64_t channels)
      : w_(pooling.window),
        average_(pooling.average),
        winners_(pooling.winners),
        channels_(channels),
        pixel_(whole_blocks(channels)) {}

  int64_t scratch() const { return (w_.image_width + 2 * w_.output_width()) * pixel_; }

  void spread(Buffer* dy, int64_t image, int64_t row, const Sink& dx, int64_t part, float* line) const {
    float* gradients = line + w_.image_width * pixel_;
    float* taps = gradients + w_.output_width() * pixel_;
    std::fill_n(line, w_.image_width * pixel_, 0.0F);
    const int64_t padded_row = row + w_.padding.top;
    const int64_t first_y = ceil_div(std::max<int64_t>(0, padded_row - w_.height + 1), w_.stride);
    for (int64_t y = first_y; y <= std::min(padded_row / w_.stride, w_.output_height() - 1); ++y) {
      load_rows({.channels = channels_, .x = dy}, output_line(image, y), {0, channels_}, gradients, pixel_);
      if (average_) {
        divide_by_cells(y, gradients);
      } else {
        load_rows({.channels = channels_, .x = winners_}, output_line(image, y), {0, channels_}, taps,
                  pixel_);
      }
      for_each_tap(line, [&](int64_t tap, int64_t first, int64_t count, float* cells) {
        if (average_) return reduce_into(Op::ReduceSum, gradients + first, cells, count);
        add_where_won(gradients + first, taps + first, tap_number(y, row, tap), cells, count);
      });
    }
    for_each_phase(image, row, line, [&](Rows pixels, const float* at) {
      finish_rows(dx, part, pixels, {0, channels_}, at, pixel_);
    });
  }

 private:
  float tap_number(int64_t y, int64_t row, int64_t tap) const {
    return static_cast<float>((row + w_.padding.top - y * w_.stride) * w_.width + tap);
  }

  Rows output_line(int64_t image, int64_t y) const {
    return {(image * w_.output_height() + y) * w_.output_width(), w_.output_width()};
  }

  int64_t place_of(int64_t column) const {
    const int64_t phase = column % w_.stride;
    const int64_t before = phase * (w_.image_width / w_.stride) + std::min(phase, w_.image_width % w_.stride);
    return (before + column / w_.stride) * pixel_;
  }

  template <class Visit>
  void for_each_phase(int64_t image, int64_t row, float* line, const Visit& visit) const {
    for (int64_t phase = 0; phase < std::min<int64_t>(w_.stride, w_.image_width); ++phase) {
      visit(Rows{(image * w_.image_height + row) * w_.image_width + phase,
                 ceil_div(w_.image_width - phase, w_.stride), w_.stride},
            line + place_of(phase));
    }
  }

  // Calls `visit(tap, first, count, cells)` with the floats of a line of results whose tap is inside the
  // image.
  template <class Visit>
  void for_each_tap(float* line, const Visit& visit) const {
    for (int64_t tap = 0; tap < w_.width; ++tap) {
      const auto results_before = [&](int64_t column) {
        return std::min(w_.output_width(),
                        ceil_div(std::max<int64_t>(0, column + w_.padding.left - tap), w_.stride));
      };
      const Range inside = {results_before(0), results_before(w_.image_width)};
      if (inside.size() <= 0) continue;
      visit(tap, inside.begin * pixel_, inside.size() * pixel_,
            line + place_of(inside.begin * w_.stride - w_.padding.left + tap));
    }
  }

  void divide_by_cells(int64_t y, float* results) const {
    const int64_t rows = window_rows(w_, y).size();
    for (int64_t column = 0; column < w_.output_width(); ++column, results += pixel_) {
      const auto cells = static_cast<float>(rows * window_columns(w_, column).size());
      for (int64_t c = 0; c < pixel_; ++c) results[c] /= cells;
    }
  }

  WindowAttrs w_;
  bool average_;
  Buffer* winners_;
  int64_t channels_, pixel_;
};

int64_t line_tasks(const Plan& plan, Range lines, const Buffer& result) {
  constexpr int64_t kLeastTaskResults = kLeastTaskElements / 4;  // each reads a window
  const int64_t least_lines = ceil_div(kLeastTaskResults * lines.size(), result.size);
  return plan.tasks_for(lines.size(), least_lines);
}

}  // namespace

void add_pooling(Plan& plan, const Pooling& pooling, const Source& given_x, Buffer* y) {
  const bool is_readable = given_x.kind != Source::Kind::Activated;
  const Source x = is_readable ? given_x : add_stored_copy(plan, given_x, y->element);
  const Range lines = {0, pooling.batch * pooling.window.output_height()};
  const int64_t tasks = line_tasks(plan, lines, *y);
  Step step = {.kernel = "pool", .writes = {y, pooling.winners}, .tasks = tasks};
  declare(step, x);
  step.run = [=](int64_t task, float*) { pool_lines(pooling, x, lines.piece(task, tasks), y); };
  plan.add(std::move(step));
}

void add_pooling_gradient(Plan& plan, const Pooling& pooling, Buffer* dy, Sink& dx) {
  const PoolGradient kernel(pooling, dx.channels);
  const int64_t height = pooling.window.image_height;
  const Range lines = {0, pooling.batch * height};
  const int64_t tasks = line_tasks(plan, lines, *dx.out);
  Step step = {
      .kernel = "pool gradient", .reads = {dy, pooling.winners}, .tasks = tasks, .scratch = kernel.scratch()};
  declare(plan, step, dx, tasks);
  step.run = [=](int64_t task, float* scratch) {
    const Range own = lines.piece(task, tasks);
    clear_sums(dx, task, {0, dx.channels});
    for (int64_t line = own.begin; line < own.end; ++line)
      kernel.spread(dy, line / height, line % height, dx, task, scratch);
  };
  plan.add(std::move(step));
}

}  // namespace resnet::cpu
