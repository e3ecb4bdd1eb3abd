#include "data/tools/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/random.h"
#include "core/thread_pool.h"
#include "data/classes.h"
#include "data/tools/bands.h"
#include "data/tools/pixel_range.h"
#include "data/tools/pixel_survey.h"
#include "image/transforms/view.h"
#include "io/crc32c.h"
#include "io/file.h"

namespace resnet {
namespace {

/// Of the pixels, so that a copy is known even when its metadata or its format differs.
uint64_t pixel_digest(const Image& image) {
  uint64_t digest = mix_bits(image.width());
  for (int y = 0; y < image.height(); ++y)
    digest = mix_bits(digest ^ crc32c({reinterpret_cast<const char*>(image.row(y)),
                                       static_cast<size_t>(image.row_bytes())}));
  return digest;
}

std::string_view adjective_of(Split split) { return split == Split::Train ? "training" : name_of(split); }

/// All splits as one series of examples, training first.
class Audit {
 public:
  Audit(Contents& contents, const PixelRules& rules)
      : contents_(contents),
        rules_(rules),
        data_(contents.dataset),
        digests_(data_.train.size() + data_.validation.size() + data_.test.size()) {}

  void decode_all(const Progress& progress, int threads) {
    std::mutex mutex;
    std::map<int64_t, Problem> faults;
    int64_t done = 0;
    // The pool runs every task even after one has thrown.
    std::atomic<bool> abandoned = false;
    ThreadPool(threads).for_each(std::ssize(digests_), [&](int64_t i, int) {
      if (abandoned) return;
      std::optional<Problem> fault = decode(i);
      const std::lock_guard lock(mutex);
      if (fault) faults.emplace(i, std::move(*fault));
      try {
        if (progress) progress(++done, std::ssize(digests_));
      } catch (...) {
        abandoned = true;
        throw;
      }
    });
    // Each has been found again, now with its cause.
    std::erase_if(contents_.problems, [](const Problem& problem) { return problem.kind == "unreadable"; });
    for (auto& [i, fault] : faults) contents_.problems.push_back(std::move(fault));
  }

  void find_duplicates() {
    std::unordered_map<uint64_t, int64_t> first_with;
    for (int64_t i = 0; i < std::ssize(digests_); ++i) {
      const std::optional<uint64_t> digest = digests_[i];
      if (!digest || !has_target(i)) continue;
      const int64_t first = first_with.try_emplace(*digest, i).first->second;
      const bool other_split = split_of(first) != split_of(i);
      const bool same_classes = label_of(first) == label_of(i);
      if (!other_split && same_classes) continue;
      const std::string other_class =
          fmt::format(", whose {} is '{}'", has_classes() ? "class" : "label", label_of(first));
      contents_.problems.push_back(
          {name(i), "duplicate",
           fmt::format("it is the same image as {}{}{}; remove one",
                       other_split ? fmt::format("the {} image ", adjective_of(split_of(first))) : "",
                       name(first), same_classes ? "" : other_class)});
    }
  }

  void find_missing_classes() {
    if (!has_classes()) return;
    const int64_t classes = std::ssize(data_.class_names);
    std::map<Split, std::set<int32_t>> usable;
    for (int64_t i = 0; i < std::ssize(digests_); ++i) {
      if (digests_[i]) usable[split_of(i)].insert(classes_of(i).begin(), classes_of(i).end());
    }
    for (int32_t c = 0; c < classes; ++c) {
      for (const Split split : kSplits) {
        if (!usable[split].contains(c) && !data_[split].empty())
          add_missing_class(data_.class_names[c], adjective_of(split));
      }
    }
  }

 private:
  Split split_of(int64_t i) const {
    if (i < start_of(Split::Validation)) return Split::Train;
    return i < start_of(Split::Test) ? Split::Validation : Split::Test;
  }
  int64_t start_of(Split split) const {
    if (split == Split::Train) return 0;
    return data_.train.size() + (split == Split::Test ? data_.validation.size() : 0);
  }
  const DataSplit& split(int64_t i) const { return data_[split_of(i)]; }
  int64_t index(int64_t i) const { return i - start_of(split_of(i)); }
  bool has_target(int64_t i) const { return split(i).targets.has(index(i)); }
  std::span<const int32_t> classes_of(int64_t i) const { return split(i).classes_of(index(i)); }
  bool has_classes() const { return are_classes(data_.train.targets.kind()); }
  std::string label_of(int64_t i) const {
    return describe_target(split(i).targets, index(i), data_.class_names);
  }
  std::string name(int64_t i) const { return split(i).name(index(i)); }

  std::optional<Problem> decode(int64_t i) {
    try {
      const Example example = split(i).source->read(index(i));
      digests_[i] =
          pixel_digest(example.pixels ? *example.pixels : decode_shrunk(example.file, INT32_MAX, rules_));
      return std::nullopt;
    } catch (const BadImage& error) {
      return fatal_problem(name(i), "unreadable", error.what());
    } catch (const IoError& error) {
      return fatal_problem(name(i), "unreadable", error.what());
    }
  }

  void add_missing_class(const std::string& class_name, std::string_view split_name) {
    const std::string message = fmt::format("the class '{}' has no usable {} image", class_name, split_name);
    const auto said = [&](const Problem& problem) { return problem.message.starts_with(message); };
    if (std::ranges::none_of(contents_.problems, said))
      contents_.problems.push_back({contents_.origin, "missing_class", message});
  }

  Contents& contents_;
  PixelRules rules_;
  const Dataset& data_;
  std::vector<std::optional<uint64_t>> digests_;
};

}  // namespace

Contents audit_data(const DataOptions& options, const Progress& progress, int threads) {
  Contents contents = open_contents({options});
  // Data that is only to be scored still gets its findings.
  if (contents.dataset.train.empty()) {
    contents.problems.push_back(
        fatal_problem(contents.origin, "no_training_split",
                      "it has no training split, so it can be scored but not trained on"));
  } else if (std::ranges::none_of(contents.problems, &Problem::fatal)) {
    require_trainable(contents);
  }
  require_fitting_bands(contents.dataset, options.bands, /*asked=*/!options.bands.empty());
  const auto [range, doubt] = options.pixel_range ? InferredRange{options.pixel_range}
                                                  : infer_pixel_range(contents.dataset, options.bands);
  if (!doubt.empty()) contents.problems.push_back(fatal_problem(contents.origin, "pixel_range", doubt));
  Audit audit(contents, {.range = range, .bands = options.bands});
  audit.decode_all(progress, threads);
  audit.find_duplicates();
  audit.find_missing_classes();
  const Dataset& data = contents.dataset;
  const SurveyOptions survey = {{.range = range, .bands = options.bands}, options.pixel_range.has_value()};
  if (const auto warning = survey_pixels(data.train, survey))
    contents.problems.push_back({contents.origin, warning->kind, warning->message});
  return contents;
}

}  // namespace resnet
