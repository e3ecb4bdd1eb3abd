#include "train/solve/contest.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "features/linear/names.h"

namespace resnet {
namespace {

double mean_length(const Matrix& features, int64_t width) {
  double total = 0;
  for (int64_t row = 0; row < features.rows(); ++row)
    total += std::sqrt(squared_length(features[row].first(width)));
  return total / static_cast<double>(features.rows());
}

}  // namespace

Sample Sample::part(int64_t most_examples, int64_t most_classes) const {
  constexpr double kShareNotWorthSampling = 0.8;
  const std::vector<int64_t> rows = steady_sample(examples, most_examples, most_classes);
  if (fraction(std::ssize(rows), examples.size()) >= kShareNotWorthSampling) return *this;
  Sample part = {.examples = subset(examples, rows), .classes = classes, .class_weights = class_weights};
  for (const int64_t row : rows) {
    part.places.push_back(places[row]);
    part.folds.push_back(folds[row]);
  }
  if (examples.targets.kind() != TargetKind::Class || classes <= most_classes) return part;
  std::map<int32_t, int32_t> numbers;
  std::vector<int32_t> labels;
  part.class_weights.clear();
  for (const int64_t row : rows) {
    const auto [entry, is_new] = numbers.try_emplace(examples.classes_of(row)[0], std::ssize(numbers));
    if (is_new && !class_weights.empty()) part.class_weights.push_back(class_weights[entry->first]);
    if (is_new) part.data_classes.push_back(entry->first);
    labels.push_back(entry->second);
  }
  part.examples.targets = Targets::of_classes(labels);
  part.classes = std::ssize(numbers);
  return part;
}

std::shared_ptr<const Matrix> Sample::features_from(FrozenNetwork& network, ResizeMode mode) const {
  OutputRows features = network.features(places, mode);
  if (features.examples != places)
    fail("some training images have changed while in use; run the command again");
  return std::make_shared<Matrix>(std::move(features.rows));
}

LinearModel Sample::start_from_names(const FrozenNetwork& network, const Matrix& features) const {
  TextFeatures names = network.names().value();
  if (!data_classes.empty()) names.rows = rows_of(names.rows, data_classes);
  return model_of_names(std::move(names), mean_length(features, network.last_width()));
}

LinearProblem Entry::problem(const Sample& sample, const Matrix& rows, int threads) const {
  const Plan& plan = network->plan();
  return {.features = rows,
          .width = width,
          .examples = sample.examples,
          .folds = sample.folds,
          .task = *plan.task,
          .outputs = sample.classes,
          .loss = plan.loss,
          .class_weights = sample.class_weights,
          .threads = threads,
          .start = start ? &*start : nullptr};
}

Contest::Contest(const SolveJob& job, Sample sample, bool nested)
    : job_(job), sample_(std::move(sample)), nested_(nested) {}

Entry Contest::judged(Entry entry) const {
  job_.monitor.progress({"Cross-validating"});
  entry.result =
      cross_validate(entry.problem(sample_, *entry.features, job_.threads()), nested_, job_.monitor);
  return entry;
}

Entry Contest::try_out(FrozenNetwork& network, ResizeMode mode, int64_t width) const {
  return judged({&network, mode, width, sample_.features_from(network, mode)});
}

void Contest::enter(FrozenNetwork& network, ResizeMode mode) {
  if (std::ranges::count(networks_, &network) == 0) networks_.push_back(&network);
  const auto features = entries_.emplace_back(try_out(network, mode, network.last_width())).features;
  if (network.names()) {
    entries_.push_back(judged(
        {&network, mode, network.last_width(), features, sample_.start_from_names(network, *features)}));
  }
  if (features->columns() > network.last_width())
    entries_.push_back(judged({&network, mode, features->columns(), features}));
}

// On held-out images, inner layers that help at all help by far, and crops that seemed to help mostly did
// not.
double Contest::handicap(const Entry& entry, const Entry& other) const {
  constexpr double kOfEachSmallerNetwork = 0.25, kOfInnerLayers = 1, kOfCropOrPadding = 2;
  const auto burden = [&](const Entry& each) {
    const auto larger_networks =
        static_cast<double>(networks_.end() - std::ranges::find(networks_, each.network) - 1);
    return kOfEachSmallerNetwork * larger_networks + (each.reads_layers() ? kOfInnerLayers : 0) +
           (each.mode == ResizeMode::Squash ? 0 : kOfCropOrPadding);
  };
  return burden(entry) - burden(other);
}

const Entry& Contest::winner(std::optional<int> without_fold) const {
  const auto trial_of = [&](const Entry& entry) -> const Trial& {
    return without_fold ? entry.result.without.at(*without_fold) : entry.result.overall;
  };
  std::vector<const Entry*> order;
  order.reserve(entries_.size());
  for (const Entry& entry : entries_) order.push_back(&entry);
  std::ranges::stable_sort(order, [&](const Entry* a, const Entry* b) { return handicap(*a, *b) < 0; });
  const Entry* best = order.front();
  for (const Entry* entry : order) {
    if (lead_of(trial_of(*entry), trial_of(*best)) > handicap(*entry, *best)) best = entry;
  }
  return *best;
}

bool Contest::has_chance(const Entry& entry) const {
  constexpr double kMostToCatchUp = 1.5;  // in standard errors
  const Entry& best = winner();
  return lead_of(entry.result.overall, best.result.overall) > handicap(entry, best) - kMostToCatchUp;
}

}  // namespace resnet
