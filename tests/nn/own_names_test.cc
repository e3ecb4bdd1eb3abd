// A program for release 0.1 had to write these functions itself, and must still compile.
#include <gtest/gtest.h>
#include <resnet/model.h>

#include "graph/graph.h"

namespace {

using namespace resnet;

Value silu(Value x) { return x * sigmoid(x); }
Value gelu(Value x) { return silu(1.702 * x) / 1.702; }
Value attention(Value x, int heads) { return softmax(gelu(x) / heads); }

TEST(Headers, AProgramMayHaveItsOwnActivationsAndAttention) {
  Graph graph;
  EXPECT_EQ(attention(graph.input("x", {DType::F32, {2, 5}}), 4).shape(), (Shape{2, 5}));
}

}  // namespace
