#include "train/evaluator.h"

#include "core/error.h"
#include "data/cache/disk_cache.h"
#include "graph/mixed_precision.h"
#include "nn/body.h"
#include "train/model_facts.h"

namespace resnet {

BatchSource single_pass(const Split& split, const LoaderOptions& options) {
  return [loader = std::make_shared<Loader>(split, options)] { return loader->next(); };
}

ForwardPass::ForwardPass(Backend& backend, const Graph& graph, std::string output, int64_t batch_size,
                         DType dtype)
    : group_(backend.group()),
      output_(std::move(output)),
      batch_size_(batch_size * backend.replicas()),
      width_(graph.type(graph.outputs().at(output_)).shape.at(1)) {
  const Graph needed = with_mixed_precision(only_output(graph, output_), dtype);
  if (needed.inputs().size() != 1)
    fail("the model's {} must depend on its images, and on no other input", output_);
  input_ = needed.inputs().begin()->first;
  program_ = backend.compile(needed, batch_size);
}

void ForwardPass::run(const BatchSource& batches, const Visitor& visit, std::string_view activity,
                      int64_t examples, Monitor& monitor) {
  int64_t done = 0;
  monitor.progress(activity, done, examples, {});
  const auto finish = [&](const Batch& batch, const PendingOutputs& pending) {
    const Tensor own_rows = pending().at(output_);
    Packer own;
    own.put_list(batch.indices);
    own.put_list(batch.labels.values<int32_t>());
    own.put_list(own_rows.values<float>());
    for (const std::string& part : group_.gather(own.bytes, Patience::Limited)) {
      Unpacker in{part};
      const auto indices = in.take_list<std::vector<int64_t>>();
      const auto labels = in.take_list<std::vector<int32_t>>();
      const auto rows = in.take_list<std::vector<float>>();
      for (size_t row = 0; row < indices.size(); ++row) {
        if (indices[row] < 0) continue;
        visit(std::span(rows).subspan(row * width_, width_), labels[row], indices[row]);
        ++done;
      }
    }
    monitor.progress(activity, done, examples, {});
  };
  // A batch's results are read only once the next has been started, so that the device never idles.
  std::optional<Batch> previous;
  PendingOutputs previous_outputs;
  while (std::optional<Batch> batch = batches()) {
    monitor.poll();
    PendingOutputs outputs = program_->start({{input_, batch->images}});
    if (previous) finish(*previous, previous_outputs);
    previous = std::move(batch);
    previous_outputs = std::move(outputs);
  }
  if (previous) finish(*previous, previous_outputs);
}

Evaluation evaluate(ForwardPass& pass, const BatchSource& batches, int64_t examples, int64_t step,
                    Monitor& monitor, const Model* custom) {
  MetricsAccumulator scores(static_cast<int>(pass.width()));
  std::map<std::string, double> sums;
  const auto score = [&](std::span<const float> logits, int label, int64_t index) {
    scores.add(logits, label, index);
    if (custom == nullptr) return;
    for (const auto& [name, metric] : custom->metrics) sums[name] += metric(logits, label);
  };
  pass.run(batches, score, "Evaluating", examples, monitor);
  Evaluation evaluation = {step, scores.result()};
  evaluation.skipped = examples - evaluation.metrics.examples;
  if (evaluation.metrics.examples == 0) {
    fail("none of the {} validation images could be decoded; `resnet check` lists what is wrong", examples);
  }
  for (const auto& [name, sum] : sums)
    evaluation.custom[name] = sum / static_cast<double>(evaluation.metrics.examples);
  return evaluation;
}

std::string describe(const Evaluation& evaluation) {
  const Metrics& m = evaluation.metrics;
  std::string line = fmt::format("Step {}: top-1 {:.2f}%", evaluation.step, 100 * m.top1);
  if (m.classes.size() > 5) line += fmt::format(", top-5 {:.2f}%", 100 * m.top5);
  for (const auto& [name, value] : evaluation.custom) line += fmt::format(", {} {:.4g}", name, value);
  line += fmt::format(", loss {:.4g} on {} images", m.loss, m.examples);
  if (evaluation.skipped > 0) line += fmt::format("; {} more could not be decoded", evaluation.skipped);
  if (m.non_finite > 0) line += fmt::format("; the answers for {} were not finite", m.non_finite);
  return line;
}

std::vector<std::pair<std::string, double>> summaries(const Evaluation& evaluation) {
  const Metrics& m = evaluation.metrics;
  std::vector<std::pair<std::string, double>> all = {
      {"loss", m.loss}, {"accuracy", m.top1}, {"accuracy_top_5", m.top5}};
  all.insert(all.end(), evaluation.custom.begin(), evaluation.custom.end());
  return all;
}

std::string evaluation_report(const std::string& title, const CheckpointInfo& model,
                              const Evaluation& evaluation, const Split& split, const Curves& curves) {
  Report report = {.title = title,
                   .facts = {{"Model", describe_model(model)}, {"Step", std::to_string(evaluation.step)}},
                   .class_names = model.classes,
                   .metrics = evaluation.metrics,
                   .curves = curves,
                   .picture = [&](int64_t index) { return example_picture(split, index); }};
  for (const auto& [label, name] : {std::pair("Recipe", "recipe"), {"Started from", "pretrained"}}) {
    if (model.settings.contains(name)) report.facts.emplace_back(label, model.settings.at(name));
  }
  if (trained_on_synthetic_data(model))
    report.facts.emplace_back("Training data", "synthetic: the scores mean nothing");
  if (evaluation.skipped > 0)
    report.facts.emplace_back("Images that could not be decoded", std::to_string(evaluation.skipped));
  return render_report(report);
}

}  // namespace resnet
