#include "checkpoint/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "core/dtype.h"
#include "core/error.h"
#include "core/json.h"
#include "formats/safetensors.h"
#include "graph/serialize.h"
#include "io/crc32c.h"
#include "io/sha256.h"
#include "io/text.h"
#include "upgrade/checkpoint_metadata.h"

namespace resnet {
namespace {

using Metadata = std::map<std::string, std::string>;

constexpr int kFormatVersion = 4;
constexpr const char* kVersionKey = "resnet_format_version";
constexpr const char* kChecksumKey = "checksum";
constexpr const char* kCalibrationKey = "calibration";
constexpr const char* kReadoutKey = "readout";
constexpr const char* kHubSourceKey = "hub_source";
constexpr const char* kCalibratedOnKey = "calibrated_on";
constexpr const char* kChosenOnKey = "chosen_on";
constexpr const char* kReferencesTensor = "/calibration/references";
constexpr const char* kOutOfFoldKey = "out_of_fold_on";
constexpr const char* kOutOfFoldExamplesTensor = "/out_of_fold/examples";
constexpr const char* kOutOfFoldLogitsTensor = "/out_of_fold/logits";

// CRC32C over the metadata and then the tensors, both in order of name.
class Checksum {
 public:
  explicit Checksum(const Metadata& metadata) {
    for (const auto& [key, value] : metadata) {
      if (key != kChecksumKey) add(key, value);
    }
  }
  void add(const std::string& name, const Tensor& tensor) {
    add(name, {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
  }
  std::string text() const { return fmt::format("{:08x}", crc_); }

 private:
  void add(const std::string& name, std::string_view bytes) {
    crc_ = crc32c(bytes, crc32c({name.c_str(), name.size() + 1}, crc_));
  }
  uint32_t crc_ = 0;
};

// JSON holds only UTF-8, so any other text is stored as a list of its bytes.
std::string encode_texts(const Metadata& texts) {
  Json object = Json::object();
  for (const auto& [key, text] : texts) {
    object[key] = to_utf8(text) == text ? Json(text) : Json(std::vector<uint8_t>(text.begin(), text.end()));
  }
  return object.dump();
}

Json parse_shallow(const std::string& text) {
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth > 2) fail("its metadata is nested too deeply");
    return true;
  });
}

Metadata decode_texts(const std::string& json) {
  Metadata texts;
  const Json object = parse_shallow(json);
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) {
      texts[key] = value.get<std::string>();
    } else {
      for (const Json& byte : value) texts[key] += static_cast<char>(byte.get<uint8_t>());
    }
  }
  return texts;
}

Metadata encode_info(const CheckpointInfo& info) {
  std::vector<std::string> classes;
  std::ranges::transform(info.classes, std::back_inserter(classes), to_utf8);
  Metadata metadata = {{kVersionKey, std::to_string(kFormatVersion)},
                       {"step", std::to_string(info.step)},
                       {"model", info.model},
                       {"architecture", info.architecture},
                       {"classes", Json(classes).dump()},
                       {"preprocessing", serialize_preprocessing(info.preprocessing)},
                       {"data", info.data_record},
                       {"graph", serialize(info.inference)},
                       {"settings", encode_texts(info.settings)},
                       {"derived_settings", Json(info.derived_settings).dump()},
                       {"progress", encode_texts(info.progress)},
                       {"task", info.task},
                       {"scored_dtype", std::string(name_of(info.scored_dtype))},
                       {"horizontal_flip", fmt::to_string(info.symmetries.horizontal_flip)},
                       {"vertical_flip", fmt::to_string(info.symmetries.vertical_flip)},
                       {"quarter_turns", fmt::to_string(info.symmetries.quarter_turns)},
                       {"synthetic", fmt::to_string(info.synthetic)},
                       {"predict_takes_bytes", fmt::to_string(info.predict_takes_bytes)}};
  if (!info.calibration.is_empty()) {
    metadata[kCalibrationKey] = serialize_calibration(info.calibration);
    metadata[kCalibratedOnKey] = info.calibration.fitted_on;
  }
  if (!info.readout.is_empty()) metadata[kReadoutKey] = serialize_readout(info.readout);
  if (info.chosen_on) metadata[kChosenOnKey] = *info.chosen_on;
  if (info.out_of_fold) metadata[kOutOfFoldKey] = info.out_of_fold->fingerprint;
  if (!info.hub_source.empty()) metadata[kHubSourceKey] = info.hub_source;
  return metadata;
}

