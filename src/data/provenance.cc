#include "data/provenance.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/error.h"
#include "core/json.h"
#include "core/random.h"
#include "io/crc32c.h"
#include "io/sha256.h"

namespace resnet {

// A size and a CRC32C are what an object store tells of a file without its being read.
uint64_t content_key(std::string_view file) { return mix_bits(uint64_t{file.size()} << 32 | crc32c(file)); }

std::string split_fingerprint(std::span<const int32_t> labels, std::span<const uint64_t> keys) {
  Sha256 hash;
  hash.add(std::as_bytes(labels));
  hash.add(std::as_bytes(keys));
  return hash.finish().substr(0, 16);
}

void Provenance::add_to_sample(uint64_t key) {
  constexpr size_t kSampleSize = 32;
  const auto place = std::ranges::lower_bound(sample, key);
  if (place != sample.end() && *place == key) return;
  sample.insert(place, key);
  if (sample.size() > kSampleSize) sample.pop_back();
}

std::string serialize_provenance(const Provenance& provenance) {
  Json json;
  json["version"] = 1;
  if (provenance.label_offset) json["label_offset"] = *provenance.label_offset;
  json["validation_fraction"] = provenance.validation_fraction;
  json["sample"] = provenance.sample;
  return json.dump();
}

Provenance parse_provenance(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != 1) fail("the checkpoint describes its data in a newer form; use a newer build");
    return {json.contains("label_offset") ? std::optional(json["label_offset"].get<int>()) : std::nullopt,
            json.at("validation_fraction").get<double>(), json.at("sample").get<std::vector<uint64_t>>()};
  } catch (const Json::exception& error) {
    fail("the checkpoint's description of its data is damaged: {}", error.what());
  }
}

}  // namespace resnet
