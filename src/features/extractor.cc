// A pass takes the images a batch's worth at a time:
//
//   read and digest each; take its features from the store, or else preprocess it    (one window ahead)
//   queue them
//   once the queue holds a batch of images that need the body, run that on them
//   hand over the finished images at the front of the queue: share, store, visit
//
// The body always runs at one batch size, and an image's result depends on neither its place in the batch nor
// its neighbours. So no result depends on what the store held.
#include "features/extractor.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <future>

#include "core/dtype.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/thread_pool.h"
#include "data/cache/disk_cache.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"
#include "graph/serialize.h"
#include "io/sha256.h"
#include "nn/body.h"
#include "nn/network.h"

namespace resnet {
namespace {

/// Raise it with any change to the store's files, or to how a kernel or a decoder rounds.
constexpr int kStoreVersion = 1;

/// Stored images wait in the queue behind one that needs the body. Beyond so many, a batch runs part empty.
constexpr int64_t kLongestQueue = 8192;

/// How variables were initialised, and whether they train, makes no difference to the features.
Graph without_training_details(const Graph& graph) {
  return rewrite(graph, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    if (node.op != Op::Variable) return copy_node(graph, into, node, inputs);
    const Variable& variable = graph.variable_named(node.as<LeafAttrs>().name);
    return std::vector{into.variable({.name = variable.name, .type = variable.type, .role = variable.role})};
  });
}

/// All that features depend on, beside what `digest_of` covers. The number type is part of `body`.
std::string key_of(Backend& backend, const Graph& body, const ExtractorOptions& options) {
  Preprocessing preprocessing = options.preprocessing;
  preprocessing.pixel_rules = {};
  Sha256 hash;
  hash.add(fmt::format("version {} of {}\n", kStoreVersion, RESNET_VERSION));
  hash.add(fmt::format("{}, bf16 {}, L1 {}, batch {}\n", backend.description(),
                       backend.accelerates(DType::BF16), core_caches().l1_bytes, options.batch_size));
  hash.add(serialize_preprocessing(preprocessing));
  hash.add(serialize(without_training_details(body)));
  for (const Variable& variable : body.variables()) hash.add(backend.get_variable(variable.name).bytes());
  return hash.finish();
}

ImageDigest parse_digest(const std::string& hex) {
  constexpr int kBase = 16, kDigitsInWord = 16;
  ImageDigest digest = {};
  const char* next = hex.c_str();
  for (uint64_t& word : digest) {
    std::from_chars(next, next + kDigitsInWord, word, kBase);
    next += kDigitsInWord;
  }
  return digest;
}

// Published weights and a run on them differ in their pixel rules. Those do not apply to a JPEG, so they are
// digested with the other files, and the two can share the features of photos.
ImageDigest digest_of(const Example& example, std::string_view preprocessing_json) {
  Sha256 hash;
  if (const std::optional<Image>& pixels = example.pixels) {
    hash.add(fmt::format("pixels {} {} {}\n", pixels->height(), pixels->width(), pixels->channels()));
    for (int y = 0; y < pixels->height(); ++y)
      hash.add(std::as_bytes(std::span(pixels->row(y), pixels->row_bytes())));
  } else {
    const bool is_jpeg = sniff_format(example.file) == ImageFormat::Jpeg;
    hash.add(fmt::format("file {}\n", is_jpeg ? "" : preprocessing_json));
    hash.add(example.file);
  }
  return parse_digest(hash.finish());
}

void pack(const ImageFeatures& image, Packer& out) {
  out.put(image.index);
  out.put(image.digest);
  out.put_list(image.values);
  out.put_list(image.error);
  out.put(image.was_stored);
}

std::vector<ImageFeatures> unpack_all(Unpacker in) {
  std::vector<ImageFeatures> images;
  while (!in.bytes.empty()) {
    images.push_back({.index = in.take<int64_t>(),
                      .digest = in.take<ImageDigest>(),
                      .values = in.take_list<std::vector<float>>(),
                      .error = in.take_list<std::string>(),
                      .was_stored = in.take<bool>()});
  }
  return images;
}

Example read_labelled(const DataSplit& split, int64_t index) {
  Example example = split.source->read_patiently(index);
  if (!split.targets.has(index)) throw BadImage("it has no usable label");
  return example;
}

}  // namespace

void report_feature_counts(int64_t computed, int64_t stored) {
  notice("Features: {} computed, {} stored already.", computed, stored);
}

FeatureExtractor::FeatureExtractor(Backend& backend, const Graph& network, ExtractorOptions options)
    : backend_(backend),
      options_(std::move(options)),
      body_(with_mixed_precision(as_single_replica(only_output(network, kFeaturesOutput)), options_.dtype)),
      width_(feature_width(body_)),
      preprocessing_json_(serialize_preprocessing(options_.preprocessing)),
      store_(std::make_shared<FeatureStore>(key_of(backend, body_, options_), width_)) {
  require_room_for_batches({options_.preprocessing, batch_size()});
}

FeatureExtractor::PendingImage FeatureExtractor::look_up(int64_t index, const Reader& read) const {
  const Preprocessing& preprocessing = options_.preprocessing;
  try {
    const Example example = read(index);
    PendingImage image = {{index, digest_of(example, preprocessing_json_), std::vector<float>(width_)}};
    image.was_stored = store_->find(image.digest, image.values);
    if (image.was_stored) return image;
    image.pixels.resize(preprocessing.shape().values() * size_of(preprocessing.dtype()));
    if (example.pixels) {
      preprocess(*example.pixels, preprocessing, image.pixels);
    } else {
      preprocess(example.file, preprocessing, image.pixels);
    }
    return image;
  } catch (const BadImage& error) {
    return {{.index = index, .error = error.what()}};
  }
}

