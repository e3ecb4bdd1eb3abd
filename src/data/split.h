#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "data/targets.h"
#include "image/image.h"
#include "image/pixel_rules.h"
#include "resnet/split.h"

namespace resnet {

/// One image as its source holds it.
struct Example {
  std::string file;  ///< an image file's bytes, unless there are `pixels`
  std::optional<Image> pixels;
  std::vector<Box> boxes;
};

/// Where a split's images are. Safe from several threads.
class Source {
 public:
  virtual ~Source() = default;
  /// Throws BadImage if the example is damaged, and IoError if it cannot be read just now.
  virtual Example read(int64_t index) const = 0;
  /// For people: a file's path, or a shard and an offset.
  virtual std::string name(int64_t index) const = 0;

  /// Brings a remote example to the local disk, ahead of `read`.
  virtual void prefetch(int64_t /*index*/) const {}

  /// `read`, tried again a few times before an IoError is let through.
  Example read_patiently(int64_t index) const;
  /// Posts a notice that the example is unusable, unless that has been said.
  void report_unusable(int64_t index, std::string_view cause) const;

 private:
  mutable std::mutex mutex_;
  mutable std::set<int64_t> reported_;
};

class PixelCache;

/// The training, validation or test examples. Empty if the data has no such part.
struct DataSplit {
  std::shared_ptr<const Source> source;
  Targets targets;
  /// Changes with the images, their order or their targets, but not when the data is moved or copied.
  std::string fingerprint;
  /// Keeps what large photos were reduced to, from one loader to the next. May be null.
  std::shared_ptr<PixelCache> cache;
  /// What must come over the network for one pass; 0 for local data.
  int64_t remote_bytes = 0;
  /// The `content_key` of each example's image file, or 0 if it has none. Empty if the source does not know
  /// them. Copies across splits, and what an earlier run was trained on, are found by these.
  std::vector<uint64_t> keys;
  /// For each example, a hash of its patient or item. Empty if the data has no groups.
  std::vector<uint64_t> groups;

  // What a score on these examples must say of them
  Split role = Split::Validation;  ///< what the data calls them
  int64_t leaked = 0;              ///< how many more were left out, as copies of training images
  bool helped_choose = false;      ///< the model that is to be scored, or its calibration

  int64_t size() const { return targets.size(); }
  bool empty() const { return size() == 0; }
  std::string name(int64_t index) const { return source->name(index); }
  /// Examples that share one stay on the same side of every hold-out and fold.
  const std::vector<uint64_t>& side_keys() const { return groups.empty() ? keys : groups; }
  std::span<const int32_t> classes_of(int64_t index) const { return targets.classes(index); }
};

inline constexpr Split kSplits[] = {Split::Train, Split::Validation, Split::Test};

/// "train", "validation" or "test".
std::string_view name_of(Split split);

/// The examples at `indices`, without a cache.
DataSplit subset(const DataSplit& split, const std::vector<int64_t>& indices);

/// The examples of each of `parts` in turn, without a cache. One that has no key gets a key of its own.
DataSplit concatenation(const std::vector<DataSplit>& parts);

/// For `DataSplit::fingerprint`. `keys` stand for the images.
std::string fingerprint_of(const DataSplit& split, std::span<const uint64_t> keys);

/// The same, but for the order of the examples, which no score depends on.
std::string unordered_fingerprint(const DataSplit& split);

/// How many examples each class has, or how many have a number in each column.
std::vector<int64_t> class_counts(const DataSplit& split, int64_t classes);

/// A JPEG file of the whole image, no larger than `max_side`. Throws BadImage or IoError.
std::string thumbnail(const DataSplit& split, int64_t index, int max_side, const PixelRules& rules);

}  // namespace resnet