CheckpointInfo decode_info(const Metadata& metadata) {
  const auto field = [&](const std::string& key) -> const std::string& {
    if (!metadata.contains(key)) fail("its metadata has no '{}'", key);
    return metadata.at(key);
  };
  const auto flag = [&](const std::string& key) { return parse_shallow(field(key)).get<bool>(); };
  const Json step = parse_shallow(field("step"));
  if (!step.is_number_unsigned() || step.get<int64_t>() < 0) fail("its step is no whole number");
  CheckpointInfo info = {
      .step = step.get<int64_t>(),
      .model = field("model"),
      .architecture = field("architecture"),
      .classes = parse_shallow(field("classes")).get<std::vector<std::string>>(),
      .preprocessing = parse_preprocessing(field("preprocessing")),
      .data_record = field("data"),
      .inference = parse_graph(field("graph")),
      .settings = decode_texts(field("settings")),
      .derived_settings = parse_shallow(field("derived_settings")).get<std::set<std::string>>(),
      .progress = decode_texts(field("progress")),
      .task = field("task"),
      .scored_dtype = dtype_named(field("scored_dtype")),
      .symmetries = {.horizontal_flip = flag("horizontal_flip"),
                     .vertical_flip = flag("vertical_flip"),
                     .quarter_turns = flag("quarter_turns")},
      .synthetic = flag("synthetic"),
      .predict_takes_bytes = flag("predict_takes_bytes")};
  if (metadata.contains(kCalibrationKey)) {
    info.calibration = parse_calibration(field(kCalibrationKey));
    info.calibration.fitted_on = field(kCalibratedOnKey);
  }
  if (metadata.contains(kReadoutKey)) info.readout = parse_readout(field(kReadoutKey));
  if (metadata.contains(kChosenOnKey)) info.chosen_on = field(kChosenOnKey);
  if (metadata.contains(kOutOfFoldKey)) info.out_of_fold = OutOfFoldAnswers{field(kOutOfFoldKey)};
  if (metadata.contains(kHubSourceKey)) info.hub_source = field(kHubSourceKey);
  return info;
}

void require_our_format(const std::string& path, const Metadata& metadata) {
  if (!metadata.contains(kVersionKey)) {
    fail("{}: not a checkpoint of resnet; give other programs' weights to --pretrained", path);
  }
  const std::string& version = metadata.at(kVersionKey);
  if (std::strtol(version.c_str(), nullptr, 10) > kFormatVersion) {
    throw NewerFormat(
        fmt::format("{}: has format version {}, and this release reads version {}; upgrade resnet", path,
                    version, kFormatVersion));
  }
}

void require_consistent(const Checkpoint& checkpoint) {
  const Graph& graph = checkpoint.inference;
  for (const Variable& variable : graph.variables()) {
    const auto found = checkpoint.tensors.find(variable.name);
    if (found == checkpoint.tensors.end()) fail("it lacks the variable '{}'", variable.name);
    const Type type = {found->second.dtype(), found->second.shape()};
    if (type != variable.type) {
      fail("'{}' is {}, but its graph needs {}", variable.name, to_string(type), to_string(variable.type));
    }
  }
  const Type logits = {DType::F32, {kBatch, std::ssize(checkpoint.classes)}};
  if (!graph.outputs().contains("logits") || graph.type(graph.outputs().at("logits")) != logits) {
    fail("its graph does not give a logit for each of its {} classes", checkpoint.classes.size());
  }
  const size_t scales = checkpoint.readout.scales.size();
  if (scales > 0 && scales != checkpoint.classes.size())
    fail("it has {} scales for {} columns", scales, checkpoint.classes.size());
  for (const Threshold& threshold : checkpoint.calibration.thresholds) {
    if (threshold.index < 0 || threshold.index >= std::ssize(checkpoint.classes))
      fail("it has a threshold for class {}, which it lacks", threshold.index);
  }
}

/// The parts of `info` that are too large for the metadata.
TensorMap tensors_of_info(const CheckpointInfo& info) {
  TensorMap tensors;
  if (info.calibration.unknown) tensors[kReferencesTensor] = info.calibration.unknown->references;
  if (const std::optional<OutOfFoldAnswers>& answers = info.out_of_fold) {
    Tensor examples(DType::I64, {std::ssize(answers->examples)});
    std::ranges::copy(answers->examples, examples.values<int64_t>().begin());
    tensors[kOutOfFoldExamplesTensor] = examples;
    tensors[kOutOfFoldLogitsTensor] = answers->logits;
  }
  return tensors;
}

/// Moves those back from among the variables.
void take_tensors_of_info(Checkpoint& checkpoint) {
  const auto take = [&](const char* name) {
    const auto node = checkpoint.tensors.extract(name);
    if (!node) fail("it lacks the tensor '{}'", name);
    return node.mapped();
  };
  if (checkpoint.calibration.unknown) checkpoint.calibration.unknown->references = take(kReferencesTensor);
  if (std::optional<OutOfFoldAnswers>& answers = checkpoint.out_of_fold) {
    const Tensor examples = take(kOutOfFoldExamplesTensor);
    std::ranges::copy(examples.values<int64_t>(), std::back_inserter(answers->examples));
    answers->logits = take(kOutOfFoldLogitsTensor);
    const Type expected = {DType::F32, {examples.size(), std::ssize(checkpoint.classes)}};
    if (Type{answers->logits.dtype(), answers->logits.shape()} != expected)
      fail("'{}' is not {}", kOutOfFoldLogitsTensor, to_string(expected));
  }
}

