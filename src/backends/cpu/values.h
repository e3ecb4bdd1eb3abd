#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "backends/cpu/half_values.h"
#include "backends/cpu/kernels/formula.h"
#include "backends/cpu/simd/rows.h"
#include "graph/graph.h"

namespace resnet::cpu {

/// A kernel that has not been added to the plan yet, so that the operators after it can still join its Sink.
struct Deferred {
  std::function<void(Sink& sink, Buffer* filter_scale)> add;
  Sink sink;
  bool takes_filter_scale = false;
  Buffer* filter_scale = nullptr;
  std::string scope;
};

/// What stands for each value of a graph while it is being lowered. A value is stored only when something
/// asks for its buffer. Until then it may be a Source, a Deferred kernel, or a term of an open formula, and
/// all fusion comes from consumers taking it in one of those forms.
class Values {
 public:
  Values(const Graph& graph, Plan& plan);

  /// True for nodes whose output is their input under another name.
  bool is_alias(const Node& node) const;
  /// The node that computes the value, past any aliases.
  const Node& producer(ValueId id) const { return graph_.producer(roots_[id]); }

  /// Stores the value now if it is not stored yet. It may be BF16.
  Buffer* stored(ValueId id);
  /// The same for a kernel that takes only floats, which may cost a copy.
  Buffer* buffer(ValueId id);
  /// Allocates the buffer of a value that the caller is about to compute as floats.
  Buffer* define(ValueId id) { return slot(id).buffer = plan_.allocate(size(id)); }
  /// The same for a caller that can also write BF16.
  Buffer* define_stored(ValueId id) { return slot(id).buffer = plan_.allocate(size(id), slot(id).element); }
  void define(ValueId id, Buffer* buffer) { slot(id).buffer = buffer; }
  /// The same for an input. Images stay bytes, which a formula can read as they are.
  Buffer* define_input(ValueId id);

  /// The cheapest way to read the value as rows.
  Source source(ValueId id);
  Source stored_source(ValueId id) { return {.channels = channels(id), .x = stored(id)}; }
  /// The value's formula, if it has one, whether or not it is also stored.
  const Source& lazy(ValueId id) { return slot(id).lazy; }
  void define_lazy(ValueId id, const Source& source) { slot(id).lazy = source; }

  void defer(ValueId id, Deferred kernel);
  /// The kernel that will make the value, if the caller is the value's only user and may change that kernel.
  Deferred* open_kernel(ValueId id);
  /// Takes the open kernel, or makes one that copies the value's source.
  Deferred take_kernel(ValueId id, bool open);
  /// Stores the value, and gathers the sums that `request` names on the way if that is still possible.
  Sink sums_of(ValueId id, const Sink& request);

  /// Adds an elementwise node to the formula of its inputs.
  void add_elementwise(const Node& node);
  /// Makes `sum` the sum of all elements of `id`, if that is a term of an open formula.
  bool sum_in_formula(ValueId id, ValueId sum);

 private:
  struct Slot {
    int uses = 0;
    Element element = Element::F32;  // that its buffer is to have
    Buffer* buffer = nullptr;
    Buffer* floats = nullptr;  // a copy of a BF16 buffer
    Buffer* bytes = nullptr;   // an input as it came, of which `buffer` is a copy
    Source lazy;
    std::optional<Deferred> deferred;
    int formula = -1;
  };
  // Nodes of one size that will run as one pass. Those of a merged formula move to the one that took it in.
  struct Formula {
    int64_t count = 0;
    std::vector<const Node*> nodes;
    std::map<ValueId, ValueId> sums;
    std::string scope;
  };

  Slot& slot(ValueId id) { return slots_[roots_[id]]; }
  int64_t size(ValueId id) const { return element_count(graph_.type(id).shape); }
  int64_t channels(ValueId id) const { return graph_.type(id).shape.back(); }
  Sink add_deferred(ValueId id);
  int open_formula_of(ValueId id, int64_t count);
  void merge_formula(int from, int into);
  void close_formula(int index);

  const Graph& graph_;
  Plan& plan_;
  HalfValues halves_;
  std::vector<ValueId> roots_;
  std::vector<Slot> slots_;
  std::vector<Formula> formulas_;
};

}  // namespace resnet::cpu
