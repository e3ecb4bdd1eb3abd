// Attention, a strip of queries at a time, so that the score matrix is never whole. A strip's weights are
// held as [keys, queries]: each query has a lane, and its softmax runs down a column.
//
//   task: a run of heads; or going forward, where heads are too few, some queries of one
//     for each head, and each strip of its queries
//       weights = softmax(k q^T)
//       forward:  y[strip] = weights^T v
//       gradient:  dv += weights dy;  dscores = softmax'(v dy^T);  dk += dscores q;  dq[strip] = dscores^T k
#include "backends/cpu/kernels/layers/attention.h"

#include <cmath>

#include "backends/cpu/kernels/layers/matrices.h"
#include "backends/cpu/simd/normalize.h"
#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

// As wide as the widest register tile.
constexpr int64_t kStripQueries = 4 * kBlock;
constexpr int64_t kWeightStride = skewed_stride(kStripQueries);

enum Part { kQueries, kKeys, kValues, kParts };

// Where things lie: a head in the tensors, and a task's matrices in its scratch memory.
struct Layout : Attention {
  std::string name() const { return kernel->operand == Element::BF16 ? "bf16 attention" : "attention"; }
  int64_t width() const { return heads * head_size; }
  int64_t sum_stride() const { return skewed_stride(head_size); }
  float scale() const { return static_cast<float>(1 / std::sqrt(head_size)); }

  /// Heads are numbered through the whole batch. `parts` is 3 for qkv and its gradient, and 1 for y and its.
  int64_t offset(int64_t head, int64_t part, int64_t parts) const {
    return (head / heads * tokens * parts + part) * width() + head % heads * head_size;
  }
  Matrix matrix(const Buffer* tensor, int64_t head, int64_t part, int64_t parts) const {
    return {tensor->at(offset(head, part, parts)), tokens, head_size, parts * width()};
  }
  Matrix input(int64_t head, Part part) const { return matrix(qkv, head, part, kParts); }

  int64_t packed_head() const { return PackedMatrix::size_for(tokens, head_size); }
  int64_t packed_strip() const {
    return std::max(PackedMatrix::size_for(head_size, kStripQueries),
                    PackedMatrix::size_for(kStripQueries, head_size));
  }
  int64_t weights() const { return tokens * kWeightStride; }
  int64_t strip_sums() const { return kStripQueries * sum_stride(); }
  int64_t head_sums() const { return tokens * sum_stride(); }
  int64_t spare() const { return Multiplier::spare_for(tokens, std::max(head_size, kStripQueries)); }
  int64_t forward_scratch() const {
    return spare() + packed_head() + packed_strip() + weights() + strip_sums();
  }
  int64_t gradient_scratch() const { return forward_scratch() + weights() + 2 * head_sums(); }

  /// Of lanes, in one product over a whole head.
  int64_t multiply_adds() const { return tokens * whole_blocks(tokens) * kernel->lanes(head_size); }
  double flops(int products) const {
    return 2.0 * products * static_cast<double>(batch * heads * tokens) *
           static_cast<double>(tokens * head_size);
  }
};

class Task {
 public:
  Task(const Layout& layout, float* scratch)
      : a_(layout),
        products_(*layout.kernel, scratch),
        packed_head_(scratch + a_.spare()),
        packed_strip_(packed_head_ + a_.packed_head()),
        weights_(packed_strip_ + a_.packed_strip()),
        sums_(weights_ + a_.weights()) {}

  static constexpr int kForwardProducts = 2;
  static constexpr int kGradientProducts = 5;

  /// Fetches a head's inputs during the products of the one before.
  void look_ahead(int64_t head, Range own, const Buffer* dy) {
    products_.lookahead.clear();
    if (head < own.end) {
      for (const Part part : {kQueries, kKeys, kValues}) look_ahead_to(a_.input(head, part));
      if (dy != nullptr) look_ahead_to(a_.matrix(dy, head, 0, 1));
    }
    products_.lookahead.spread_over(a_.multiply_adds() *
                                    (dy != nullptr ? kGradientProducts : kForwardProducts));
  }

  void forward(int64_t head, Range queries, const Buffer* y) {
    const PackedMatrix values = products_.pack(a_.input(head, kValues), packed_head_);
    for (int64_t first = queries.begin; first < queries.end; first += kStripQueries) {
      const Range strip = {first, std::min(first + kStripQueries, queries.end)};
      products_.multiply(weigh(head, strip).transposed(), values, sums_, a_.sum_stride(), false);
      store(sums_, strip, y, a_.offset(head, 0, 1), 1);
    }
  }