bool all_finite(const Tensor& tensor) {
  constexpr uint32_t kExponent = 0x7F800000;
  if (!is_float(tensor.dtype())) return true;
  const Tensor floats = converted(tensor, DType::F32);
  return std::ranges::none_of(floats.values<float>(),
                              [](float x) { return (std::bit_cast<uint32_t>(x) & kExponent) == kExponent; });
}

}  // namespace

Checkpoint read_checkpoint(const std::string& path) {
  Safetensors file = read_safetensors(path);
  require_our_format(path, file.metadata);
  Checksum checksum(file.metadata);
  for (const auto& [name, tensor] : file.tensors) checksum.add(name, tensor);
  if (checksum.text() != file.metadata[kChecksumKey]) {
    fail("{}: damaged: it fails its checksum; copy it again, or use another checkpoint", path);
  }
  try {
    Checkpoint checkpoint = {decode_info(upgrade_checkpoint_metadata(file.metadata)), path,
                             std::move(file.tensors)};
    require_consistent(checkpoint);
    take_tensors_of_info(checkpoint);
    return checkpoint;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    // The checksum held, so this is what was written, perhaps with operators that came after this release.
    throw NewerFormat(fmt::format("{}: this release cannot use it: {}", path, error.what()));
  }
}

std::optional<CheckpointInfo> peek_at_checkpoint(const std::string& path) {
  const std::optional<Metadata> metadata = read_safetensors_metadata(path);
  if (!metadata || !metadata->contains(kVersionKey)) return std::nullopt;
  try {
    return decode_info(upgrade_checkpoint_metadata(*metadata));
  } catch (const Error&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_checkpoint_file(const std::string& path) {
  return read_safetensors_metadata(path).value_or(Metadata()).contains(kVersionKey);
}

void write_checkpoint(const std::string& path, const CheckpointInfo& info,
                      const std::vector<Variable>& variables,
                      const std::function<Tensor(const std::string& name)>& fetch) {
  std::vector<TensorEntry> entries;
  entries.reserve(variables.size());
  for (const Variable& variable : variables) {
    entries.push_back({variable.name, variable.type.dtype, variable.type.shape});
  }
  const TensorMap of_info = tensors_of_info(info);
  for (const auto& [name, tensor] : of_info) entries.push_back({name, tensor.dtype(), tensor.shape()});
  const auto fetch_any = [&](const std::string& name) {
    return of_info.contains(name) ? of_info.at(name) : fetch(name);
  };
  std::ranges::sort(entries, {}, &TensorEntry::name);
  Metadata metadata = encode_info(info);
  Checksum checksum(metadata);
  for (const TensorEntry& entry : entries) {
    const Tensor tensor = fetch_any(entry.name);
    if (!all_finite(tensor)) {
      fail(
          "'{}' is not finite after step {}, so nothing was saved and earlier checkpoints are intact; lower "
          "--learning_rate",
          entry.name, info.step);
    }
    checksum.add(entry.name, tensor);
  }
  metadata[kChecksumKey] = checksum.text();
  write_safetensors(path, metadata, entries, fetch_any);
}

void rewrite_checkpoint(const Checkpoint& checkpoint) {
  std::vector<Variable> stored;
  for (const auto& [name, tensor] : checkpoint.tensors)
    stored.push_back({name, {tensor.dtype(), tensor.shape()}});
  write_checkpoint(checkpoint.path, checkpoint, stored,
                   [&](const std::string& name) { return checkpoint.tensors.at(name); });
}

std::set<std::string> deciding_splits(const CheckpointInfo& model) {
  std::set<std::string> fingerprints;
  if (model.chosen_on) fingerprints.insert(*model.chosen_on);
  if (!model.calibration.is_empty()) fingerprints.insert(model.calibration.fitted_on);
  return fingerprints;
}

std::string weights_sha256(const Checkpoint& checkpoint) {
  std::vector<std::string> names;
  for (const Variable& variable : checkpoint.inference.variables()) names.push_back(variable.name);
  std::ranges::sort(names);
  Sha256 hash;
  for (const std::string& name : names) {
    hash.add(std::string_view(name.c_str(), name.size() + 1));
    hash.add(checkpoint.tensors.at(name).bytes());
  }
  return hash.finish();
}

}  // namespace resnet
