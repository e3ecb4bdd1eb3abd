// Matrix products.
#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Types matmul_types(const Types& in, const Attrs& attrs) {
  const auto [transpose_a, transpose_b] = std::get<MatMulAttrs>(attrs);
  expect_one_float_type(in, 2);
  Shape a = in[0].shape;
  Shape b = in[1].shape;
  expect(a.size() == 2 && b.size() == 2, "two matrices");
  if (transpose_a) std::swap(a[0], a[1]);
  if (transpose_b) std::swap(b[0], b[1]);
  expect(a[1] == b[0], "equal inner sizes");
  return {{in[0].dtype, {a[0], b[1]}}};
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
