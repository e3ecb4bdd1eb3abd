#pragma once

#include <functional>
#include <string>

#include "resnet/layers.h"

/// Defining a model, and running the `resnet` commands on it.
/// Later releases add fields at the end of these structs, with defaults that change nothing.
namespace resnet {

/// What the run has settled before the model is built.
struct ModelContext {
  int64_t classes = 0;
  /// --batch_norm_decay, which by default suits the run's length. Pass it on to `batch_norm`.
  double batch_norm_decay = 0.9;
};

struct ModelOutputs {
  Value logits;  ///< [kBatch, classes]
  /// Optional: [kBatch, width], the values that the classifier reads. Embeddings and --fine_tune need them.
  Value features;
};

/// Builds a network on normalised float32 images [kBatch, H, W, C]. It is called several times, for training
/// and for inference (see `Scope::training`), and must name the same variables each time.
using ModelFunction = std::function<ModelOutputs(Scope scope, Value images, const ModelContext& context)>;

struct Model {
  /// Recorded in checkpoints, so that one model never resumes another's run.
  std::string name;
  ModelFunction function;
};

/// Runs a `resnet` command line with the built-in ResNets. Prints its own messages, throws nothing, and
/// returns the exit status: 0, 1 for a failure, 2 for wrong usage, or 128 plus the signal that stopped it.
int main(int argc, const char* const* argv);

/// The same, with `model` in place of the ResNets. Its checkpoints work with the stock command too.
int main(int argc, const char* const* argv, const Model& model);

}  // namespace resnet
