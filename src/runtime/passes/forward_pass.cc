#include "runtime/passes/forward_pass.h"

#include "core/error.h"
#include "data/cache/disk_cache.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"
#include "nn/body.h"

namespace resnet {

ForwardPass::ForwardPass(Backend& backend, const Graph& graph, std::string output, int64_t batch_size,
                         DType dtype)
    : group_(backend.group()),
      output_(std::move(output)),
      batch_size_(batch_size * backend.replicas()),
      width_(graph.type(graph.outputs().at(output_)).shape.at(1)) {
  const Graph needed = with_mixed_precision(as_single_replica(only_output(graph, output_)), dtype);
  if (needed.inputs().size() != 1)
    fail("the model's {} must depend on its images, and on no other input", output_);
  input_ = needed.inputs().begin()->first;
  program_ = backend.compile(needed, batch_size);
}

PendingOutputs ForwardPass::start(const Tensor& input) {
  if (views_.empty()) return program_->start({{input_, input}});
  const auto run_view = [&](const Tensor& view) { return program_->run({{input_, view}}); };
  return [means = mean_over_views(input, views_, run_view)] { return means; };
}

void ForwardPass::run(const BatchSource& batches, const Visitor& visit, std::string_view activity,
                      int64_t examples, const Monitor& monitor) {
  int64_t done = 0;
  monitor.progress({activity, done, examples});
  const auto finish = [&](const Batch& batch, const PendingOutputs& pending) {
    const Tensor own_rows = pending().at(output_);
    Packer own;
    own.put_list(batch.indices);
    own.put_list(own_rows.values<float>());
    for (const std::string& part : group_.gather(own.bytes, Patience::Limited)) {
      Unpacker in{part};
      const auto indices = in.take_list<std::vector<int64_t>>();
      const auto rows = in.take_list<std::vector<float>>();
      for (size_t row = 0; row < indices.size(); ++row) {
        if (indices[row] == Batch::kNoExample) continue;
        visit(std::span(rows).subspan(row * width_, width_), indices[row]);
        ++done;
      }
    }
    monitor.progress({activity, done, examples});
  };
  // A batch's results are read only once the next has been started, so that the device never idles.
  std::optional<Batch> previous;
  PendingOutputs previous_outputs;
  while (std::optional<Batch> batch = batches()) {
    monitor.poll();
    PendingOutputs outputs = start(batch->images);
    if (previous) finish(*previous, previous_outputs);
    previous = std::move(batch);
    previous_outputs = std::move(outputs);
  }
  if (previous) finish(*previous, previous_outputs);
}

}  // namespace resnet
