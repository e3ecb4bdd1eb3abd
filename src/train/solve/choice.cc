// The smallest network sees every image, which tells the unusable ones and the near-duplicates, and so the
// folds. Then:
//
//   first round    each network on a small sample; a crop or padding only where the smallest gains by it
//   second round   those that still have a chance, on a large sample, which is mostly all the images
//   the winner's classifier on all of them
#include "train/solve/choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/loader/subset.h"
#include "io/text.h"
#include "models/import/pretrained.h"
#include "runtime/download_watcher.h"
#include "runtime/passes/scoring.h"
#include "train/run/pixel_warnings.h"
#include "train/solve/contest.h"
#include "train/solve/held_out_answers.h"
#include "train/solve/request.h"

namespace resnet {
namespace {

constexpr int64_t kClassesInFirstRound = 40;
constexpr int64_t kImagesInSecondRound = 4000, kClassesInSecondRound = 100;

double hits_of(const Trial& trial) { return std::accumulate(trial.hits.begin(), trial.hits.end(), 0.0); }

Candidate candidate_of(const Entry& entry) {
  const Trial& trial = entry.result.overall;
  Candidate candidate = {.pretrained = entry.network->name(),
                         .resize_mode = std::string(name_of(entry.mode)),
                         .features = entry.start            ? "names"
                                     : entry.reads_layers() ? "layers"
                                                            : "last",
                         .examples = trial.examples,
                         .megabytes = entry.network->megabytes(),
                         .images_per_second = entry.network->images_per_second()};
  if (trial.examples == 0) return candidate;
  candidate.score = hits_of(trial) / static_cast<double>(trial.examples);
  candidate.loss = trial.total_loss() / static_cast<double>(trial.examples);
  return candidate;
}

class Chooser {
 public:
  explicit Chooser(const SolveJob& job)
      : job_(job), usual_mode_(resize_mode_named(job.config().resize_mode.value_or("squash"))) {}

  bool has_entries() const { return first_round_.has_value(); }

  /// Throws UsageError, and changes nothing, if the network cannot take the images.
  FrozenNetwork& open(std::string name, Checkpoint weights, bool offers_layers) {
    return networks_.emplace_back(job_, std::move(name), std::move(weights), offers_layers);
  }

  void enter(FrozenNetwork& network) {
    if (!first_round_) survey(network);
    first_round_.value().enter(network, usual_mode_);
  }

  /// Whether the best so far makes so few mistakes that no other could be told from it.
  bool leaves_nothing_to_gain() const {
    constexpr double kSurelyAbove = 0.98;
    if (!first_round_ || first_round_->sample().classes < all_.classes) return false;
    const Entry& best = first_round_->winner();
    const Trial& trial = best.result.overall;
    return best.network->plan().task->headline().is_share && trial.examples > 0 &&
           wilson_interval(std::llround(hits_of(trial)), trial.examples).first > kSurelyAbove;
  }

  Solution finish(std::span<const ResizeMode> other_modes) {
    Contest& first = first_round_.value();
    if (!job_.config().resize_mode && !leaves_nothing_to_gain()) try_modes(first, other_modes);
    const Contest& last = second_round_ ? hold_second_round(first, *second_round_) : first;
    Entry winner = last.winner();
    Solution solution = {
        .candidates = candidates_of(first, last), .places = all_.places, .folds = all_.folds};

    const bool saw_all = last.sample().places == all_.places;
    const auto features = saw_all ? winner.features : all_.features_from(*winner.network, winner.mode);
    if (winner.start) winner.start = all_.start_from_names(*winner.network, *features);
    const LinearProblem problem = winner.problem(all_, *features, job_.threads());
    const double penalty = winner.result.overall.penalty;
    job_.monitor.progress({"Solving the classifier"});
    const FittedModel fitted = fit_linear_model(problem, penalty, job_.monitor);
    if (!fitted.has_converged)
      notice("With so many images and classes, solving has stopped short of the least loss, at {:.3g}.",
             fitted.mean_loss);
    report_counts();
    Checkpoint& model = solution.model = winner.network->with_classifier(fitted.model, winner.mode);
    model.progress[kPenaltyKey] = fmt::format("{}", penalty);
    if (!job_.has_validation() || !model.readout.is_empty()) {
      const bool lacks_answers = !job_.has_validation() && !last.is_nested();
      model.out_of_fold = lacks_answers ? answers_at(penalty, problem, all_, job_) : answers_of(last, job_);
      if (!model.readout.is_empty())
        problem.task.fit_to_held_out(model.readout, score_out_of_fold(model, job_.data.train, {}));
    }
    if (job_.has_validation()) model.out_of_fold.reset();
    solution.train_loss = fitted.mean_loss;
    return solution;
  }