void FeatureExtractor::compute_batch(Queue& queue) {
  std::vector<PendingImage*> chosen;
  for (PendingImage& image : queue) {
    if (image.needs_body() && std::ssize(chosen) < batch_size()) chosen.push_back(&image);
  }
  const ImageShape shape = options_.preprocessing.shape();
  Tensor batch(options_.preprocessing.dtype(), {batch_size(), shape.height, shape.width, shape.channels});
  std::byte* next = batch.bytes().data();
  for (PendingImage* image : chosen) next = std::ranges::copy(std::exchange(image->pixels, {}), next).out;

  if (!pass_) pass_.emplace(backend_, body_, kFeaturesOutput, options_.batch_size);
  const Tensor features = pass_->run_batch(batch);
  for (int64_t row = 0; row < std::ssize(chosen); ++row)
    std::ranges::copy(features.values<float>().subspan(row * width_, width_), chosen[row]->values.begin());
}

// Ranks on other hosts have stores of their own, so each keeps what the others found, as well as computed.
void FeatureExtractor::hand_over_finished(Queue& queue, const Visitor& visit) {
  const auto front_is_finished = [&] { return !queue.empty() && !queue.front().needs_body(); };
  while (group().any(front_is_finished())) {
    Packer own;
    for (int64_t i = 0; i < batch_size() && front_is_finished(); ++i) {
      pack(queue.front(), own);
      queue.pop_front();
    }
    const std::vector<std::string> parts = group().gather(own.bytes, Patience::Limited);
    for (int rank = 0; rank < group().size(); ++rank) {
      const std::vector<ImageFeatures> images = unpack_all({parts[rank]});
      std::vector<FeatureStore::Row> rows;
      for (const ImageFeatures& image : images) {
        const bool came_from_own_store = image.was_stored && rank == group().rank();
        if (!image.values.empty() && !came_from_own_store) rows.push_back({image.digest, image.values});
      }
      store_->add(std::move(rows));
      if (!images.empty()) visit(images);
    }
  }
}

void FeatureExtractor::run(int64_t count, const Reader& read, const Visitor& visit, const Monitor& monitor) {
  int64_t done = 0, stored = 0, computed = 0;
  const Visitor count_and_visit = [&](std::span<const ImageFeatures> images) {
    for (const ImageFeatures& image : images) {
      if (!image.values.empty()) ++(image.was_stored ? stored : computed);
    }
    visit(images);
    done += std::ssize(images);
    monitor.progress({options_.activity, done, count});
  };

  ThreadPool pool(options_.threads);
  const auto look_up_share = [&](int64_t window) {
    const int64_t first = window + group().rank() * batch_size();
    std::vector<PendingImage> images(std::clamp<int64_t>(count - first, 0, batch_size()));
    pool.for_each(std::ssize(images),
                  [&](int64_t i, int /*thread*/) { images[i] = look_up(first + i, read); });
    return images;
  };

  monitor.progress({options_.activity, done, count});
  const int64_t window_size = group().size() * batch_size();
  Queue queue;
  auto ahead = std::async(in_current_context(look_up_share), 0);
  for (int64_t window = 0; window < count; window += window_size) {
    monitor.poll();
    std::ranges::move(ahead.get(), std::back_inserter(queue));
    const bool is_last = window + window_size >= count;
    if (!is_last) ahead = std::async(in_current_context(look_up_share), window + window_size);

    const auto batch_is_due = [&] {
      const int64_t waiting = std::ranges::count_if(queue, &PendingImage::needs_body);
      const bool cannot_wait = is_last || std::ssize(queue) > kLongestQueue;
      return waiting >= batch_size() || (waiting > 0 && cannot_wait);
    };
    // The devices of all ranks run each program together.
    while (group().any(batch_is_due())) compute_batch(queue);
    hand_over_finished(queue, count_and_visit);
  }
  if (computed > 0) store_->trim();
  if (options_.reports_counts) report_feature_counts(computed, stored);
}

void FeatureExtractor::run(const DataSplit& split, const Visitor& visit, const Monitor& monitor) {
  bool any_is_usable = false;
  const auto visit_usable = [&](std::span<const ImageFeatures> images) {
    std::vector<ImageFeatures> usable;
    for (const ImageFeatures& image : images) {
      if (!std::ranges::all_of(image.values, [](float value) { return std::isfinite(value); }))
        fail("{}: its features are not finite; check the weights, or use --dtype fp32",
             split.name(image.index));
      if (!image.values.empty()) {
        usable.push_back(image);
      } else if (group().leads()) {
        split.source->report_unusable(image.index, image.error);
      }
    }
    any_is_usable = any_is_usable || !usable.empty();
    visit(usable);
  };
  run(split.size(), [&](int64_t index) { return read_labelled(split, index); }, visit_usable, monitor);
  if (!any_is_usable && !split.empty())
    fail("none of the {} images is usable, from {} on; `resnet check` gives the causes", split.size(),
         split.name(0));
}

Tensor FeatureExtractor::as_batch(std::span<const ImageFeatures> images) const {
  Tensor batch(DType::F32, {batch_size(), width_});
  for (int64_t row = 0; row < std::ssize(images); ++row)
    std::ranges::copy(images[row].values, batch.values<float>().begin() + row * width_);
  return batch;
}

}  // namespace resnet
