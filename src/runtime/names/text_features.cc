#include "runtime/names/text_features.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "formats/safetensors.h"
#include "io/cache.h"
#include "io/sha256.h"
#include "io/text.h"
#include "models/text/tokenizer.h"
#include "models/text/tower.h"
#include "runtime/device.h"
#include "runtime/download_watcher.h"

namespace resnet {
namespace {

/// Raise it if the tower comes to compute otherwise.
constexpr int kCacheVersion = 1;

/// What is kept of one text: its features, and the network's two numbers.
using Reading = TensorMap;
constexpr const char* kFeatures = "features";
constexpr const char* kScaleAndBias = "scale_and_bias";

/// The words alone: no template such as "a photo of a ..." did better (see docs/names.md). Folders' names
/// often have underscores for spaces.
std::string text_of(const NamedClass& named) {
  if (!named.description.empty()) return named.description;
  std::string text = named.name;
  std::ranges::replace(text, '_', ' ');
  return std::string(trim(text));
}

std::vector<Tokens> tokens_of(const std::vector<NamedClass>& classes, const Tokenizer& tokenizer) {
  std::vector<Tokens> texts;
  std::map<Tokens, std::string> owners;
  for (const NamedClass& named : classes) {
    const std::string name = printable(named.name);
    texts.push_back(tokenizer.encode(text_of(named), fmt::format("the class '{:.60}'", name)));
    if (const auto [other, is_new] = owners.emplace(texts.back(), name); !is_new) {
      fail_usage(
          "the network reads the classes '{}' and '{}' as the same words; remove one, or tell them "
          "apart with 'NAME: DESCRIPTION'",
          other->second, name);
    }
  }
  return texts;
}

/// Takes one text at a time, so that its features do not depend on which others the cache lacked.
class TextReader {
 public:
  explicit TextReader(const PublishedFiles& files)
      : tower_(load_text_tower(files)), backend_(open_device({.device = "cpu"})) {
    for (const Variable& variable : tower_.graph.variables())
      backend_->set_variable(variable.name, tower_.variables.extract(variable.name).mapped());
    program_ = backend_->compile(tower_.graph, /*batch=*/1);
  }

  Reading read(const Tokens& text) {
    Tensor features = program_->run({{kTokensInput, tower_.embed(text)}}).at(kTextOutput).clone();
    scale_to_unit_length(features.values<float>());
    return {{kFeatures, features},
            {kScaleAndBias, Tensor(DType::F32, {2}, {tower_.logit_scale, tower_.logit_bias})}};
  }

 private:
  TextTower tower_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Program> program_;
};

std::string cache_key(const PublishedFiles& files, const Tokens& text) {
  return sha256(fmt::format("text {} {} {} {}", kCacheVersion, files.identity, files.config.fields->dump(),
                            fmt::join(text, " ")));
}

std::optional<Reading> recall(const std::string& key) {
  try {
    Reading reading = read_safetensors(use_cache_entry(Cache::Features, key)).tensors;
    if (reading.contains(kFeatures) && reading.contains(kScaleAndBias)) return reading;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // absent or damaged
  }
}

void remember(const std::string& key, const Reading& reading) {
  std::vector<TensorEntry> entries;
  for (const auto& [name, tensor] : reading) entries.push_back({name, tensor.dtype(), tensor.shape()});
  try {
    write_safetensors(use_cache_entry(Cache::Features, key), {}, entries,
                      [&](const std::string& name) { return reading.at(name); });
  } catch (const IoError&) {
    return;  // the cache only saves time
  }
}

TextFeatures gathered(const std::vector<Reading>& readings) {
  const Reading& first = readings.at(0);
  TextFeatures features = {Matrix(std::ssize(readings), first.at(kFeatures).size(), "the classes' features"),
                           static_cast<float>(first.at(kScaleAndBias).at(0)),
                           static_cast<float>(first.at(kScaleAndBias).at(1))};
  for (int64_t row = 0; row < features.rows.rows(); ++row) {
    const Tensor& text = readings[row].at(kFeatures);
    for (int64_t i = 0; i < features.rows.columns(); ++i)
      features.rows[row][i] = static_cast<float>(text.at(i));
  }
  return features;
}

}  // namespace

TextFeatures text_features(const std::string& pretrained, const std::vector<NamedClass>& classes,
                           const Monitor& monitor) {
  const std::optional<PublishedFiles> files = open_published(pretrained, download_watcher(monitor));
  if (!files || !text_tower(files->config)) {
    fail(
        "{}: --classes needs SigLIP's tower for text, which these weights lack; leave out --pretrained, or "
        "name a whole SigLIP such as {}",
        pretrained, kDefaultNetworkForNames);
  }
  std::optional<TextReader> reader;
  std::vector<Reading> readings;
  for (const Tokens& text : tokens_of(classes, Tokenizer(*files))) {
    const std::string key = cache_key(*files, text);
    std::optional<Reading> reading = recall(key);
    if (!reading) {
      if (!reader) reader.emplace(*files);
      reading = reader->read(text);
      remember(key, *reading);
    }
    readings.push_back(std::move(*reading));
    monitor.poll_alone();
    if (reader) monitor.progress({"Reading the names", std::ssize(readings), std::ssize(classes), "classes"});
  }
  if (reader) trim_cache(Cache::Features);
  return gathered(readings);
}

}  // namespace resnet
