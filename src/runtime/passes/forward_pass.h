#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/loader/loader.h"
#include "graph/backend.h"
#include "runtime/monitor.h"
#include "runtime/test_time_views.h"

namespace resnet {

/// A graph of one input, compiled to give one of its outputs for every example of a pass.
/// With several ranks, each computes its own batches and all see every row, in order.
class ForwardPass {
 public:
  /// `row` is the output for example `index`.
  using Visitor = std::function<void(std::span<const float> row, int64_t index)>;

  /// `batch_size` is for each replica.
  ForwardPass(Backend& backend, const Graph& graph, std::string output, int64_t batch_size,
              DType dtype = DType::F32);

  Group& group() const { return group_; }
  /// The size that this rank's batches must have.
  int64_t batch_size() const { return batch_size_; }
  /// The length of a row.
  int64_t width() const { return width_; }

  /// The input must then be images, and a row is the views' mean.
  void use_views(Views views) { views_ = std::move(views); }

  /// Passes over padding and skipped examples. Progress counts up to `examples`. Throws Interrupted.
  void run(const BatchSource& batches, const Visitor& visit, std::string_view activity, int64_t examples,
           const Monitor& monitor);
  /// The rows for one batch of this rank's, which the other ranks do not get to see.
  Tensor run_batch(const Tensor& input) { return start(input)().at(output_); }

 private:
  PendingOutputs start(const Tensor& input);

  Group& group_;
  std::string input_, output_;
  int64_t batch_size_, width_;
  Views views_;
  std::unique_ptr<Program> program_;
};

}  // namespace resnet
