// A residual network with squeeze-and-excitation (Hu et al. 2018), made of the library's layers alone.
#include <resnet/model.h>

namespace {

using namespace resnet;

// Scales each channel by a gate that is computed from the means of all of them.
Value squeeze_excite(const Scope& scope, Value x) {
  const int64_t channels = x.shape()[3];
  const Value squeezed = relu(dense(scope / "squeeze", global_mean(x), {.units = channels / 4}));
  const Value gates = sigmoid(dense(scope / "excite", squeezed, {.units = channels}));
  return x * reshape(gates, {kBatch, 1, 1, channels});
}

ModelOutputs network(const Scope& scope, Value images, const ModelContext& context) {
  const auto conv_bn = [&](const Scope& layer, Value x, const ConvLayer& shape) {
    return batch_norm(layer / "norm", conv(layer / "conv", x, shape), {.decay = context.batch_norm_decay});
  };
  Value x = relu(conv_bn(scope / "stem", images, {.filters = 16}));
  for (const int filters : {32, 64}) {
    const Scope block = scope / ("block" + std::to_string(filters));
    Value y = relu(conv_bn(block / "first", x, {.filters = filters, .stride = 2}));
    y = squeeze_excite(block, conv_bn(block / "second", y, {.filters = filters}));
    x = relu(y + conv_bn(block / "shortcut", x, {.size = 1, .filters = filters, .stride = 2}));
  }
  const Value features = global_mean(x);
  return {dense(scope / "classifier", features, {.units = context.classes}), features};
}

}  // namespace

int main(int argc, char** argv) { return resnet::main(argc, argv, {"squeeze_excite", network}); }
