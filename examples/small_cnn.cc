// A network that is no ResNet, with all the commands and flags of `resnet`:
//   small_cnn train --data_dir /usr/share/datasets/fashion-mnist --model_dir run --train_epochs 1
//   resnet eval --model_dir run

#include <resnet/model.h>

namespace {

using namespace resnet;

ModelOutputs small_cnn(const Scope& scope, Value images, const ModelContext& context) {
  const BatchNormLayer norm = {.decay = context.batch_norm_decay};
  Value x = images;
  for (const int filters : {16, 32}) {
    const Scope block = scope / ("block" + std::to_string(filters));
    x = conv(block / "conv", x, {.size = 3, .filters = filters});
    x = max_pool(relu(batch_norm(block / "norm", x, norm)));
  }
  x = dense(scope / "hidden", flatten(x), {.units = 128, .bias = false});
  const Value features = relu(batch_norm(scope / "hidden_norm", x, norm));
  const Value kept = dropout(scope / "dropout", features, 0.2);
  return {.logits = dense(scope / "classifier", kept, {.units = context.classes}), .features = features};
}

}  // namespace

int main(int argc, char** argv) {
  return resnet::main(argc, argv, {.name = "small_cnn", .function = small_cnn});
}