  void backward(int64_t head, const Buffer* all_dy, const Buffer* dqkv) {
    float* dscores = sums_ + a_.strip_sums();
    float* dkeys = dscores + a_.weights();
    float* dvalues = dkeys + a_.head_sums();
    const PackedMatrix keys = products_.pack(a_.input(head, kKeys), packed_head_);
    for (int64_t first = 0; first < a_.tokens; first += kStripQueries) {
      const Range strip = {first, std::min(first + kStripQueries, a_.tokens)};
      const Matrix dy = a_.matrix(all_dy, head, 0, 1).some_rows(strip);
      const Matrix queries = a_.input(head, kQueries).some_rows(strip);
      const Matrix weights = weigh(head, strip);
      products_.multiply(weights, products_.pack(dy, packed_strip_), dvalues, a_.sum_stride(), first > 0);
      products_.multiply(a_.input(head, kValues), products_.pack(dy.transposed(), packed_strip_), dscores,
                         kWeightStride, false);
      softmax_gradient_columns(columns(dscores, strip), weights_, a_.scale());
      const Matrix slopes = {dscores, a_.tokens, strip.size(), kWeightStride};
      products_.multiply(slopes, products_.pack(queries, packed_strip_), dkeys, a_.sum_stride(), first > 0);
      products_.multiply(slopes.transposed(), keys, sums_, a_.sum_stride(), false);
      store(sums_, strip, dqkv, a_.offset(head, kQueries, kParts), kParts);
    }
    store(dkeys, {0, a_.tokens}, dqkv, a_.offset(head, kKeys, kParts), kParts);
    store(dvalues, {0, a_.tokens}, dqkv, a_.offset(head, kValues, kParts), kParts);
  }

 private:
  Columns columns(float* data, Range strip) const {
    return {data, a_.tokens, ceil_div(strip.size(), kBlock), kWeightStride};
  }

  void look_ahead_to(const Matrix& matrix) {
    products_.lookahead.add(matrix.data, matrix.columns, matrix.rows, matrix.row_stride);
  }

  Matrix weigh(int64_t head, Range strip) {
    const PackedMatrix queries =
        products_.pack(a_.input(head, kQueries).some_rows(strip).transposed(), packed_strip_);
    products_.multiply(a_.input(head, kKeys), queries, weights_, kWeightStride, false);
    softmax_columns(columns(weights_, strip), a_.scale());
    return {weights_, a_.tokens, strip.size(), kWeightStride};
  }

  void store(const float* sums, Range tokens, const Buffer* tensor, int64_t offset, int64_t parts) const {
    const int64_t stride = parts * a_.width();
    store_runs(sums, a_.sum_stride(), tokens.size(), a_.head_size, tensor->at(offset + tokens.begin * stride),
               stride);
  }

  const Layout& a_;
  Multiplier products_;
  float* packed_head_;
  float* packed_strip_;
  float* weights_;
  float* sums_;
};

// Completes and adds `step`, which calls `visit(task, head)` for every head.
template <class Visit>
void add_head_loop(Plan& plan, Step step, const Layout& layout, const Buffer* dy, Visit visit) {
  // With several heads to a task, all but the first are fetched ahead.
  constexpr int64_t kWantedHeads = 3;
  const int64_t heads = layout.batch * layout.heads;
  step.tasks = std::max(plan.tasks_for(heads, kWantedHeads), std::min<int64_t>(heads, plan.threads));
  step.run = [=, tasks = step.tasks](int64_t index, float* scratch) {
    const Range own = Range{0, heads}.piece(index, tasks);
    Task task(layout, scratch);
    for (int64_t head = own.begin; head < own.end; ++head) {
      task.look_ahead(head + 1, own, dy);
      visit(task, head);
    }
  };
  plan.add(std::move(step));
}

// Into how many runs each head's queries are cut, so that the busiest thread ends soonest.
int64_t query_parts(const Plan& plan, const Layout& layout) {
  // Each run packs the head's values again, which takes as long as so many blocks of queries.
  constexpr double kPackingBlocks = 0.75;
  const int64_t heads = layout.batch * layout.heads;
  const int64_t blocks = ceil_div(layout.tokens, kBlock);
  const auto time_with = [&](int64_t parts) {
    return static_cast<double>(ceil_div(heads * parts, plan.threads)) *
           (static_cast<double>(ceil_div(blocks, parts)) + kPackingBlocks);
  };
  int64_t best = 1;
  for (int64_t parts = 2; parts <= std::min<int64_t>(blocks, plan.threads); ++parts) {
    if (time_with(parts) < time_with(best)) best = parts;
  }
  return best;
}

}  // namespace

void add_attention(Plan& plan, const Attention& attention, Buffer* y) {
  const Layout layout = {attention};
  Step step = {.kernel = layout.name(),
               .reads = {attention.qkv},
               .writes = {y},
               .scratch = layout.forward_scratch(),
               .flops = layout.flops(Task::kForwardProducts)};
  const Range queries = {0, layout.tokens};
  const int64_t parts = query_parts(plan, layout);
  if (parts == 1) {
    return add_head_loop(plan, step, layout, nullptr,
                         [=](Task& task, int64_t head) { task.forward(head, queries, y); });
  }
  step.tasks = layout.batch * layout.heads * parts;
  step.run = [=](int64_t index, float* scratch) {
    Task(layout, scratch).forward(index / parts, queries.piece(index % parts, parts, kBlock), y);
  };
  plan.add(std::move(step));
}

void add_attention_gradient(Plan& plan, const Attention& attention, Buffer* dy, Buffer* dqkv) {
  const Layout layout = {attention};
  const Step step = {.kernel = layout.name() + " gradient",
                     .reads = {attention.qkv, dy},
                     .writes = {dqkv},
                     .scratch = layout.gradient_scratch(),
                     .flops = layout.flops(Task::kGradientProducts)};
  add_head_loop(plan, step, layout, dy, [=](Task& task, int64_t head) { task.backward(head, dy, dqkv); });
}

}  // namespace resnet::cpu