 private:
  void survey(FrozenNetwork& network) {
    const DataSplit& train = job_.data.train;
    const Plan& plan = network.plan();
    warn_about_pixels(plan);
    const DataSplit& scored = job_.data.validation;
    if (!scored.empty() && !any_is_decodable(scored, plan.info.preprocessing))
      fail("none of the {} images to score can be decoded, from {} on; repair or remove them", scored.size(),
           scored.name(0));
    const int64_t classes = std::ssize(plan.info.classes);
    std::vector<int64_t> places(train.size());
    std::iota(places.begin(), places.end(), 0);
    if (train.size() > kMostImagesSolved) {
      places = steady_sample(train, kMostImagesSolved, classes);
      notice("The classifier is solved on a sample of {} images. With a network named, training takes all.",
             places.size());
    }
    OutputRows features = network.features(places, usual_mode_);
    std::vector<int64_t> usable_rows;
    usable_rows.reserve(features.examples.size());
    for (const int64_t place : features.examples)
      usable_rows.push_back(std::ranges::lower_bound(places, place) - places.begin());
    require_enough_usable(subset(train, places), usable_rows, plan.info.classes, plan.order.max_bad_fraction);

    all_ = {.places = features.examples,
            .examples = subset(train, features.examples),
            .classes = classes,
            .class_weights = plan.class_weights};
    all_.folds = assign_folds(all_.examples, std::move(features.rows), job_.threads());
    const auto contest_on = [&](std::optional<Contest>& round, Sample sample) {
      const bool gives_score = sample.places == all_.places && !job_.has_validation();
      round.emplace(job_, std::move(sample), /*nested=*/gives_score);
    };
    contest_on(first_round_, all_.part(kImagesInFirstRound, kClassesInFirstRound));
    if (first_round_.value().sample().places != all_.places)
      contest_on(second_round_, all_.part(kImagesInSecondRound, kClassesInSecondRound));
  }

  // Each costs the leader a pass over the sample, so the smallest network says whether that is worth it.
  void try_modes(Contest& round, std::span<const ResizeMode> modes) {
    constexpr double kPromisingLead = 2;  // in standard errors
    const Entry& scout = round.entries().front();
    FrozenNetwork& leader = *round.winner().network;
    for (const ResizeMode mode : modes) {
      const auto is_promising = [&] {
        const Entry tried = round.try_out(*scout.network, mode, scout.width);
        return lead_of(tried.result.overall, scout.result.overall) > kPromisingLead;
      };
      if (&leader == scout.network || is_promising()) round.enter(leader, mode);
    }
  }

  static const Contest& hold_second_round(const Contest& first, Contest& second) {
    std::vector<std::pair<FrozenNetwork*, ResizeMode>> survivors;
    for (const Entry& entry : first.entries()) {
      const std::pair way(entry.network, entry.mode);
      if (first.has_chance(entry) && std::ranges::count(survivors, way) == 0) survivors.push_back(way);
    }
    for (const auto& [network, mode] : survivors) second.enter(*network, mode);
    return second;
  }

