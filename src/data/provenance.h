#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// Stands for a file's bytes. Stable for good: hold-outs and stored runs depend on it.
uint64_t content_key(std::string_view file);

/// A digest of a split, from its labels and whatever stands for its images.
std::string split_fingerprint(std::span<const int32_t> labels, std::span<const uint64_t> keys);

/// The images that one run was trained on, by which to know them again.
struct TrainedImages {
  /// Their content keys in order, or the lowest if they are too many.
  std::vector<uint64_t> keys;
  bool complete = true;
  /// The share that the run held out, or 0.
  double held_out = 0;

  static TrainedImages of(std::vector<uint64_t> keys, double held_out);

  /// Whether `has` can tell.
  bool covers(uint64_t key) const { return complete || (!keys.empty() && key <= keys.back()); }
  bool has(uint64_t key) const;
  /// The lowest few keys, by which to know the data again.
  std::span<const uint64_t> sample() const;
  /// Whether so few are listed that a leak would likely go unseen.
  bool is_small_sample() const;
};

/// Whether a hold-out of `fraction` takes the image. It goes by content alone, so that no copy, new name or
/// new photo moves an image across. Stable for good.
bool falls_in_hold_out(uint64_t key, double fraction);

/// What a run must remember of its data in order to be evaluated fairly: `Dataset::record`.
struct Provenance {
  std::optional<int> label_offset;
  /// 0 if nothing was held out.
  double validation_fraction = 0;
  /// The hold-out stands in for a validation split that had only copies of training images.
  bool replaces_copies = false;
  /// The hold-out takes whole groups, and so cannot be told from the images alone.
  bool by_groups = false;
  TrainedImages trained;
  /// Where `trained` is incomplete: those of its images that the other splits had too.
  TrainedImages copied;
  /// Those of the runs whose weights this one began with.
  std::vector<TrainedImages> earlier;
  /// What this run had been trained on, each time that it went on with changed data.
  std::vector<TrainedImages> replaced;

  /// `replaced`, `trained` and `copied`.
  std::vector<TrainedImages> own_stages() const;
};

std::string serialize_provenance(const Provenance& provenance);
/// Empty text, as of imported weights, gives an empty record.
Provenance parse_provenance(std::string_view text);

}  // namespace resnet
