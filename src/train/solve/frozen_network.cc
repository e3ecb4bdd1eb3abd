#include "train/solve/frozen_network.h"

#include <algorithm>

#include "core/error.h"
#include "nn/body.h"
#include "runtime/classifier_graph.h"
#include "settings/options.h"
#include "train/run/device_check.h"
#include "train/solve/request.h"

namespace resnet {
namespace {

std::string architecture_with_layers(const Checkpoint& weights) {
  const ArchitecturePtr architecture = architecture_of(weights)->with_inner_features();
  return architecture ? architecture->to_json() : "";
}

Tensor kernel_of(const LinearModel& classifier) {
  const int64_t outputs = classifier.weights.rows(), width = classifier.weights.columns();
  Tensor kernel(DType::F32, {width, outputs});
  const std::span<float> values = kernel.values<float>();
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t i = 0; i < width; ++i) values[i * outputs + output] = classifier.weights[output][i];
  }
  return kernel;
}

Tensor bias_of(const LinearModel& classifier) {
  Tensor bias(DType::F32, {std::ssize(classifier.bias)});
  std::ranges::copy(classifier.bias, bias.values<float>().begin());
  return bias;
}

}  // namespace

Plan plan_on_features(const SolveJob& job, Origin::Kind kind, const CheckpointInfo& weights,
                      std::optional<ResizeMode> mode, const DeviceFacts& device) {
  TrainRequest request = job.request;
  request.config.fine_tune = true;
  request.config.pretrained = request.config.pretrained.value_or(kAutoWeights);
  request.config.random_flip = request.config.random_flip.value_or(false);  // --tta must not assume it
  if (mode && !request.config.resize_mode) {
    request.config.resize_mode = name_of(*mode);
    request.derived.insert("resize_mode");
  }
  return resolve(request, job.data, {kind, {weights}}, device);
}

bool has_linear_classifier(const Graph& inference) {
  constexpr Op kParts[] = {Op::Input, Op::Variable, Op::MatMul, Op::Add, Op::Reshape, Op::Broadcast};
  const std::optional<Graph> classifier = classifier_graph(inference);
  const auto is_part = [&](const Node& node) { return std::ranges::count(kParts, node.op) > 0; };
  return classifier && classifier->variables().size() == 2 &&
         std::ranges::all_of(classifier->nodes(), is_part);
}

FrozenNetwork::FrozenNetwork(const SolveJob& job, std::string name, Checkpoint weights, bool offers_layers)
    : job_(job),
      name_(std::move(name)),
      weights_(weights),
      with_layers_(offers_layers ? architecture_with_layers(weights) : ""),
      backend_(open_device(device_options(job.config(), job.host))),
      last_width_(feature_width(weights.inference)) {
  constexpr int64_t kMostFeaturesWithLayers = int64_t{1} << 28;
  weights_.classes.clear();  // so that the classifier is new
  plan_ = plan_for(ResizeMode::Squash, /*with_layers=*/true);
  if (feature_width(plan_.info.inference) * job.data.train.size() > kMostFeaturesWithLayers) {
    with_layers_.clear();
    plan_ = plan_for(ResizeMode::Squash, /*with_layers=*/false);
  }
  check_device(plan_, job.config(), *backend_);
  for (const std::string& variable : body_variables(plan_.info.inference))
    backend_->set_variable(variable, std::exchange(weights.tensors.at(variable), {}));
}

Plan FrozenNetwork::plan_for(ResizeMode mode, bool with_layers) const {
  CheckpointInfo weights = weights_;
  if (with_layers && !with_layers_.empty()) weights.architecture = with_layers_;
  return plan_on_features(job_, Origin::Kind::Pretrained, weights, mode, facts_of(*backend_));
}

double FrozenNetwork::megabytes() const {
  return static_cast<double>(parameter_count(plan_.info.inference)) * sizeof(float) / 1e6;
}

FrozenNetwork::View& FrozenNetwork::view(ResizeMode mode) {
  View& view = views_[mode];
  if (view.extractor) return view;
  const Plan plan = plan_for(mode, /*with_layers=*/true);
  view.extractor =
      std::make_unique<FeatureExtractor>(*backend_, plan.info.inference,
                                         ExtractorOptions{.preprocessing = plan.info.preprocessing,
                                                          .dtype = plan.step.dtype,
                                                          .batch_size = plan.eval_batch_size,
                                                          .threads = plan.loader_threads,
                                                          .activity = "Reading with " + name_,
                                                          .reports_counts = false});
  return view;
}

OutputRows FrozenNetwork::features(const std::vector<int64_t>& places, ResizeMode mode) {
  constexpr size_t kMostRowsKept = 5000;
  View& own = view(mode);
  Matrix rows(std::ssize(places), own.extractor->width(),
              fmt::format("the features of {} images", places.size()));
  std::vector<bool> is_filled(places.size());
  const auto fill = [&](int64_t place, std::span<const float> values) {
    const int64_t row = std::ranges::lower_bound(places, place) - places.begin();
    std::ranges::copy(values, rows[row].begin());
    is_filled[row] = true;
  };
  std::vector<int64_t> missing;
  for (const int64_t place : places) {
    const auto known = own.rows.find(place);
    known == own.rows.end() ? missing.push_back(place) : fill(place, known->second);
  }

  const Clock::time_point began = Clock::now();
  const int64_t computed_before = computed_;
  const auto keep = [&](std::span<const ImageFeatures> images) {
    for (const ImageFeatures& image : images) {
      fill(missing[image.index], image.values);
      if (places.size() <= kMostRowsKept) own.rows[missing[image.index]] = image.values;
      ++(image.was_stored ? stored_ : computed_);
    }
  };
  if (!missing.empty()) own.extractor->run(subset(job_.data.train, missing), keep, job_.monitor);
  if (computed_ > computed_before) seconds_ += seconds_since(began);

  OutputRows usable = {std::move(rows)};
  for (int64_t row = 0; row < std::ssize(places); ++row) {
    if (!is_filled[row]) continue;
    const int64_t next = std::ssize(usable.examples);
    if (next != row) std::ranges::copy(usable.rows[row], usable.rows[next].begin());
    usable.examples.push_back(places[row]);
  }
  usable.rows.shorten(std::ssize(usable.examples));
  return usable;
}

std::optional<double> FrozenNetwork::images_per_second() const {
  // With fewer, compiling and a batch that is part empty would take most of the time.
  if (computed_ < 3 * plan_.eval_batch_size) return std::nullopt;
  return static_cast<double>(computed_) / seconds_;
}

Checkpoint FrozenNetwork::with_classifier(const LinearModel& classifier, ResizeMode mode) const {
  Checkpoint model = {plan_for(mode, /*with_layers=*/classifier.weights.columns() > last_width_).info};
  model.progress[kWeightsPreprocessingKey] = serialize_preprocessing(weights_.preprocessing);
  const std::set<std::string> body = body_variables(model.inference);
  for (const Variable& variable : model.inference.variables()) {
    model.tensors[variable.name] = body.contains(variable.name)    ? backend_->get_variable(variable.name)
                                   : variable.role == Role::Kernel ? kernel_of(classifier)
                                                                   : bias_of(classifier);
  }
  return model;
}

}  // namespace resnet
