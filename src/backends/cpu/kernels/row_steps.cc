// Passes over an activation [rows, channels] that no convolution or pool has taken in.
//   task: a run of rows
//     for each strip of rows:  load it from the Source, and pass it through the Sink
#include "backends/cpu/kernels/row_steps.h"

#include <algorithm>

#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

// A strip and the rows that it is combined with all stay in L1.
constexpr int64_t kStripFloats = 2048;
constexpr int64_t kLeastStripRows = 8;

int64_t row_tasks(const Plan& plan, const Sink& sink) {
  return plan.tasks_for(sink.out->size / sink.channels, ceil_div(kLeastTaskElements, sink.channels));
}

int64_t strip_rows(int64_t channels) { return std::max(kLeastStripRows, kStripFloats / channels); }

// A strip is walked by columns, so a tensor that comes from memory streams faster in short ones. Sums gain
// more from long ones.
int64_t strip_rows(const Sink& sink) {
  constexpr int64_t kLeastStreamedBytes = 8 << 20;
  constexpr int64_t kStreamedStripBytes = 2048;
  if (sink.sums != Sink::Sums::None || sink.out->bytes() < kLeastStreamedBytes)
    return strip_rows(sink.channels);
  return ceil_div(kStreamedStripBytes, sink.channels * bytes_of(sink.out->element));
}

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
  step.reads.insert(step.reads.end(),
                    {source.x, source.other, source.coefficients, source.gate, source.offset});
}

void declare(Plan& plan, Step& step, Sink& sink, int64_t parts) {
  sink.parts = parts;
  if (sink.sums != Sink::Sums::None) {
    sink.partials = plan.allocate(parts * Sink::kPartials * whole_blocks(sink.channels));
  }
  // The sums read their operands after the result is stored, so those count as read elsewhere.
  step.reads.insert(step.reads.end(), {sink.bias, sink.quantization, sink.normalised, sink.mean});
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
  Step step = {.kernel = sink.quantization != nullptr ? "quantise" : "normalise, add, relu",
               .tasks = row_tasks(plan, sink),
               .scratch = strip_rows(sink) * stride};
  declare(step, source);
  declare(plan, step, sink, step.tasks);
  if (std::ranges::count(step.reads, source.x) == 1) step.overwritable.push_back(source.x);
  step.run = [source, sink, stride](int64_t part, float* scratch) {
    const Range channels = {0, sink.channels};
    for_each_strip(sink, part, [&](Rows rows) {
      load_rows(source, rows, channels, scratch, stride);
      finish_rows(sink, part, rows, channels, scratch, stride);
    });
  };
  plan.add(std::move(step));
}

Source add_stored_copy(Plan& plan, const Source& source, Element element) {
  Sink sink = {.channels = source.channels, .out = plan.allocate(source.x->size, element)};
  add_row_copy(plan, source, sink);
  return {.channels = source.channels, .x = sink.out};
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

void add_channel_totals(Plan& plan, const Sink& sink, Buffer* totals) {
  const int64_t stride = Sink::kPartials * whole_blocks(sink.channels);
  const int64_t tasks =
      plan.tasks_for(ceil_div(sink.channels, kBlock), ceil_div(kLeastTaskElements, sink.parts * kBlock));
  plan.add({.kernel = "reduce",
            .reads = {sink.partials},
            .writes = {totals},
            .tasks = tasks,
            .scratch = whole_blocks(sink.channels),
            .run = [=](int64_t task, float* sums) {
              const Range own = Range{0, sink.channels}.piece(task, tasks, kBlock);
              std::fill_n(sums, whole_blocks(own.size()), 0.0F);
              add_runs(sink.partial(0, Sink::kFirstSum) + own.begin, nullptr, stride, sink.parts, own.size(),
                       sums);
              std::copy_n(sums, own.size(), totals->data + own.begin);
            }});
}

// A task takes one image, or a range of its channels where images are too few to go round.
void add_image_sums(Plan& plan, const Source& x, const Source& factor, Buffer* sums) {
  const int64_t images = sums->size / x.channels;
  const int64_t rows = x.x->size / sums->size;
  const int64_t most_parts =
      std::min(ceil_div(x.channels, kBlock), ceil_div(rows * x.channels, kLeastTaskElements));
  const int64_t parts = std::min(ceil_div(plan.threads, images), most_parts);
  const int64_t stride = whole_blocks(x.channels);
  const int64_t strip = strip_rows(x.channels);
  const bool in_place = x.kind == Source::Kind::Plain && !factor;
  Step step = {
      .kernel = "image sums", .writes = {sums}, .tasks = images * parts, .scratch = (2 * strip + 1) * stride};
  declare(step, x);
  declare(step, factor);
  step.run = [=](int64_t task, float* total) {
    const int64_t image = task / parts;
    const Range channels = Range{0, x.channels}.piece(task % parts, parts, kBlock);
    float* values = total + stride;
    float* factors = factor ? values + strip * stride : nullptr;
    std::fill_n(total, stride, 0.0F);
    for (int64_t row = 0; row < rows; row += strip) {
      const Rows some = {image * rows + row, std::min(strip, rows - row)};
      if (in_place) {
        add_runs(x.x->at(some.first * x.channels + channels.begin), nullptr, x.channels, some.count,
                 channels.size(), total);
        continue;
      }
      load_rows(x, some, channels, values, stride);
      if (factor) load_rows(factor, some, channels, factors, stride);
      add_runs(values, factors, stride, some.count, channels.size(), total);
    }
    std::copy_n(total, channels.size(), sums->data + image * x.channels + channels.begin);
  };
  plan.add(std::move(step));
}

}  // namespace resnet::cpu
