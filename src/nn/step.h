#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/backend.h"
#include "graph/trace.h"
#include "nn/network.h"
#include "nn/optimizer.h"

namespace resnet {

/// What a step is fed, beside `kImagesInput`, its objective's inputs and those of random numbers.
inline constexpr const char* kLearningRateInput = "learning_rate";  ///< F32 scalar

/// What a step reports: F32 scalars over the whole batch, from before the update.
inline constexpr const char* kLossOutput = "loss";          ///< mean weighted loss, and the model's penalty
inline constexpr const char* kAccuracyOutput = "accuracy";  ///< mean of the objective's hits
inline constexpr const char* kDecayLossOutput = "l2_loss";  ///< decay * |w|^2 / 2, summed; only with decay
/// Only with a loss scale: the scale that the step used, and 1 if its gradients overflowed, else 0.
inline constexpr const char* kLossScaleOutput = "loss_scale";
inline constexpr const char* kSkippedOutput = "skipped";

/// The loss is multiplied by a scale so that small half-precision gradients survive. A step whose gradients
/// overflow changes nothing else.
struct LossScale {
  double initial = 32768;
  /// Halve after an overflow, down to 1, and double after 2,000 steps without one.
  bool dynamic = true;
};

/// What a step minimises, as a Task defines it. Both functions go from logits to F32 [batch], and add the
/// inputs that they need to the logits' graph.
struct Objective {
  std::function<Value(Value logits)> losses;  ///< weighted already
  std::function<Value(Value logits)> hits;  ///< each example's headline score: with classes, 1 if it is right
};

struct StepOptions {
  OptimizerOptions optimizer;
  Objective objective;
  int micro_batches = 1;  ///< on each replica
  int replicas = 1;       ///< over all ranks
  std::vector<std::string> frozen_scopes;
  bool holds_statistics = false;     ///< see `Trace`
  double layer_decay = 1;            ///< see nn/layer_decay.h
  double largest_gradient_norm = 0;  ///< of all gradients together; 0 means any
  /// The body is frozen and left out, and the step takes its features in place of images. What a penalty
  /// adds for the body is then left out too.
  bool classifier_only = false;
  /// The step takes what `frozen_part` gives in place of images.
  bool from_activations = false;
  DType dtype = DType::F32;  ///< of the convolutions and products; variables stay float32
  std::optional<LossScale> loss_scale;
  double average_decay = 0;  ///< see nn/averages.h; 0 means none
  int64_t total_steps = 1;   ///< for `kProgressInput`
};

/// A training step: `accumulate` once for each micro-batch, then `apply`. With one micro-batch there is no
/// `accumulate`, and `apply` does it all.
struct StepGraphs {
  std::optional<Graph> accumulate;
  Graph apply;
  /// The model's variables and the state of training: all that a checkpoint must hold.
  std::vector<Variable> variables;
  /// Sums over micro-batches, which are zero between steps.
  std::vector<Variable> accumulators;
  StepOptions options;
};

/// Throws Error if the model fails to build or leaves nothing to train.
StepGraphs build_step(const Network& network, const StepOptions& options);

Trace training_trace(Graph& graph, const StepOptions& options);

/// The layers before the first that is trained, with their activations as `kFeaturesOutput`.
Graph frozen_part(const Network& network, const StepOptions& options);

/// Gives each variable its starting value on the back end, drawing on `threads` threads (0: every core).
void initialize_variables(Backend& backend, const std::vector<Variable>& variables, uint64_t seed,
                          int threads = 0);

/// This rank's examples of one step. The first axis of each tensor runs over micro-batches, then replicas,
/// then examples.
struct StepBatch {
  Tensor images;
  TensorMap targets;  ///< the objective's inputs, by name
};

/// A step compiled for a back end.
class TrainStep {
 public:
  /// Zeroes the accumulators. The caller sets `graphs.variables` before the first step.
  TrainStep(Backend& backend, const StepGraphs& graphs, int64_t micro_batch_size);

  /// Starts a step, as `Program::start` does. `seed` and `step` key the model's random numbers.
  /// `abandon` is asked between micro-batches. If it says yes, the result is empty and `graphs.variables` are
  /// unchanged, but no further step may be started.
  PendingOutputs start(const StepBatch& batch, double learning_rate, uint64_t seed, int64_t step,
                       const std::function<bool()>& abandon = {});

  /// Runs one step and times its kernels, as `Program::profile` does.
  std::vector<KernelProfile> profile(const StepBatch& batch, double learning_rate);

 private:
  /// The inputs of each run of a program: the last one's are `apply`'s.
  std::vector<TensorMap> feeds(const StepBatch& batch, double learning_rate, uint64_t seed,
                               int64_t step) const;

  std::unique_ptr<Program> accumulate_, apply_;
  StepOptions options_;
  int64_t rows_per_run_;
  int rank_;
};

}  // namespace resnet
