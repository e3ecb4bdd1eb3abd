// Elementwise operators, fused. Scratch memory is [terms, kStretch].
//   task: a run of elements
//     for each stretch of the run
//       for each term:  load or compute it into its row of scratch
//       store the terms that are outputs
#include "backends/cpu/kernels/formula.h"

#include <algorithm>

#include "backends/cpu/kernels/small_ops.h"
#include "backends/cpu/simd/arrays.h"
#include "backends/cpu/simd/runs.h"
#include "core/dtype.h"

namespace resnet::cpu {
namespace {

// Each term is evaluated this many elements at a time, so that a dozen terms stay in the nearest cache.
constexpr int64_t kStretch = 256;

double exact_operator(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Max: return std::max(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Equal: return a == b ? 1 : 0;
    case Op::Less: return a < b ? 1 : 0;
    case Op::LessEqual: return a <= b ? 1 : 0;
    default: return a;  // Cast
  }
}

// Casts and integers, which are rare enough to go one by one through double.
void apply_exactly(const Term& term, const float* a, const float* b, float* to, int64_t count) {
  const auto read = [&](const float* at) -> double {
    return term.operand_dtype == DType::I32 ? load_integer(at) : double{*at};
  };
  for (int64_t i = 0; i < count; ++i) {
    const double value = round_to(term.dtype, exact_operator(term.op, read(a + i), read(b + i)));
    if (term.dtype == DType::I32) {
      store_integer(static_cast<int32_t>(value), to + i);
    } else {
      to[i] = static_cast<float>(value);
    }
  }
}

// A term that repeats within a block is gathered once for a task, and read from wherever a stretch begins.
int64_t short_period(const Term& term) {
  return term.view && term.view->period() <= kBlock ? term.view->period() : 0;
}

class Evaluation {
 public:
  Evaluation(const std::vector<Term>& terms, float* scratch) : terms_(terms), scratch_(scratch) {}

  void run(Range elements, int64_t task) {
    for (size_t t = 0; t < terms_.size(); ++t) {
      const Term& term = terms_[t];
      if (const int64_t period = short_period(term); term.view && period > 0)
        term.view->gather(term.input->at(0), {0, std::min(kStretch, elements.size()) + period}, slot(t));
      if (term.sum != nullptr) total(t) = 0;
    }
    for (start_ = elements.begin; start_ < elements.end; start_ += kStretch) {
      const int64_t count = std::min(kStretch, elements.end - start_);
      for (size_t t = 0; t < terms_.size(); ++t) evaluate(t, count);
      // Only now, since an output may share its memory with an input.
      for (size_t t = 0; t < terms_.size(); ++t) {
        if (terms_[t].output != nullptr) store_runs(values(t), 0, 1, count, terms_[t].output->at(start_), 0);
      }
    }
    for (size_t t = 0; t < terms_.size(); ++t) {
      if (terms_[t].sum != nullptr) terms_[t].sum->data[task] = static_cast<float>(total(t));
    }
  }

  static constexpr int64_t kSlot = kStretch + 2 * kBlock;

 private:
  float* slot(size_t t) const { return scratch_ + t * kSlot; }
  double& total(size_t t) const { return *reinterpret_cast<double*>(slot(t) + kStretch + kBlock); }
  const float* values(size_t t) const {
    const Term& term = terms_[t];
    if (const int64_t period = short_period(term); period > 1) return slot(t) + start_ % period;
    const bool is_in_place = term.input != nullptr && !term.view && term.input->element == Element::F32;
    return is_in_place ? term.input->data + start_ : slot(t);
  }

  void evaluate(size_t t, int64_t count) const {
    const Term& term = terms_[t];
    if (term.input == nullptr) {
      const auto operand = [&](size_t i) { return values(term.operands[i < term.operands.size() ? i : 0]); };
      if (term.op == Op::Cast && term.dtype == DType::BF16 && term.operand_dtype != DType::I32) {
        round_to_bf16(operand(0), count, slot(t));
      } else if (term.op == Op::Cast || term.operand_dtype == DType::I32) {
        apply_exactly(term, operand(0), operand(1), slot(t), count);
      } else {
        apply_elementwise(term.op, operand(0), operand(1), operand(2), slot(t), count);
      }
    } else if (!term.view) {
      as_floats(term.input->at(start_), count, slot(t));
    } else if (short_period(term) == 0) {
      term.view->gather(term.input->at(0), {start_, start_ + count}, slot(t));
    }
    if (term.sum != nullptr) total(t) += sum_of(values(t), count);
  }

  const std::vector<Term>& terms_;
  float* scratch_;
  int64_t start_ = 0;
};

}  // namespace

void add_formula(Plan& plan, const std::vector<Term>& given_terms, int64_t count) {
  const int64_t tasks = plan.tasks_for(count, kLeastTaskElements);
  std::vector<Term> terms = given_terms;
  Step step = {.kernel = "elementwise", .tasks = tasks, .scratch = std::ssize(terms) * Evaluation::kSlot};
  std::vector<Buffer*> read_elsewhere;
  for (Term& term : terms) {
    if (term.view && term.view->is_identity() && count > 1) term.view.reset();
    if (term.sum != nullptr && tasks > 1) term.sum = plan.allocate(tasks);
    const bool in_step = !term.view || count == 1;
    if (term.input != nullptr)
      (in_step && term.output == nullptr ? step.overwritable : read_elsewhere).push_back(term.input);
    step.reads.push_back(term.input);
    step.writes.insert(step.writes.end(), {term.output, term.sum});
    step.flops += term.input == nullptr ? static_cast<double>(count) : 0;
  }
  for (Buffer* buffer : read_elsewhere) std::erase(step.overwritable, buffer);
  step.run = [terms, count, tasks](int64_t task, float* scratch) {
    Evaluation(terms, scratch).run(Range{0, count}.piece(task, tasks, kBlock), task);
  };
  plan.add(std::move(step));
  for (size_t t = 0; t < terms.size(); ++t) {
    if (terms[t].sum != given_terms[t].sum)
      add_reduction(plan, Op::ReduceSum, terms[t].sum, tasks, 1, given_terms[t].sum);
  }
}

Buffer* add_gather(Plan& plan, Buffer* from, const View& view, int64_t count) {
  Buffer* to = plan.allocate(count, from->element);
  add_formula(plan, {{.input = from, .view = view, .output = to}}, count);
  return to;
}

void add_copy(Plan& plan, Buffer* from, Buffer* to) {
  add_formula(plan, {{.input = from, .output = to}}, to->size);
}

}  // namespace resnet::cpu
