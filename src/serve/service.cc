#include "serve/service.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/dtype.h"
#include "core/shape.h"
#include "io/sha256.h"
#include "io/text.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

const Signature& signature_named(const Servable& servable, const std::string& name) {
  const std::vector<Signature>& all = servable.signatures();
  const auto found = std::ranges::find(all, name.empty() ? kDefaultSignature : name, &Signature::name);
  if (found == all.end()) {
    refuse(Code::FailedPrecondition,
           "Serving signature name: \"{:.100}\" not found in signature def; the model's metadata lists them",
           name);
  }
  return *found;
}

// The originals' exports used both keys under the same signature names, so both are taken.
InputKind kind_of(const PredictInput& input, const Signature& signature) {
  const SignatureInput& declared = signature.input;
  const bool files = input.numbers.empty();
  const bool as_declared = input.key.empty() || input.key == declared.key;
  if (declared.kind == InputKind::Pixels ? !as_declared
                                         : !as_declared && input.key != "input" && input.key != "image_bytes")
    refuse(Code::InvalidArgument, "the signature {} takes the input '{}', not '{:.100}'", signature.name,
           declared.key, input.key);
  if (files && declared.kind != InputKind::Pixels) return InputKind::ImageBytes;
  if (!files && input.key == "input") return InputKind::Normalized;
  if (!files && as_declared && declared.kind != InputKind::ImageBytes) return declared.kind;
  refuse(Code::InvalidArgument,
         "the signature {} takes {}; send image files to serving_default, pixels from 0 to 255 to the "
         "signature pixels, or normalised ones under the key 'input'",
         signature.name, files ? "numbers" : "image files");
}

int64_t count_images(const PredictInput& input, InputKind kind, const ImageShape& image) {
  if (kind == InputKind::ImageBytes) {
    if (input.shape.size() > 1 || input.files.empty())
      refuse(Code::InvalidArgument, "image files must be a list of one or more, not of shape {}",
             to_string(input.shape));
    return std::ssize(input.files);
  }
  const int64_t count = std::ssize(input.numbers) / image.values();
  if (input.shape != Shape{count, image.height, image.width, image.channels} ||
      count * image.values() != std::ssize(input.numbers)) {
    refuse(Code::InvalidArgument,
           "the input has the shape {} and {} values, but the model takes [batch, {}, {}, {}]",
           to_string(input.shape), input.numbers.size(), image.height, image.width, image.channels);
  }
  return count;
}

// The graph normalises, so that is undone first. Standardising an image twice changes nothing.
std::vector<Tensor> split_numbers(std::span<float> numbers, InputKind kind,
                                  const Preprocessing& preprocessing) {
  if (!std::ranges::all_of(numbers, [](float value) { return std::isfinite(value); }))
    refuse(Code::InvalidArgument, "the input holds NaN or an infinite value");
  const ImageShape shape = preprocessing.shape();
  const auto& [mean, deviation, per_image] = preprocessing.normalization;
  if (kind == InputKind::Normalized && !mean.empty()) {
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<float>(numbers[i] * deviation[i % mean.size()] + mean[i % mean.size()]);
  }
  std::vector<Tensor> images;
  for (auto first = numbers.begin(); first != numbers.end(); first += shape.values())
    std::copy_n(first, shape.values(),
                images.emplace_back(DType::F32, Shape{shape.values()}).values<float>().begin());
  return images;
}

}  // namespace

Service::Service(const Options& options)
    : options_(options),
      repository_(options, telemetry_),
      queue_(options.limits.max_queue),
      pixels_(options.limits.max_pixels_in_flight) {}

std::string Service::metrics() const {
  return telemetry_.text(repository_.current()->version(), queue_.used());
}

void Service::authorize(std::string_view authorization) const {
  if (options_.token.empty()) return;
  constexpr std::string_view kScheme = "bearer ";
  const bool bearer = lower_ascii(authorization.substr(0, kScheme.size())) == kScheme;
  // Digests have one length, so the time taken says nothing of the token.
  const std::string given = sha256(bearer ? trim(authorization.substr(kScheme.size())) : "");
  if (CRYPTO_memcmp(given.data(), sha256(options_.token).data(), given.size()) != 0)
    refuse(Code::Unauthenticated, "this server needs its token, in the header `Authorization: Bearer TOKEN`");
}

