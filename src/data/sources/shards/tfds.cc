#include "data/sources/shards/tfds.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "data/classes.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int64_t kMaxJsonBytes = 16 << 20;

/// The first of these members that `json` has, or null. TFDS has renamed most of them at some time.
const Json& member(const Json& json, std::initializer_list<const char*> names) {
  static const Json kNull;
  for (const char* name : names) {
    if (json.contains(name)) return json.at(name);
  }
  return kNull;
}

const Json& top_features(const Json& description) {
  const Json& dictionary = member(description, {"featuresDict", "content"});
  return dictionary.contains("features") ? dictionary.at("features") : dictionary;
}

/// The feature called `usual` if it is of this type, else the only one that is. Empty if none is.
std::string choose_feature(const std::string& path, const Json& features, std::string_view type,
                           const std::string& usual) {
  std::vector<std::string> names;
  for (const auto& [name, feature] : features.items()) {
    const Json& python_class = member(feature, {"pythonClassName", "type"});
    if (python_class.is_string() && python_class.get<std::string>().ends_with(type)) names.push_back(name);
  }
  if (std::ranges::count(names, usual) > 0) return usual;
  if (names.size() > 1)
    fail("{}: any of {} could be the {}; keep only the one to use in a copy of this folder's features.json",
         path, quote_some(names), usual);
  return names.empty() ? "" : names[0];
}

std::optional<int64_t> class_count(const Json& label) {
  const Json& count = member(member(label, {"classLabel", "content"}), {"numClasses", "num_classes"});
  // Protocol buffers write 64-bit numbers as strings.
  std::optional<int64_t> classes;
  if (count.is_string()) classes = parse_integer(count.get<std::string>());
  if (count.is_number_integer()) classes = count.get<int64_t>();
  return classes > 0 && classes <= kMaxClasses ? classes : std::nullopt;
}

void read_features(const std::string& path, TfdsMetadata& metadata) {
  const Json description = Json::parse(read_file(path, kMaxJsonBytes), nullptr, /*allow_exceptions=*/false);
  if (description.is_discarded()) fail("{}: is no valid JSON; copy it again, or remove it", path);
  const Json& features = top_features(description);
  if (!features.is_object()) return;
  const std::string image = choose_feature(path, features, ".Image", "image");
  const std::string label = choose_feature(path, features, ".ClassLabel", "label");
  if (!image.empty()) metadata.features.image = image;
  if (label.empty()) return;
  metadata.features.labels = {label};
  metadata.classes = class_count(features.at(label));
}

}  // namespace

TfdsMetadata read_tfds_metadata(const std::string& shard) {
  const std::string folder = parent_path(shard);
  TfdsMetadata metadata;
  const std::string features_path = join_path(folder, "features.json");
  if (is_file(features_path)) read_features(features_path, metadata);
  const std::string labels_path = join_path(folder, base_name(metadata.features.labels[0]) + ".labels.txt");
  if (is_file(labels_path)) metadata.labels_path = labels_path;
  const bool has_tfds_name = base_name(shard).find(".tfrecord-") != std::string::npos;
  metadata.found = has_tfds_name || is_file(features_path) || !metadata.labels_path.empty();
  return metadata;
}

}  // namespace resnet
