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

/// What a run must remember of its data in order to be evaluated fairly: `Dataset::record`.
struct Provenance {
  std::optional<int> label_offset;
  /// 0 if nothing was held out.
  double validation_fraction = 0;
  /// The lowest content keys of the training images, by which to know them again.
  std::vector<uint64_t> sample;

  void add_to_sample(uint64_t key);
};

std::string serialize_provenance(const Provenance& provenance);
Provenance parse_provenance(std::string_view json);

}  // namespace resnet
