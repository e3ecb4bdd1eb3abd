// The small network of the custom TPU Estimator, under that program's flags. `run` beside this file takes it
// from JPEGs to an export.
#include <resnet/model.h>

namespace {

using namespace resnet;

struct Flowers {
  int ksize1 = 5, ksize2 = 5, nfil1 = 10, nfil2 = 20;
  double dprob = 0.25;
  bool normalized = false;

  ModelOutputs operator()(const Scope& scope, Value images, const ModelContext& context) const {
    const auto stage = [&](const char* name, Value x, int size, int filters) {
      return max_pool(relu(conv(scope / name, x, {.size = size, .filters = filters, .bias = true})));
    };
    const auto norm = [&](const char* name, Value x) {
      return normalized ? batch_norm(scope / name, x, {.decay = context.batch_norm_decay, .epsilon = 1e-3})
                        : x;
    };
    const Value x = stage("conv2", stage("conv1", images, ksize1, nfil1), ksize2, nfil2);
    const Value features = relu(norm("hidden_norm", dense(scope / "hidden", flatten(x), {.units = 300})));
    const Value kept = dropout(scope / "dropout", features, dprob);
    return {norm("logits_norm", dense(scope / "classifier", kept, {.units = context.classes})), features};
  }
};

}  // namespace

int main(int argc, char** argv) {
  Flowers network;
  return resnet::main(argc, argv,
                      {.name = "flowers",
                       .function = std::cref(network),
                       .options = {{"ksize1", &network.ksize1, "The side of the first kernel."},
                                   {"ksize2", &network.ksize2, "The side of the second kernel."},
                                   {"nfil1", &network.nfil1, "The filters of the first convolution."},
                                   {"nfil2", &network.nfil2, "The filters of the second convolution."},
                                   {"dprob", &network.dprob, "The share that dropout drops."},
                                   {"batch_norm", &network.normalized, "Normalise both dense layers."}},
                       .defaults = {{"optimizer", "adam"},
                                    {"learning_rate", "0.01"},
                                    {"learning_rate_schedule", "constant"},
                                    {"warmup_epochs", "0"},
                                    {"weight_decay", "0"},
                                    {"label_smoothing", "0"},
                                    {"batch_size", "256"},
                                    {"train_steps", "100"},
                                    {"steps_per_eval", "1000"},
                                    {"image_size", "299"}}});
}
