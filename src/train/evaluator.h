#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "checkpoint/checkpoint.h"
#include "data/loader/loader.h"
#include "graph/backend.h"
#include "resnet/model.h"
#include "train/monitor.h"
#include "train/report/report.h"

namespace resnet {

/// Gives the next batch, or nothing at the end.
using BatchSource = std::function<std::optional<Batch>()>;

/// Each example of `split` once, in order.
BatchSource single_pass(const Split& split, const LoaderOptions& options);

/// A graph of one input, compiled to give one of its outputs for every example of a pass.
/// With several ranks, each computes its own batches and all see every row, in order.
class ForwardPass {
 public:
  /// `row` is the output for example `index`.
  using Visitor = std::function<void(std::span<const float> row, int label, int64_t index)>;

  /// `batch_size` is for each replica.
  ForwardPass(Backend& backend, const Graph& graph, std::string output, int64_t batch_size,
              DType dtype = DType::F32);

  Group& group() const { return group_; }
  /// The size that this rank's batches must have.
  int64_t batch_size() const { return batch_size_; }
  /// The length of a row.
  int64_t width() const { return width_; }

  /// Passes over padding and skipped examples. Progress counts up to `examples`. Throws Interrupted.
  void run(const BatchSource& batches, const Visitor& visit, std::string_view activity, int64_t examples,
           Monitor& monitor);

 private:
  Group& group_;
  std::string input_, output_;
  int64_t batch_size_, width_;
  std::unique_ptr<Program> program_;
};

struct Evaluation {
  int64_t step = 0;
  Metrics metrics;
  int64_t skipped = 0;                   ///< examples that could not be decoded
  std::map<std::string, double> custom;  ///< the mean of each of a model's own metrics
};

/// Scores the logits that `pass` gives for a split of `examples`. Throws Error if none is usable.
Evaluation evaluate(ForwardPass& pass, const BatchSource& batches, int64_t examples, int64_t step,
                    Monitor& monitor, const Model* custom = nullptr);

/// One line, such as "Step 391: top-1 76.50%, top-5 98.10%, loss 0.712 on 10000 images".
std::string describe(const Evaluation& evaluation);

/// The scalars that TensorBoard shows for it.
std::vector<std::pair<std::string, double>> summaries(const Evaluation& evaluation);

/// The HTML page about `model`'s score on `split`.
std::string evaluation_report(const std::string& title, const CheckpointInfo& model,
                              const Evaluation& evaluation, const Split& split, const Curves& curves);

}  // namespace resnet
