// Batch norm's work on [channels]. The passes over activations happen in Sources and Sinks.
//   task: a run of blocks of channels
//     for each block
//       add up a Sink's partials[parts, 4, channels] in double
//       write a Source's coefficients
#include "backends/cpu/kernels/layers/batch_norm.h"

#include <array>
#include <cmath>

namespace resnet::cpu {
namespace {

using BlockOfSums = std::array<double, kBlock>;

// A step with one call of `visit` for each block of channels.
template <class Visit>
Step channel_step(const Plan& plan, const char* name, int64_t channels, int64_t parts, Visit visit) {
  constexpr int64_t kLeastTaskBlocks = 256;  // of partial sums, of which each block of channels has `parts`
  const int64_t tasks = plan.tasks_for(ceil_div(channels, kBlock), ceil_div(kLeastTaskBlocks, parts));
  return {.kernel = name, .tasks = tasks, .run = [=](int64_t task, float*) {
            const Range own = Range{0, channels}.piece(task, tasks, kBlock);
            for (int64_t c = own.begin; c < own.end; c += kBlock)
              visit(Range{c, std::min(own.end, c + kBlock)});
          }};
}

double inverse_deviation(const Norm& norm, int64_t c) {
  return 1 / std::sqrt(norm.variance->data[c] + norm.epsilon);
}

void write_coefficients(const Norm& norm, int64_t c, Buffer* coefficients) {
  const auto scale = static_cast<float>(norm.gamma->data[c] * inverse_deviation(norm, c));
  coefficients->data[c] = scale;
  coefficients->data[whole_blocks(norm.gamma->size) + c] =
      static_cast<float>(norm.beta->data[c] - double{norm.mean->data[c]} * scale);
}

}  // namespace

Buffer* add_batch_statistics(Plan& plan, const Sink& sink, const Norm& norm) {
  Buffer* coefficients = plan.allocate(2 * whole_blocks(sink.channels));
  Step step = channel_step(plan, "batch norm statistics", sink.channels, sink.parts, [=](Range block) {
    // Each part summed around a pivot of its own. In double they can all be moved to zero.
    BlockOfSums sum{}, squares{};
    for (int64_t part = 0; part < sink.parts; ++part) {
      const double count = sink.partial(part, Sink::kCount)[block.begin];
      const float* pivots = sink.partial(part, Sink::kPivot) + block.begin;
      const float* first = sink.partial(part, Sink::kFirstSum) + block.begin;
      const float* second = sink.partial(part, Sink::kSecondSum) + block.begin;
      for (int64_t i = 0; i < kBlock; ++i) {
        sum[i] += first[i] + count * pivots[i];
        squares[i] += second[i] + (2.0 * first[i] + count * pivots[i]) * pivots[i];
      }
    }
    const int64_t rows = sink.out->size / sink.channels;
    for (int64_t c = block.begin; c < block.end; ++c) {
      const double mean = sum[c - block.begin] / static_cast<double>(rows);
      const double variance = squares[c - block.begin] / static_cast<double>(rows) - mean * mean;
      norm.mean->data[c] = static_cast<float>(mean);
      norm.variance->data[c] = variance < 0 ? 0 : static_cast<float>(variance);
      write_coefficients(norm, c, coefficients);
    }
  });
  step.reads = {sink.partials, norm.gamma, norm.beta};
  step.writes = {norm.mean, norm.variance, coefficients};
  plan.add(std::move(step));
  return coefficients;
}

Buffer* add_norm_coefficients(Plan& plan, const Norm& norm, Buffer* shift) {
  const int64_t stride = whole_blocks(norm.gamma->size);
  Buffer* coefficients = plan.allocate(2 * stride);
  Step step = channel_step(plan, "batch norm coefficients", norm.gamma->size, 1, [=](Range block) {
    for (int64_t c = block.begin; c < block.end; ++c) {
      write_coefficients(norm, c, coefficients);
      shift->data[c] = coefficients->data[stride + c];
    }
  });
  step.reads = {norm.gamma, norm.beta, norm.mean, norm.variance};
  step.writes = {coefficients, shift};
  plan.add(std::move(step));
  return coefficients;
}

// With n rows and s = gamma / deviation:
// dx = s dy - s dbeta / n - s dgamma (x - mean) / (n deviation)
// The last two terms come through the batch's statistics.
Buffer* add_norm_gradients(Plan& plan, const Sink& sink, const Norm& norm, Statistics statistics,
                           Buffer* dgamma, Buffer* dbeta) {
  const int64_t stride = whole_blocks(sink.channels);
  Buffer* coefficients = plan.allocate(3 * stride);
  Step step = channel_step(plan, "batch norm gradients", sink.channels, sink.parts, [=](Range block) {
    BlockOfSums sum{}, weighted{};
    for (int64_t part = 0; part < sink.parts; ++part) {
      const float* first = sink.partial(part, Sink::kFirstSum) + block.begin;
      const float* second = sink.partial(part, Sink::kSecondSum) + block.begin;
      for (int64_t i = 0; i < kBlock; ++i) {
        sum[i] += first[i];
        weighted[i] += second[i];
      }
    }
    const int64_t rows = sink.out->size / sink.channels;
    for (int64_t c = block.begin; c < block.end; ++c) {
      const double inverse = inverse_deviation(norm, c);
      const double scale = norm.gamma->data[c] * inverse;
      const double shift_gradient = sum[c - block.begin];
      const double scale_gradient = weighted[c - block.begin] * inverse;
      const double per_row = statistics == Statistics::Held ? 0 : -scale / static_cast<double>(rows);
      const auto other_scale = static_cast<float>(per_row * scale_gradient * inverse);
      dbeta->data[c] = static_cast<float>(shift_gradient);
      dgamma->data[c] = static_cast<float>(scale_gradient);
      coefficients->data[c] = static_cast<float>(scale);
      coefficients->data[stride + c] =
          static_cast<float>(per_row * shift_gradient - double{other_scale} * norm.mean->data[c]);
      coefficients->data[2 * stride + c] = other_scale;
    }
  });
  step.reads = {sink.partials, norm.gamma, norm.mean, norm.variance};
  step.writes = {dgamma, dbeta, coefficients};
  plan.add(std::move(step));
  return coefficients;
}

}  // namespace resnet::cpu
