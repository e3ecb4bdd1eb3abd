#include "data/provenance.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/error.h"
#include "core/json.h"
#include "core/random.h"
#include "io/crc32c.h"
#include "io/sha256.h"
#include "io/text.h"
#include "upgrade/data_record.h"

namespace resnet {
namespace {

constexpr size_t kSampleSize = 32;
/// 0.7 MB in a checkpoint.
constexpr size_t kMostTrainedKeys = 1 << 16;

Json to_json(const TrainedImages& images) {
  const std::span bytes = std::as_bytes(std::span(images.keys));
  return {{"keys", base64({reinterpret_cast<const char*>(bytes.data()), bytes.size()})},
          {"complete", images.complete},
          {"held_out", images.held_out}};
}

TrainedImages trained_images_from(const Json& json) {
  const std::optional<std::string> bytes = from_base64(json.at("keys").get<std::string>());
  if (!bytes || bytes->size() % sizeof(uint64_t) != 0)
    fail("the checkpoint's description of its data is damaged: its keys are no list of numbers");
  std::vector<uint64_t> keys(bytes->size() / sizeof(uint64_t));
  std::ranges::copy(*bytes, reinterpret_cast<char*>(keys.data()));
  return {std::move(keys), json.at("complete").get<bool>(), json.at("held_out").get<double>()};
}

}  // namespace

// A size and a CRC32C are what an object store tells of a file without its being read.
uint64_t content_key(std::string_view file) { return mix_bits(uint64_t{file.size()} << 32 | crc32c(file)); }

std::string split_fingerprint(std::span<const int32_t> labels, std::span<const uint64_t> keys) {
  Sha256 hash;
  hash.add(std::as_bytes(labels));
  hash.add(std::as_bytes(keys));
  return hash.finish().substr(0, 16);
}

TrainedImages TrainedImages::of(std::vector<uint64_t> keys, double held_out) {
  std::erase(keys, 0);
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  const bool complete = keys.size() <= kMostTrainedKeys;
  if (!complete) keys.resize(kMostTrainedKeys);
  return {std::move(keys), complete, held_out};
}

bool TrainedImages::has(uint64_t key) const { return std::ranges::binary_search(keys, key); }

std::span<const uint64_t> TrainedImages::sample() const {
  return std::span(keys).first(std::min(keys.size(), kSampleSize));
}

bool TrainedImages::is_small_sample() const { return !complete && keys.size() <= kSampleSize; }

bool falls_in_hold_out(uint64_t key, double fraction) {
  return Random({hash_name("hold-out"), key}).uniform() < fraction;
}

std::vector<TrainedImages> Provenance::own_stages() const {
  std::vector<TrainedImages> stages = replaced;
  if (!trained.keys.empty()) stages.push_back(trained);
  if (!copied.keys.empty()) stages.push_back(copied);
  return stages;
}

std::string serialize_provenance(const Provenance& provenance) {
  Json json;
  json["version"] = 1;
  if (provenance.label_offset) json["label_offset"] = *provenance.label_offset;
  json["validation_fraction"] = provenance.validation_fraction;
  json["trained"] = to_json(provenance.trained);
  if (provenance.replaces_copies) json["replaces_copies"] = true;
  if (provenance.by_groups) json["by_groups"] = true;
  if (!provenance.copied.keys.empty()) json["copied"] = to_json(provenance.copied);
  for (const TrainedImages& images : provenance.earlier) json["earlier"].push_back(to_json(images));
  for (const TrainedImages& images : provenance.replaced) json["replaced"].push_back(to_json(images));
  return json.dump();
}

Provenance parse_provenance(std::string_view text) {
  if (text.empty()) return {};
  try {
    Json json = Json::parse(text);
    if (json.at("version") != 1) fail("the checkpoint describes its data in a newer form; use a newer build");
    upgrade_data_record(json);
    Provenance provenance = {.validation_fraction = json.at("validation_fraction").get<double>(),
                             .replaces_copies = json.value("replaces_copies", false),
                             .by_groups = json.value("by_groups", false),
                             .trained = trained_images_from(json.at("trained"))};
    if (json.contains("copied")) provenance.copied = trained_images_from(json["copied"]);
    if (json.contains("label_offset")) provenance.label_offset = json["label_offset"].get<int>();
    for (const Json& images : json.value("earlier", Json::array()))
      provenance.earlier.push_back(trained_images_from(images));
    for (const Json& images : json.value("replaced", Json::array()))
      provenance.replaced.push_back(trained_images_from(images));
    return provenance;
  } catch (const Json::exception& error) {
    fail("the checkpoint's description of its data is damaged: {}", error.what());
  }
}

}  // namespace resnet