  /// Each as it did in the last round that it reached.
  static std::vector<Candidate> candidates_of(const Contest& first, const Contest& last) {
    std::vector<Candidate> candidates;
    for (const Entry& entry : first.entries()) {
      const auto again = std::ranges::find_if(last.entries(), [&](const Entry& other) {
        return other.network == entry.network && other.mode == entry.mode && other.width == entry.width &&
               other.start.has_value() == entry.start.has_value();
      });
      const Entry& latest = again == last.entries().end() ? entry : *again;
      candidates.push_back(candidate_of(latest));
      candidates.back().chosen = &latest == &last.winner();
    }
    return candidates;
  }

  void report_counts() const {
    int64_t computed = 0, stored = 0;
    for (const FrozenNetwork& network : networks_) {
      computed += network.computed();
      stored += network.stored();
    }
    report_feature_counts(computed, stored);
  }

  const SolveJob& job_;
  const ResizeMode usual_mode_;
  std::deque<FrozenNetwork> networks_;
  Sample all_;
  std::optional<Contest> first_round_, second_round_;
};

/// The data's classes, with the descriptions that --classes gives them. Empty without that flag.
std::vector<NamedClass> described_classes(const SolveJob& job) {
  const std::optional<std::string>& setting = job.config().classes;
  if (!setting) return {};
  std::vector<NamedClass> classes;
  classes.reserve(job.data.class_names.size());
  for (const std::string& name : job.data.class_names) classes.push_back({name});
  for (const NamedClass& named : parse_classes(*setting)) {
    const auto own = std::ranges::find(classes, named.name, &NamedClass::name);
    if (own == classes.end())
      fail_usage("--classes names '{}', but the data has {}; label an image of it, or correct the name",
                 printable(named.name), quote_some(job.data.class_names));
    own->description = named.description;
  }
  return classes;
}

/// Returns why not, if the network cannot be had or cannot take the images.
std::string try_to_enter(const Offer& offer, const SolveJob& job, const std::vector<NamedClass>& named,
                         Chooser& chooser) {
  Checkpoint weights;
  try {
    weights = load_body(offer.name, download_watcher(job.monitor));
  } catch (const Error& error) {
    return error.what();
  }
  FrozenNetwork* network = nullptr;
  try {
    network = &chooser.open(offer.name, std::move(weights), /*offers_layers=*/true);
  } catch (const UsageError& error) {
    return error.what();
  }
  if (!named.empty() && offer.name == kDefaultNetworkForNames) network->read_names(named);
  chooser.enter(*network);
  return "";
}

}  // namespace

Solution solve_on_best(const SolveJob& job, const std::vector<Offer>& offers) {
  Chooser chooser(job);
  const std::vector<NamedClass> named = described_classes(job);
  std::vector<Candidate> skipped;
  for (const Offer& offer : offers) {
    std::string why =
        chooser.leaves_nothing_to_gain() ? "a smaller one leaves nothing to gain" : offer.why_skipped;
    if (why.empty()) why = try_to_enter(offer, job, named, chooser);
    if (!why.empty())
      skipped.push_back(
          {.pretrained = offer.name, .megabytes = offer.megabytes, .why_skipped = std::move(why)});
  }
  if (!chooser.has_entries()) {
    fail(
        "no pretrained network can be used: {}. Run it once with a connection, name weights on this machine "
        "with --pretrained, or pass --pretrained none to train from random weights",
        skipped.front().why_skipped);
  }
  Solution solution = chooser.finish(std::array{ResizeMode::Crop, ResizeMode::Pad});
  std::ranges::move(skipped, std::back_inserter(solution.candidates));
  solution.model.progress[kChosenNetworkKey] =
      std::ranges::find(solution.candidates, true, &Candidate::chosen)->pretrained;
  return solution;
}

Solution solve_on(const SolveJob& job, Checkpoint weights) {
  const bool came_cropped = resize_mode_of(weights.preprocessing) == ResizeMode::Crop;
  Chooser chooser(job);
  chooser.enter(chooser.open(job.config().pretrained.value(), std::move(weights), /*offers_layers=*/false));
  return chooser.finish(came_cropped ? std::vector{ResizeMode::Crop} : std::vector<ResizeMode>());
}

}  // namespace resnet
