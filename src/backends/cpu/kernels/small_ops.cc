#include "backends/cpu/kernels/small_ops.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/simd/arrays.h"
#include "core/random.h"

namespace resnet::cpu {
namespace {

// Sums are taken in runs of this length, so that rounding does not grow with the tensor.
constexpr int64_t kSumRun = 512;

// Completes and adds `step`, which calls `visit(row, scratch)` for `rows` rows of about `row_cost`
// operations.
template <class Visit>
void add_row_loop(Plan& plan, Step step, int64_t rows, int64_t row_cost, Visit visit) {
  step.tasks = plan.tasks_for(rows, ceil_div(kLeastTaskElements, row_cost));
  step.run = [visit, rows, tasks = step.tasks](int64_t task, float* scratch) {
    const Range own = Range{0, rows}.piece(task, tasks);
    for (int64_t row = own.begin; row < own.end; ++row) visit(row, scratch);
  };
  plan.add(std::move(step));
}

bool ranks_higher(float a, float b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

float largest_of(const float* from, int64_t count) {
  constexpr int64_t kRun = 64;
  if (count < 2 * kRun) return *std::min_element(from, from + count, ranks_higher);
  std::array<float, kRun> largest = {};
  std::copy_n(from + count - kRun, kRun, largest.begin());  // which covers what whole runs leave
  for (int64_t i = 0; i + kRun <= count; i += kRun)
    reduce_into(Op::ReduceMax, from + i, largest.data(), kRun);
  return largest_of(largest.data(), kRun);
}

float long_sum_of(const float* from, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i += kSumRun) sum += sum_of(from + i, std::min(kSumRun, count - i));
  return static_cast<float>(sum);
}

}  // namespace

// Where rows are too few to go round, a task takes some columns of one.
void add_reduction(Plan& plan, Op op, Buffer* from, int64_t size, int64_t inner, Buffer* to) {
  constexpr int64_t kLeastColumns = 4 * kBlock;
  const int64_t rows = to->size / inner;
  const int64_t parts = std::min(ceil_div(plan.threads, rows), ceil_div(inner, kLeastColumns));
  const Step step = {
      .kernel = "reduce", .reads = {from}, .writes = {to}, .scratch = 2 * padded_floats(inner)};
  add_row_loop(plan, step, rows * parts, ceil_div(size * inner, parts), [=](int64_t piece, float* run) {
    const int64_t row = piece / parts;
    const Range columns = Range{0, inner}.piece(piece % parts, parts, kBlock);
    const float* values = from->data + row * size * inner + columns.begin;
    if (inner == 1) {
      to->data[row] = op == Op::ReduceSum ? long_sum_of(values, size) : largest_of(values, size);
      return;
    }
    float* total = run + padded_floats(inner);
    for (int64_t first = 0; first < size; first += kSumRun) {
      float* into = first == 0 ? total : run;
      std::copy_n(values + first * inner, columns.size(), into);
      for (int64_t i = first + 1; i < std::min(size, first + kSumRun); ++i)
        reduce_into(op, values + i * inner, into, columns.size());
      if (first > 0) reduce_into(op, run, total, columns.size());
    }
    std::copy_n(total, columns.size(), to->data + row * inner + columns.begin);
  });
}

// A task takes the same share of every part. Only a single part leaves gaps, and its places rise, so each
// task zeroes from its first to the next task's.
void add_placement(Plan& plan, const std::vector<Placement>& parts, Buffer* to) {
  Step step = {.kernel = "pad, concat", .writes = {to}};
  int64_t covered = 0;
  for (const Placement& placement : parts) {
    step.reads.push_back(placement.part);
    covered += placement.part->size;
  }
  step.tasks = std::min(plan.tasks_for(to->size, kLeastTaskElements), std::max<int64_t>(covered, 1));
  step.run = [=, tasks = step.tasks](int64_t task, float*) {
    for (const auto& [part, view] : parts) {
      const Range own = Range{0, part->size}.piece(task, tasks);
      if (covered < to->size) {
        std::fill(to->data + (task == 0 ? 0 : view.place_of(own.begin)),
                  to->data + (task + 1 == tasks ? to->size : view.place_of(own.end)), 0.0F);
      }
      view.scatter(part->data + own.begin, own, to->data);
    }
  };
  plan.add(std::move(step));
}

void add_one_hot(Plan& plan, Buffer* indices, Buffer* to) {
  const int64_t depth = to->size / indices->size;
  const Step step = {.kernel = "one hot", .reads = {indices}, .writes = {to}};
  add_row_loop(plan, step, indices->size, depth, [=](int64_t row, float*) {
    const int32_t index = load_integer(indices->data + row);
    std::fill_n(to->data + row * depth, depth, 0.0F);
    if (index >= 0 && index < depth) to->data[row * depth + index] = 1;
  });
}

void add_top_k(Plan& plan, Buffer* from, int64_t size, int64_t k, Buffer* values, Buffer* indices) {
  const Step step = {.kernel = "top k", .reads = {from}, .writes = {values, indices}, .scratch = size};
  add_row_loop(plan, step, from->size / size, size, [=](int64_t row, float* scratch) {
    const float* x = from->data + row * size;
    auto* order = reinterpret_cast<int32_t*>(scratch);
    std::iota(order, order + size, 0);
    std::partial_sort(order, order + k, order + size, [x](int32_t a, int32_t b) {
      return ranks_higher(x[a], x[b]) || (a < b && !ranks_higher(x[b], x[a]));
    });
    for (int64_t i = 0; i < k; ++i) {
      values->data[row * k + i] = x[order[i]];
      store_integer(order[i], indices->data + row * k + i);
    }
  });
}

void add_cross_entropy(Plan& plan, Buffer* logits, Buffer* targets, Buffer* losses) {
  const int64_t classes = logits->size / losses->size;
  const int64_t padded = round_up(classes, kBlock);
  const Step step = {
      .kernel = "cross entropy", .reads = {logits, targets}, .writes = {losses}, .scratch = 2 * padded};
  add_row_loop(plan, step, losses->size, 8 * classes, [=](int64_t row, float* scratch) {
    const float* x = logits->data + row * classes;
    const float* wanted = targets->data + row * classes;
    float *shifted = scratch, *terms = scratch + padded;
    std::fill_n(shifted, padded, largest_of(x, classes));
    apply_elementwise(Op::Sub, x, shifted, nullptr, shifted, classes);
    apply_elementwise(Op::Exp, shifted, nullptr, nullptr, terms, classes);
    const float log_total = std::log(long_sum_of(terms, classes));
    apply_elementwise(Op::Mul, wanted, shifted, nullptr, terms, classes);
    losses->data[row] = log_total * long_sum_of(wanted, classes) - long_sum_of(terms, classes);
  });
}

void add_random_uniform(Plan& plan, Buffer* key, Buffer* rows, uint32_t stream, Buffer* to) {
  const int64_t size = to->size / rows->size;
  const Step step = {.kernel = "random", .reads = {key, rows}, .writes = {to}};
  add_row_loop(plan, step, rows->size, 16 * size, [=](int64_t row, float*) {
    const auto word = [](const float* at) { return static_cast<uint32_t>(load_integer(at)); };
    const std::array<uint32_t, 2> words = {word(key->data) ^ stream, word(key->data + 1)};
    const uint32_t example = word(rows->data + row);
    float* values = to->data + row * size;
    for (uint32_t i = 0; i < size; ++i)
      values[i] = static_cast<float>(threefry(words, {example, i})[0] >> 8) * 0x1p-24F;
  });
}

}  // namespace resnet::cpu
