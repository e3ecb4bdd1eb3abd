#pragma once

#include "checkpoint/checkpoint.h"
#include "core/matrix.h"
#include "resnet/model.h"
#include "runtime/passes/forward_pass.h"
#include "tasks/metrics.h"

namespace resnet {

/// One output of a model, for each image of a split that could be decoded.
struct OutputRows {
  Matrix rows;
  std::vector<int64_t> examples;  ///< each row's place in the split
};

/// A trained model on a device, for work that needs all of a split's outputs at once. The references must
/// outlive it.
class ModelPass {
 public:
  /// Takes the weights to `backend`.
  ModelPass(const Checkpoint& model, Backend& backend, int loader_threads, const Monitor& monitor);

  /// `graph` has the model's variables. Where the output depends on an image only through its features, those
  /// go through the store. Throws Error if an output is not finite, and Interrupted.
  OutputRows run(const Graph& graph, const char* output, const DataSplit& split,
                 const Preprocessing& preprocessing, std::string_view activity) const;
  /// `model` is the one that was given, perhaps with another calibration.
  Metrics score(const CheckpointInfo& model, DType dtype, const DataSplit& split,
                const Preprocessing& preprocessing, const Model& custom) const;

 private:
  void run_through_store(const Graph& graph, const Graph& classifier, const char* output,
                         const DataSplit& split, const Preprocessing& preprocessing,
                         const ForwardPass::Visitor& visit) const;

  Backend& backend_;
  int loader_threads_;
  const Monitor& monitor_;
};

}  // namespace resnet
