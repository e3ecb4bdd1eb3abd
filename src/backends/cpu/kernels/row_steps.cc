// Passes over an activation [rows, channels] that no convolution or pool has taken in.
//   task: a run of rows
//     for each strip of rows:  load it from the Source, and pass it through the Sink
#include "backends/cpu/kernels/row_steps.h"

#include <algorithm>

namespace resnet::cpu {
namespace {

// A strip and the rows that it is combined with all stay in L1.
constexpr int64_t kStripFloats = 2048;
constexpr int64_t kLeastStripRows = 8;

int64_t row_tasks(const Plan& plan, const Sink& sink) {
  return plan.tasks_for(sink.out->size / sink.channels, ceil_div(kLeastTaskElements, sink.channels));
}

int64_t strip_rows(const Sink& sink) { return std::max(kLeastStripRows, kStripFloats / sink.channels); }

template <class Visit>
void for_each_strip(const Sink& sink, int64_t part, const Visit& visit) {
  const Range rows = Range{0, sink.out->size / sink.channels}.piece(part, sink.parts);
  const int64_t strip = strip_rows(sink);
  clear_sums(sink, part, {0, sink.channels});
  for (int64_t row = rows.begin; row < rows.end; row += strip)
    visit(Rows{row, std::min(strip, rows.end - row)});
}

}  // namespace

void declare(Step& step, const Source& source) {
  step.reads.insert(step.reads.end(), {source.x, source.other, source.coefficients});
}

void declare(Plan& plan, Step& step, Sink& sink, int64_t parts) {
  sink.parts = parts;
  if (sink.sums != Sink::Sums::None) {
    sink.partials = plan.allocate(parts * Sink::kPartials * whole_blocks(sink.channels));
  }
  // The sums read their operands after the result is stored, so those count as read elsewhere.
  step.reads.insert(step.reads.end(), {sink.bias, sink.normalised, sink.mean});
  if (sink.addend && std::ranges::count(step.reads, sink.addend.x) == 0)
    step.overwritable.push_back(sink.addend.x);
  declare(step, sink.addend);
  declare(step, sink.mask);
  step.writes = {sink.out, sink.partials};
}

void clear_sums(const Sink& sink, int64_t part, Range channels) {
  if (sink.partials == nullptr) return;
  for (auto which : {Sink::kCount, Sink::kPivot, Sink::kFirstSum, Sink::kSecondSum}) {
    std::fill_n(sink.partial(part, which) + channels.begin, whole_blocks(channels.size()), 0.0F);
  }
}

void add_row_copy(Plan& plan, const Source& source, Sink& sink) {
  const int64_t stride = whole_blocks(sink.channels);
  Step step = {
      .kernel = "normalise, add, relu", .tasks = row_tasks(plan, sink), .scratch = strip_rows(sink) * stride};
  declare(step, source);
  declare(plan, step, sink, step.tasks);
  step.run = [source, sink, stride](int64_t part, float* scratch) {
    const Range channels = {0, sink.channels};
    for_each_strip(sink, part, [&](Rows rows) {
      load_rows(source, rows, channels, scratch, stride);
      finish_rows(sink, part, rows, channels, scratch, stride);
    });
  };
  plan.add(std::move(step));
}

void add_row_sums(Plan& plan, Sink& sink) {
  Step step = {.kernel = "batch norm sums", .tasks = row_tasks(plan, sink)};
  declare(plan, step, sink, step.tasks);
  step.reads.push_back(sink.out);
  step.writes = {sink.partials};
  step.run = [sink](int64_t part, float*) {
    for_each_strip(sink, part, [&](Rows rows) { sum_rows(sink, part, rows, {0, sink.channels}); });
  };
  plan.add(std::move(step));
}

}  // namespace resnet::cpu
