#include "graph/node.h"

#include "core/dtype.h"
#include "core/shape.h"
#include "graph/operator.h"

namespace resnet {

std::string to_string(const Type& type) { return std::string(name_of(type.dtype)) + to_string(type.shape); }

std::string_view name_of(Op op) { return operator_of(op).name; }
bool is_elementwise(Op op) { return operator_of(op).elementwise; }

}  // namespace resnet
