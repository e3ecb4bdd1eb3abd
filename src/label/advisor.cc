#include "label/advisor.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/error.h"
#include "core/notice.h"
#include "features/linear/names.h"
#include "features/similar_pairs.h"
#include "features/whitening.h"
#include "inspect/audit/suspects.h"

namespace resnet::label {
namespace {

/// More would slow each round, and hardly change what is asked next.
constexpr int64_t kMostImagesLearnt = 2000;
/// With fewer, an interval would span most of what is possible.
constexpr int64_t kFewestImagesScored = 10;

}  // namespace

std::pair<double, double> Score::interval() const { return wilson_interval(std::llround(hits), images); }

Advisor::Advisor(const Collection& collection, const FeatureFeed& feed, std::vector<NamedClass> named,
                 const Config& config, const Monitor& monitor)
    : collection_(collection),
      feed_(feed),
      named_(std::move(named)),
      config_(config),
      monitor_(monitor),
      task_(with_classes(task_of(config), "`resnet label`")),
      threads_(config.threads.value_or(0)) {}

void Advisor::start_from_names(const Monitor& monitor) {
  if (named_.empty()) return;
  of_names_ =
      model_of_names(text_features(config_.pretrained.value(), named_, monitor), /*feature_length=*/1);
  std::ranges::transform(named_, std::back_inserter(names_read_), &NamedClass::name);
}

void Advisor::read_names(const std::vector<std::string>& classes) {
  if (named_.empty() || classes == names_read_) return;
  names_read_ = classes;
  // The named classes come first, and keep their descriptions when they are renamed.
  std::vector<NamedClass> all = named_;
  all.resize(classes.size());
  for (size_t index = 0; index < classes.size(); ++index) all[index].name = classes[index];
  try {
    of_names_ =
        model_of_names(text_features(config_.pretrained.value(), all, monitor_), /*feature_length=*/1);
  } catch (const Error& error) {
    of_names_.reset();
    notice("The classes' names are no longer used: {}.", error.what());
  }
}

void Advisor::learn_from(const Labels& labels) {
  const size_t had_features = std::exchange(with_features_, {}).size();
  for (int64_t image = 0; image < feed_.rows().rows(); ++image) {
    if (feed_.has(image)) with_features_.push_back(image);
  }
  const bool are_same =
      labels_ && labels_->marks() == labels.marks() && labels_->classes() == labels.classes();
  if (are_same && with_features_.size() == had_features) return;
  read_names(labels.classes());
  const Lesson lesson(collection_, labels, feed_, kMostImagesLearnt, threads_);
  classifier_ = learn(lesson, of_names_ ? &*of_names_ : nullptr, task_, monitor_);
  guesses_ =
      classifier_.model ? guess_all(*classifier_.model, feed_, with_features_, task_, threads_) : Guesses();
  labels_.emplace(labels.classes(), labels.marks(), labels.are_several());
  record_rise();
}

void Advisor::record_rise() {
  constexpr size_t kMostKept = 8;
  std::erase_if(earlier_,
                [&](const Classifier& each) { return each.hits.size() >= classifier_.hits.size(); });
  if (classifier_.model) earlier_.push_back(classifier_);
  if (earlier_.size() > kMostKept) {
    const auto gap_left_by = [&](size_t i) {
      return earlier_[i + 1].hits.size() - earlier_[i - 1].hits.size();
    };
    const size_t least_missed = std::ranges::min(std::views::iota(size_t{1}, kMostKept), {}, gap_left_by);
    earlier_.erase(earlier_.begin() + static_cast<int64_t>(least_missed));
  }
  rise_.clear();
  const int64_t end = fair_score() ? end_of_random_sample() : INT64_MAX;
  for (const Classifier& each : earlier_) {
    if (const std::optional<Score> score = score_of(each, end)) rise_[std::ssize(each.hits)] = *score;
  }
}

std::optional<Score> Advisor::score_of(const Classifier& classifier, int64_t end) const {
  Score score;
  for (const int64_t image : classifier_.hits | std::views::keys) {
    if (image >= end) break;
    ++score.images;
    if (const auto known = classifier.hits.find(image); known != classifier.hits.end()) {
      score.hits += known->second;
      continue;
    }
    std::vector<float> logits(classifier.model.value().bias.size());
    classifier.model.value().apply(feed_.rows()[image], logits);
    score.hits += task_.answer(logits, {}) == labels().marks()[image].classes ? 1 : 0;
  }
  return score.images >= kFewestImagesScored ? std::optional(score) : std::nullopt;
}

int64_t Advisor::end_of_random_sample() const {
  const Images first_open = random_sample(1);
  return first_open.empty() ? INT64_MAX : first_open[0];
}

std::optional<Score> Advisor::score() const { return score_of(classifier_, INT64_MAX); }

std::optional<Score> Advisor::fair_score() const {
  return labels_ ? score_of(classifier_, end_of_random_sample()) : std::nullopt;
}

Images Advisor::open_with_features() const {
  Images open = with_features_;
  std::erase_if(open, [&](int64_t image) { return !is_open(image); });
  return open;
}

Images Advisor::next(int64_t count) const {
  const Images open = open_with_features();
  if (std::ssize(open) < count) return random_sample(count);
  if (classifier_.hits.empty()) return cluster_centres(feed_.rows(), open, count);
  return least_sure(feed_.rows(), open, guesses_.margins, count);
}

Images Advisor::random_sample(int64_t count) const {
  const std::map<int64_t, std::string> unreadable = feed_.unreadable();
  Images sample;
  for (int64_t image = 0; image < feed_.rows().rows() && std::ssize(sample) < count; ++image) {
    if (is_open(image) && !unreadable.contains(image)) sample.push_back(image);
  }
  return sample;
}

Images Advisor::open_and_like(int64_t image, int64_t count) const {
  if (!std::ranges::binary_search(with_features_, image))
    fail("that image has not been through the network; try again when more are ready");
  Images others = open_with_features();
  std::erase(others, image);
  return most_like(feed_.rows(), std::move(others), image, count);
}

std::vector<Change> Advisor::doubtful() const {
  const Lesson lesson(collection_, labels(), feed_, INT64_MAX, threads_);
  std::vector<Change> doubts;
  if (!lesson.can_be_learnt()) return doubts;
  for (SuspectLabel& suspect : suspect_classes(lesson.problem(task_), task_, monitor_))
    doubts.push_back({lesson.images()[suspect.example], {LabelStatus::Confirmed, std::move(suspect.answer)}});
  return doubts;
}

std::vector<std::pair<int64_t, int64_t>> Advisor::near_duplicates() {
  if (std::exchange(searched_for_pairs_, with_features_.size()) != with_features_.size()) {
    Matrix rows = rows_of(feed_.rows(), with_features_);
    ThreadPool pool(threads_);
    centre_rows(rows);
    whiten(rows, pool);
    pairs_.clear();
    for (const SimilarPair& pair :
         similar_pairs(rows, std::vector<int>(rows.rows()), kCosineOfNearDuplicates, pool))
      pairs_.emplace_back(with_features_[pair.first], with_features_[pair.second]);
  }
  std::vector<std::pair<int64_t, int64_t>> pairs = pairs_;
  const std::vector<Mark>& marks = labels().marks();
  std::erase_if(pairs, [&](const auto& pair) {
    return marks[pair.first].status == LabelStatus::Skipped ||
           marks[pair.second].status == LabelStatus::Skipped;
  });
  std::ranges::stable_partition(pairs, [&](const auto& pair) {
    return !is_open(pair.first) && !is_open(pair.second) && marks[pair.first] != marks[pair.second];
  });
  return pairs;
}

}  // namespace resnet::label
