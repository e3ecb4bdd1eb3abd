#include "serve/service.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "core/dtype.h"
#include "io/sha256.h"
#include "io/text.h"
#include "serve/refusal.h"
#include "serve/reply_buffer.h"
#include "serve/uploads.h"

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

// Nothing stands for the latest.
std::optional<int64_t> version_of(const ModelSpec& spec, const ServedModel& model) {
  if (spec.label.empty()) return spec.version;
  const auto labelled = model.config.labels.find(spec.label);
  if (labelled == model.config.labels.end()) {
    refuse(
        Code::InvalidArgument,
        "Unrecognized servable version label: {:.100}; labels are given in the server's --model_config_file",
        spec.label);
  }
  return labelled->second;
}

}  // namespace

Service::Service(const Options& options)
    : options_(options),
      repository_(options, telemetry_),
      queue_(options.limits.max_queue),
      pixels_(options.limits.max_pixels_in_flight) {}

void Service::end_loading() { loading_ended_.set_value(); }

void Service::await_models(double seconds) const {
  loading_end_.wait_for(Seconds(seconds));
  if (!has_models()) refuse(Code::Unavailable, "no model has loaded yet; try again soon");
}

std::string Service::first_model() const { return repository_.catalog()->at(0).config.name; }

std::string Service::metrics() const {
  Telemetry::Gauges gauges = {.queued_images = queue_.used()};
  const std::shared_ptr<const Catalog> catalog = repository_.catalog();
  for (const ServedModel& model : *catalog) {
    for (const auto& [number, file] : model.files) {
      if (file->servable) gauges.versions.emplace_back(model.config.name, number);
    }
  }
  return telemetry_.text(gauges);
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
  const std::shared_ptr<const Catalog> catalog = repository_.catalog();
  const ServedModel* model = find_model(*catalog, spec.name);
  const std::optional<int64_t> version = model != nullptr ? version_of(spec, *model) : spec.version;
  if (model != nullptr) {
    if (auto servable = version ? model->version(*version) : model->latest()) return servable;
  }
  const ServedModel& offered = model != nullptr ? *model : catalog->at(0);
  refuse(Code::NotFound, "Servable not found for request: {}; this server has version {} of {}",
         version ? fmt::format("Specific({:.100}, {})", spec.name, *version)
                 : fmt::format("Latest({:.100})", spec.name),
         offered.latest()->version(), offered.config.name);
}

std::vector<VersionStatus> Service::status(const ModelSpec& spec) const {
  std::vector<VersionStatus> all = repository_.statuses(spec.name);
  if (all.empty()) refuse(Code::NotFound, "Could not find any versions of model {:.100}", spec.name);
  const std::optional<int64_t> version = spec.label.empty() ? spec.version : find(spec)->version();
  std::erase_if(all, [&](const VersionStatus& one) { return version && one.version != version; });
  if (all.empty())
    refuse(Code::NotFound, "Could not find version {} of model {}", version.value_or(0), spec.name);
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

// A request that is alone decodes on every core. Among others, each has a thread already.
std::vector<Tensor> Service::decode_all(const std::vector<std::string>& files, const Servable& servable,
                                        Deadline deadline) {
  const Preprocessing& preprocessing = servable.model().preprocessing;
  const int64_t count = std::ssize(files);
  std::vector<Tensor> images(count);
  std::vector<std::string> causes(count);
  const auto decode_one = [&](int64_t i, int /*thread*/) {
    if (Clock::now() >= deadline)
      refuse(Code::DeadlineExceeded, "the request timed out while it was decoded");
    try {
      images[i] = is_data_uri(files[i]) ? decode(content_of_data_uri(files[i]), preprocessing)
                                        : decode(files[i], preprocessing);
    } catch (const BadImage& error) {
      causes[i] = error.what();
    }
  };
  const bool shares_out = count > 1 && queue_.used() == count;
  if (shares_out) decoders_.borrow(options_.device.threads)->for_each(count, decode_one);
  for (int64_t i = 0; i < count; ++i) {
    if (!shares_out) decode_one(i, 0);
    if (!causes[i].empty()) refuse(Code::InvalidArgument, "image {} of {}: {}", i + 1, count, causes[i]);
  }
  return images;
}

std::string Service::heat_map(const ModelSpec& spec, std::string file, const Allowance& allowance) {
  const Predictions predictions = predict(spec, {.files = {file}}, allowance);
  Budget::Share place(queue_);
  take_places(place, 1);
  if (is_data_uri(file)) file = content_of_data_uri(file);
  Servable& servable = *predictions.servable;
  const std::vector<float>& logits = predictions.images[0].logits;
  const int index = servable.task().explained({logits, servable.decide(logits, 1)}).at(0);
  std::string picture = servable.explainer().draw({.file = std::move(file)}, index);
  hold_for_reply(allowance.memory, std::ssize(picture));
  return picture;
}

void Service::take_places(Budget::Share& places, int64_t count) const {
  if (places.try_add(count)) return;
  refuse(Code::ResourceExhausted, "the queue of {} images is full; try again soon",
         options_.limits.max_queue);
}

Predictions Service::predict(const ModelSpec& spec, PredictInput input, const Allowance& allowance) {
  const Clock::time_point began = Clock::now();
  // Found first, so that the metrics hold no names but those of our own models.
  const std::shared_ptr<Servable> servable = find(spec);
  const auto count = [&](Code outcome) {
    if (options_.monitoring.counts_as_tensorflow) telemetry_.count_outcome(spec.name, name_of(outcome));
  };
  try {
    Predictions predictions = run(servable, std::move(input), allowance);
    count(Code::Ok);
    telemetry_.count_prediction(seconds_since(began));
    return predictions;
  } catch (const Refusal& refusal) {
    count(refusal.code());
    throw;
  } catch (const std::bad_alloc&) {
    count(Code::ResourceExhausted);
    refuse(Code::ResourceExhausted, "the server is out of memory; try again soon");
  }
}

Predictions Service::run(const std::shared_ptr<Servable>& servable, PredictInput input,
                         const Allowance& allowance) {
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
  take_places(places, count);
  // Each class of each image has a logit, and up to two outputs.
  constexpr int64_t kBytesOfAClass = sizeof(float) + 2 * sizeof(double);
  hold_for_reply(allowance.memory, count * std::ssize(servable->model().classes) * kBytesOfAClass);

  const bool files = kind == InputKind::ImageBytes;
  const std::vector<Tensor> images = files ? decode_all(input.files, *servable, allowance.deadline)
                                           : split_numbers(input.numbers, kind, preprocessing);
  const Task& task = servable->task();
  for (Servable::Output& output : servable->run(images, allowance.deadline)) {
    try {
      OutputValues values = task.output_values(output.logits, servable->model());
      values[kUnknownOutput].push_back(output.familiarity.is_unknown);
      values[kFamiliarityOutput].push_back(output.familiarity.score);
      result.images.push_back({std::move(output), std::move(values)});
    } catch (const Error& error) {
      refuse(files ? Code::Internal : Code::InvalidArgument, "{}", error.what());
    }
  }
  return result;
}

}  // namespace resnet::serve
