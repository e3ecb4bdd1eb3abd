// Matrix products.
#include <algorithm>

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Types matmul_types(const Types& in, const Attrs& attrs) {
  const auto [transpose_a, transpose_b] = std::get<MatMulAttrs>(attrs);
  expect_one_float_type(in, 2);
  Shape a = in[0].shape;
  Shape b = in[1].shape;
  expect(a.size() >= 2 && a.size() == b.size() && std::equal(a.begin(), a.end() - 2, b.begin()),
         "two matrices, or two stacks of them with equal leading axes");
  const size_t row = a.size() - 2;
  const size_t column = a.size() - 1;
  if (transpose_a) std::swap(a[row], a[column]);
  if (transpose_b) std::swap(b[row], b[column]);
  expect(a[column] == b[row], "equal inner sizes");
  a[column] = b[column];
  return {{in[0].dtype, a}};
}

Value matmul_gradient(const Backward& b, size_t input) {
  const auto [ta, tb] = b.node.as<MatMulAttrs>();
  if (input == 0) return ta ? matmul(b.x[1], b.dy, tb, true) : matmul(b.dy, b.x[1], false, !tb);
  return tb ? matmul(b.dy, b.x[0], true, ta) : matmul(b.x[0], b.dy, !ta, false);
}

}  // namespace

std::vector<Operator> products() {
  return {
      {.op = Op::MatMul,
       .name = "matmul",
       .attrs = MatMulAttrs{},
       .types = matmul_types,
       .gradient = matmul_gradient,
       .precision = Precision::Half},
  };
}

}  // namespace resnet::operators

namespace resnet {

Value matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return operators::add_node(Op::MatMul, {a, b}, MatMulAttrs{transpose_a, transpose_b});
}

}  // namespace resnet
