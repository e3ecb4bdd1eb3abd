#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "resnet/activations.h"
#include "resnet/input.h"
#include "resnet/layers.h"
#include "resnet/transformer.h"

/// Defining a model, and running the `resnet` commands on it.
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
  /// Optional: a float32 scalar that training adds to the loss, such as a penalty on activations.
  Value penalty;
};

/// Builds a network on normalised float32 images [kBatch, H, W, C]. It is called several times, for training
/// and for inference (see `Scope::training`), and must name the same variables each time.
using ModelFunction = std::function<ModelOutputs(Scope scope, Value images, const ModelContext& context)>;

/// Gives each example's training loss, [kBatch], from logits and targets of [kBatch, classes]. The targets
/// are one-hot, or with --task multilabel 1 for each label that applies, after any label smoothing.
/// With --task regression, both are in standard units. Evaluation's `loss` stays the task's
/// own.
using LossFunction = std::function<Value(Value logits, Value targets)>;

/// Scores one validation example of one label. Its mean over all of them is printed, logged and in --json.
using MetricFunction = std::function<double(std::span<const float> logits, int label)>;

/// What a hook is told.
struct Event {
  enum class Kind { Step, Evaluation };
  Kind kind = Kind::Step;
  int64_t step = 0;  ///< how many steps were done
  /// After a step: loss, accuracy and learning_rate. After an evaluation: loss, accuracy, accuracy_top_5 and
  /// the model's metrics.
  std::map<std::string, double> values;
  /// Set it to end the run with an evaluation and a checkpoint. A GPU or TPU first finishes the steps it has
  /// begun.
  bool stop = false;
};
/// Called in order, on the training thread of every rank. An exception fails the run.
using Hook = std::function<void(Event& event)>;

/// A flag of your own, for the commands that call your functions. It sets `*target` before any is called.
/// A run records it, and refuses to resume with another value.
struct Option {
  std::string name;
  std::variant<bool*, int*, double*, std::string*> target;
  std::string help;
};

/// Every part is optional.
struct Model {
  /// Recorded in checkpoints, so that one model or loss never resumes another's run.
  std::string name;
  /// In place of the built-in and pretrained networks.
  ModelFunction function;
  /// In place of the data that the flags name.
  InputFunction input;
  /// In place of the softmax cross-entropy.
  LossFunction loss;
  std::map<std::string, MetricFunction> metrics;
  std::vector<Hook> hooks;
  std::vector<Option> options;
  /// Values for flags of `train` that are left out, such as {"optimizer", "adam"}. What a resumed run has
  /// recorded comes before them.
  std::map<std::string, std::string> defaults;
};

/// Runs a `resnet` command line with the built-in networks. Prints its own messages, throws nothing, and
/// returns the exit status: 0, 1 for a failure, 2 for wrong usage, or 128 plus the signal that stopped it.
int main(int argc, const char* const* argv);

/// The same, with the parts of `model`. Its checkpoints work with the stock command too.
int main(int argc, const char* const* argv, const Model& model);

}  // namespace resnet
