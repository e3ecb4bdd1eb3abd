#include "graph/backend.h"

#include "core/error.h"

namespace resnet {

const Tensor& checked_input(const TensorMap& inputs, const std::string& name, const Type& type) {
  const auto found = inputs.find(name);
  if (found == inputs.end()) fail("the program needs the input '{}', {}", name, to_string(type));
  const Tensor& given = found->second;
  if (given.dtype() != type.dtype || given.shape() != type.shape) {
    fail("input '{}' must be {}, not {}", name, to_string(type),
         to_string(Type{given.dtype(), given.shape()}));
  }
  return given;
}

}  // namespace resnet
