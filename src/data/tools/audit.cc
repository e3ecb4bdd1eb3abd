#include "data/tools/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/random.h"
#include "core/thread_pool.h"
#include "image/view.h"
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

/// Both splits as one series of examples, training first.
class Audit {
 public:
  explicit Audit(Contents& contents)
      : contents_(contents),
        data_(contents.dataset),
        digests_(data_.train.size() + data_.validation.size()) {}

  void decode_all(const Progress& progress, int threads) {
    std::mutex mutex;
    std::map<int64_t, Problem> faults;
    int64_t done = 0;
    ThreadPool(threads).for_each(std::ssize(digests_), [&](int64_t i, int) {
      std::optional<Problem> fault = decode(i);
      const std::lock_guard lock(mutex);
      if (fault) faults.emplace(i, std::move(*fault));
      if (progress) progress(++done, std::ssize(digests_));
    });
    // Each has been found again, now with its cause.
    std::erase_if(contents_.problems, [](const Problem& problem) { return problem.kind == "unreadable"; });
    for (auto& [i, fault] : faults) contents_.problems.push_back(std::move(fault));
  }

  void find_duplicates() {
    std::unordered_map<uint64_t, int64_t> first_with;
    for (int64_t i = 0; i < std::ssize(digests_); ++i) {
      const std::optional<uint64_t> digest = digests_[i];
      if (!digest || label(i) < 0) continue;
      const int64_t first = first_with.try_emplace(*digest, i).first->second;
      const bool other_split = in_training(first) != in_training(i);
      if (!other_split && label(first) == label(i)) continue;
      const std::string other_class = fmt::format(", whose class is '{}'", data_.class_names[label(first)]);
      contents_.problems.push_back(
          {name(i), "duplicate",
           fmt::format("it is the same image as {}{}{}; remove one", other_split ? "the training image " : "",
                       name(first), label(first) != label(i) ? other_class : "")});
    }
  }

  void find_missing_classes() {
    const int64_t classes = std::ssize(data_.class_names);
    std::vector<int64_t> usable_train(classes);
    std::vector<int64_t> usable_validation(classes);
    for (int64_t i = 0; i < std::ssize(digests_); ++i) {
      std::vector<int64_t>& usable = in_training(i) ? usable_train : usable_validation;
      if (digests_[i] && label(i) >= 0) ++usable[label(i)];
    }
    for (int64_t c = 0; c < classes; ++c) {
      if (usable_train[c] == 0 && !data_.train.empty()) add_missing_class(data_.class_names[c], "training");
      if (usable_validation[c] == 0 && !data_.validation.empty())
        add_missing_class(data_.class_names[c], "validation");
    }
  }

 private:
  bool in_training(int64_t i) const { return i < data_.train.size(); }
  const DataSplit& split(int64_t i) const { return in_training(i) ? data_.train : data_.validation; }
  int64_t index(int64_t i) const { return in_training(i) ? i : i - data_.train.size(); }
  int32_t label(int64_t i) const { return split(i).labels[index(i)]; }
  std::string name(int64_t i) const { return split(i).name(index(i)); }

  std::optional<Problem> decode(int64_t i) {
    try {
      const Example example = split(i).source->read(index(i));
      digests_[i] = pixel_digest(example.pixels ? *example.pixels : decode_shrunk(example.file, INT32_MAX));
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
  const Dataset& data_;
  std::vector<std::optional<uint64_t>> digests_;
};

}  // namespace

Contents audit_data(const DataOptions& options, const Progress& progress, int threads) {
  Contents contents = open_contents({options});
  Audit audit(contents);
  audit.decode_all(progress, threads);
  audit.find_duplicates();
  audit.find_missing_classes();
  return contents;
}

}  // namespace resnet
