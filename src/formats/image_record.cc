#include "formats/image_record.h"

#include <algorithm>

#include "example.pb.h"

namespace resnet {
namespace {

std::string take_bytes(example::Feature& feature) {
  if (feature.bytes_list().value_size() == 0) return "";
  return std::move(*feature.mutable_bytes_list()->mutable_value(0));
}

std::vector<float> float_values(const example::Feature& feature) {
  return {feature.float_list().value().begin(), feature.float_list().value().end()};
}

void read_by_names(example::Example& parsed, const FeatureNames& names, ImageRecord& record) {
  auto chosen = names.labels.end();
  for (example::Entry& entry : *parsed.mutable_features()->mutable_entry()) {
    example::Feature& feature = *entry.mutable_value();
    if (entry.key() == names.image) record.encoded = take_bytes(feature);
    const auto name = std::ranges::find(names.labels, entry.key());
    if (name < chosen && feature.int64_list().value_size() == 1) {
      chosen = name;
      record.label = feature.int64_list().value(0);
    }
  }
  record.has_other_names = !record.encoded.empty();
}

}  // namespace

std::optional<ImageRecord> parse_image_record(std::string_view bytes, const FeatureNames& other_names) {
  example::Example parsed;
  if (!parsed.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return std::nullopt;
  ImageRecord record;
  for (example::Entry& entry : *parsed.mutable_features()->mutable_entry()) {
    const std::string_view key = entry.key();
    example::Feature& feature = *entry.mutable_value();
    if (key == "image/class/label" && feature.int64_list().value_size() == 1)
      record.label = feature.int64_list().value(0);
    if (key == "image/class/labels")
      record.labels.emplace(feature.int64_list().value().begin(), feature.int64_list().value().end());
    if (key == "image/class/texts")
      record.texts.assign(feature.bytes_list().value().begin(), feature.bytes_list().value().end());
    if (key == "image/encoded") record.encoded = take_bytes(feature);
    if (key == "image/class/synset") record.synset = take_bytes(feature);
    if (key == "image/class/text") record.text = take_bytes(feature);
    if (key == "image/filename") record.filename = take_bytes(feature);
    if (key == "image/object/bbox/ymin") record.ymin = float_values(feature);
    if (key == "image/object/bbox/xmin") record.xmin = float_values(feature);
    if (key == "image/object/bbox/ymax") record.ymax = float_values(feature);
    if (key == "image/object/bbox/xmax") record.xmax = float_values(feature);
  }
  if (record.encoded.empty() && !other_names.image.empty()) read_by_names(parsed, other_names, record);
  return record;
}

std::string serialize_image_record(const ImageRecord& record, int height, int width) {
  example::Example result;
  const auto add = [&](const char* key) {
    example::Entry* entry = result.mutable_features()->add_entry();
    entry->set_key(key);
    return entry->mutable_value();
  };
  const auto add_number = [&](const char* key, int64_t value) {
    add(key)->mutable_int64_list()->add_value(value);
  };
  const auto add_bytes = [&](const char* key, const std::string& value) {
    add(key)->mutable_bytes_list()->add_value(value);
  };
  add_number("image/height", height);
  add_number("image/width", width);
  add_number("image/channels", 3);
  if (record.label) add_number("image/class/label", *record.label);
  if (record.labels) {
    add("image/class/labels")
        ->mutable_int64_list()
        ->mutable_value()
        ->Add(record.labels->begin(), record.labels->end());
    auto& texts = *add("image/class/texts")->mutable_bytes_list();
    for (const std::string& text : record.texts) texts.add_value(text);
  }
  add_bytes("image/colorspace", "RGB");
  add_bytes("image/format", "JPEG");
  add_bytes("image/class/synset", record.synset);
  add_bytes("image/class/text", record.text);
  add_bytes("image/filename", record.filename);
  add_bytes("image/encoded", record.encoded);
  return result.SerializeAsString();
}

}  // namespace resnet