std::shared_ptr<Servable> Service::find(const ModelSpec& spec) const {
  if (!spec.label.empty())
    refuse(Code::InvalidArgument,
           "Unrecognized servable version label: {:.100}; ask for a version, or for none", spec.label);
  std::shared_ptr<Servable> servable = repository_.current();
  if (spec.name == options_.model_name && spec.version.value_or(servable->version()) == servable->version())
    return servable;
  refuse(Code::NotFound, "Servable not found for request: {}; this server has version {} of {}",
         spec.version ? fmt::format("Specific({:.100}, {})", spec.name, *spec.version)
                      : fmt::format("Latest({:.100})", spec.name),
         servable->version(), options_.model_name);
}

std::vector<VersionStatus> Service::status(const ModelSpec& spec) const {
  if (spec.name != options_.model_name)
    refuse(Code::NotFound, "Could not find any versions of model {:.100}", spec.name);
  if (!spec.label.empty()) find(spec);
  std::vector<VersionStatus> all = repository_.statuses();
  std::erase_if(all,
                [&](const VersionStatus& one) { return one.version != spec.version.value_or(one.version); });
  if (all.empty())
    refuse(Code::NotFound, "Could not find version {} of model {}", spec.version.value_or(0), spec.name);
  return all;
}

Tensor Service::decode(std::string_view file, const Preprocessing& preprocessing) {
  const ImageShape shape = read_header(file).shape;
  if (shape.pixels() > options_.limits.max_pixels_in_flight) {
    throw BadImage(fmt::format("{}x{} pixels are more than the {} of --max_pixels_in_flight", shape.width,
                               shape.height, options_.limits.max_pixels_in_flight));
  }
  Budget::Share share(pixels_);
  share.add(shape.pixels());
  Tensor image(preprocessing.dtype(), {preprocessing.shape().values()});
  preprocess(file, preprocessing, image.bytes());
  return converted(image, DType::F32);
}

std::vector<Tensor> Service::decode_all(const std::vector<std::string>& files,
                                        const Preprocessing& preprocessing) {
  std::vector<Tensor> images;
  for (const std::string& file : files) {
    try {
      images.push_back(decode(file, preprocessing));
    } catch (const BadImage& error) {
      refuse(Code::InvalidArgument, "image {} of {}: {}", images.size() + 1, files.size(), error.what());
    }
  }
  return images;
}

Predictions Service::predict(const ModelSpec& spec, PredictInput input) {
  const auto began = std::chrono::steady_clock::now();
  const std::shared_ptr<Servable> servable = find(spec);
  Predictions result = {servable, &signature_named(*servable, input.signature)};
  const Preprocessing& preprocessing = servable->model().preprocessing;
  const InputKind kind = kind_of(input, *result.signature);
  const int64_t count = count_images(input, kind, preprocessing.shape());
  const Limits& limits = options_.limits;
  if (const int most = std::min(limits.max_instances, limits.max_queue); count > most)
    refuse(Code::InvalidArgument,
           "{} instances are more than the {} that --max_instances and --max_queue allow; send fewer", count,
           most);
  Budget::Share places(queue_);
  if (!places.try_add(count))
    refuse(Code::ResourceExhausted, "the queue of {} images is full; try again soon", limits.max_queue);

  const std::vector<Servable::Output> outputs =
      servable->run(kind == InputKind::ImageBytes ? decode_all(input.files, preprocessing)
                                                  : split_numbers(input.numbers, kind, preprocessing));
  const Task& task = servable->task();
  const Thresholds& thresholds = servable->model().calibration.thresholds;
  for (const Servable::Output& output : outputs) {
    try {
      result.images.push_back(
          {output, task.probabilities(output.logits), task.answer(output.logits, thresholds)});
    } catch (const Error& error) {
      refuse(kind == InputKind::ImageBytes ? Code::Internal : Code::InvalidArgument, "{}", error.what());
    }
  }
  telemetry_.count_prediction(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  return result;
}

}  // namespace resnet::serve
