// Self-attention (Vaswani et al. 2017, section 3.2). Its gradient works out the scores again, so that a back
// end need never store them.
#include <cmath>

#include "graph/operators/rules.h"
#include "resnet/transformer.h"

namespace resnet::operators {
namespace {

constexpr int64_t kParts = 3;  // queries, keys and values

Type attended_type(const Type& qkv, const Attrs& attrs) {
  const int64_t heads = std::get<CountAttrs>(attrs).count;
  expect(qkv.shape.size() >= 3 && !has_batch({qkv.shape.begin() + 1, qkv.shape.end()}),
         "[N, positions..., 3 * D]");
  const int64_t width = qkv.shape.back() / kParts;
  if (qkv.shape.back() % kParts != 0 || heads < 1 || width % heads != 0)
    fail("expected a last axis of queries, keys and values that {} heads divide", heads);
  Type result = qkv;
  result.shape.back() = width;
  return result;
}

Types attention_types(const Types& in, const Attrs& attrs) {
  expect_one_float_type(in, 1);
  return {attended_type(in[0], attrs)};
}

Types attention_grad_types(const Types& in, const Attrs& attrs) {
  expect_one_float_type(in, 2);
  expect(in[0] == attended_type(in[1], attrs), "a gradient of the attention's shape");
  return {in[1]};
}

Value attention_gradient(const Backward& b, size_t) { return b.add(Op::AttentionGrad, {b.dy, b.x[0]}); }

// Every member is [N, heads, tokens, ...].
class Heads {
 public:
  Heads(Value qkv, const Attrs& attrs) : merged_(attended_type({qkv.dtype(), qkv.shape()}, attrs).shape) {
    const int64_t heads = std::get<CountAttrs>(attrs).count;
    const int64_t tokens = element_count({merged_.begin() + 1, merged_.end() - 1});
    split_ = {merged_[0], tokens, heads, merged_.back() / heads};
    queries = part(qkv, 0);
    keys = part(qkv, 1);
    values = part(qkv, 2);
    weights = softmax(widened(matmul(queries, keys, false, true)) * scale());
  }

  double scale() const { return 1 / std::sqrt(static_cast<double>(split_.back())); }
  Value split(Value x) const { return transpose(reshape(x, split_), {0, 2, 1, 3}); }
  Value merge(Value x) const { return reshape(transpose(x, {0, 2, 1, 3}), merged_); }

  Value queries, keys, values;
  Value weights;  ///< never in half precision

 private:
  Value part(Value qkv, int64_t index) const {
    Shape begin(merged_.size(), 0);
    begin.back() = index * merged_.back();
    return split(slice(qkv, begin, merged_));
  }

  Shape merged_, split_;
};

Values decompose_attention(const Values& in, const Attrs& attrs) {
  const Heads heads(in[0], attrs);
  return {heads.merge(matmul(cast(heads.weights, in[0].dtype()), heads.values))};
}

Values decompose_attention_grad(const Values& in, const Attrs& attrs) {
  const DType dtype = in[0].dtype();
  const Heads heads(in[1], attrs);
  const Value dy = heads.split(in[0]);
  const Value dweights = widened(matmul(dy, heads.values, false, true));
  const Value centred = dweights - reduce_sum(dweights * heads.weights, {-1}, true);
  const Value dscores = cast(heads.weights * centred * heads.scale(), dtype);
  const Value dqueries = matmul(dscores, heads.keys);
  const Value dkeys = matmul(dscores, heads.queries, true);
  const Value dvalues = matmul(cast(heads.weights, dtype), dy, true);
  return {concat({heads.merge(dqueries), heads.merge(dkeys), heads.merge(dvalues)}, -1)};
}

}  // namespace

std::vector<Operator> self_attention() {
  return {
      {.op = Op::Attention,
       .name = "attention",
       .attrs = CountAttrs{},
       .types = attention_types,
       .gradient = attention_gradient,
       .decomposition = decompose_attention,
       .precision = Precision::Half},
      {.op = Op::AttentionGrad,
       .name = "attention_grad",
       .attrs = CountAttrs{},
       .types = attention_grad_types,
       .decomposition = decompose_attention_grad,
       .precision = Precision::Half},
  };
}

}  // namespace resnet::operators

namespace resnet {

Value attention(Value qkv, int heads) { return operators::add_node(Op::Attention, {qkv}, CountAttrs{heads}); }

}  // namespace resnet
