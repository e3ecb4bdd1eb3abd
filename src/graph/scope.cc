#include "resnet/scope.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"
#include "graph/trace.h"

namespace resnet {

Scope Scope::operator/(std::string_view name) const {
  if (name.empty()) fail("in '{}': a scope or variable needs a name", path_);
  Scope child = *this;
  if (!path_.empty()) child.path_ += '/';
  child.path_ += name;
  return child;
}

Scope Scope::freeze() const {
  Scope held = *this;
  held.frozen_ = true;
  return held;
}

bool Scope::frozen() const {
  const auto covers = [&](const std::string& path) { return (path_ + "/").starts_with(path + "/"); };
  return frozen_ || std::ranges::any_of(trace_->frozen_scopes, covers);
}

bool Scope::training() const { return trace_->training && !frozen(); }

bool Scope::uses_batch_statistics() const { return training() && !trace_->holds_statistics; }

Value Scope::variable(std::string_view name, const Shape& shape, Initializer initializer, Role role) const {
  const Scope own = *this / name;
  return trace_->graph.variable({own.path_, {DType::F32, shape}, initializer, role, own.frozen()});
}

void Scope::track_average(Value variable, Value observed, double decay) const {
  if (!training()) return;
  if (variable.shape() != observed.shape() || !(decay >= 0 && decay <= 1)) {
    fail("in {}: an average needs equal shapes and a decay from 0 to 1, not {}, {} and {}", path_,
         to_string(variable.shape()), to_string(observed.shape()), decay);
  }
  trace_->averages.push_back({variable, stop_gradient(observed), decay});
}

Value Scope::random_uniform(const Shape& shape) const {
  if (shape.empty() || shape[0] != kBatch) {
    fail("in {}: random values need a shape that begins with kBatch, not {}", path_, to_string(shape));
  }
  Graph& graph = trace_->graph;
  const int draw = trace_->draws_by_scope[path_]++;
  const auto stream = static_cast<uint32_t>(mix_bits(hash_name(path_) + draw));
  const Value key = graph.input(kRandomKeyInput, {DType::I32, {2}});
  const Value rows = graph.input(kExampleIndexInput, {DType::I32, {kBatch}});
  return graph.add(Op::RandomUniform, {key, rows}, RandomAttrs{stream, {shape.begin() + 1, shape.end()}},
                   path_);
}

Value Scope::constant(const Tensor& tensor) const { return trace_->graph.constant(tensor); }

}  // namespace resnet
