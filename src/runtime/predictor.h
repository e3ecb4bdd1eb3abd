#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "checkpoint/serving_file.h"
#include "core/spare_pools.h"
#include "graph/backend.h"
#include "runtime/test_time_views.h"
#include "tasks/task.h"

namespace resnet {

/// Runs a checkpoint's calibrated graph on any number of images at a time. Several threads take turns.
class Predictor {
 public:
  /// Moves the weights to `backend`, which then serves this model alone. Throws Error if the model has a
  /// probe and fails it. An empty `dtype` is auto: see runtime/precision.h. The probe and the evidence are
  /// always computed in float32.
  Predictor(Checkpoint checkpoint, std::unique_ptr<Backend> backend, std::optional<DType> dtype);

  const CheckpointInfo& model() const { return model_; }
  const Task& task() const { return task_; }
  DType dtype() const { return dtype_; }
  /// It holds the model's weights. Nothing may run on it while another thread uses the Predictor.
  Backend& backend() { return *backend_; }
  /// Threads that prepare its images.
  SparePools& decoders() { return decoders_; }
  /// The length of an image's embedding; 0 if the model names no features.
  int64_t feature_count() const;

  /// Room for `count` images. `preprocess` fills each `example_bytes` of it, from any threads.
  Tensor make_batch(int64_t count) const;

  struct Outputs {
    Tensor logits;                           ///< F32 [count, classes]
    Tensor features;                         ///< F32 [count, feature_count()], or empty
    std::vector<Familiarity> familiarities;  ///< for each image; empty unless the model is calibrated for it

    std::optional<Familiarity> familiarity(int64_t row) const {
      return familiarities.empty() ? std::nullopt : std::optional(familiarities[row]);
    }
  };
  /// Pads `images` to a power of two on each device. Each such size is compiled at its first use.
  /// With `views`, the outputs are their mean.
  Outputs run(const Tensor& images, const Views& views = {});

  /// Compiles for these numbers of images, and frees all that only another number, or another call than
  /// `run`, would need.
  void keep_only_batches_of(const std::vector<size_t>& counts);

  /// Whether the model's answers depend on an image only through its features.
  bool has_separate_classifier() const;
  /// The same outputs from `features`, F32 [count, feature_count()]. Only for such a model.
  Outputs run_classifier(const Tensor& features);

  /// `Task::decide`, under the model's thresholds.
  std::vector<RankedClass> decide(std::span<const float> logits, int top_k) const {
    return task_.decide(logits, top_k, model_.calibration.thresholds);
  }

  /// Where each image has its evidence for the class of that index: see runtime/evidence.h.
  Tensor evidence(const Tensor& images, const std::vector<int>& classes);

  /// A made-up image, and what the model gives for it here. Only for a Predictor in F32.
  Probe make_probe();

 private:
  /// A graph, and its program for each size of batch so far.
  struct Programs {
    Graph graph;
    std::map<int64_t, std::unique_ptr<Program>> by_batch;
  };

  Graph graph_in(DType dtype) const;
  int64_t batch_on_replica(int64_t count) const;
  Program& program_for(Programs& programs, int64_t count);
  /// Every input and output has a row for each example. Call it holding `turn_`.
  TensorMap run_padded(Programs& programs, TensorMap inputs);
  Outputs outputs_of(const TensorMap& results) const;
  void require_passes(const Probe& probe, const std::string& path);

  CheckpointInfo model_;
  const Task& task_;
  std::unique_ptr<Backend> backend_;
  DType dtype_;
  Programs inference_;
  std::optional<Programs> classifier_, explanation_;
  std::mutex turn_;
  SparePools decoders_;
};

/// Row `index` of a float32 tensor. Empty if the tensor is.
std::span<const float> row_of(const Tensor& tensor, int64_t index);

/// The bytes of one example of a batch.
std::span<std::byte> example_bytes(Tensor& batch, int64_t index);

}  // namespace resnet
