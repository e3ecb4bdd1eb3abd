#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernels/view.h"
#include "graph/node.h"

namespace resnet::cpu {

/// One line of a formula: a load from `input`, or `op` on earlier terms.
struct Term {
  Buffer* input = nullptr;
  std::optional<View> view;  ///< of `input`

  Op op = Op::Input;
  std::vector<int> operands;
  DType operand_dtype = DType::F32, dtype = DType::F32;

  Buffer* output = nullptr;  ///< receives the term's elements, if not null
  Buffer* sum = nullptr;     ///< receives their sum, if not null
};

/// Evaluates any number of elementwise operators over `count` elements in one pass over memory.
void add_formula(Plan& plan, const std::vector<Term>& terms, int64_t count);

/// A new buffer of the same Element, holding `count` elements of `from`, as `view` sees them.
Buffer* add_gather(Plan& plan, Buffer* from, const View& view, int64_t count);

/// Copies all of `from` to `to`.
void add_copy(Plan& plan, Buffer* from, Buffer* to);

}  // namespace resnet::cpu
