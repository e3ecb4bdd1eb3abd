// resnet._native, which _native.pyi describes. Whatever may hold a file's name crosses as bytes, since a
// name need not be UTF-8.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "call.h"
#include "core/error.h"
#include "io/json.h"
#include "io/text.h"
#include "keywords.h"
#include "report/evaluation_json.h"
#include "resnet/classifier.h"
#include "resnet/train.h"
#include "runtime/precision.h"

namespace nb = nanobind;

namespace resnet::python {
namespace {

using ByteKeywords = std::map<std::string, nb::bytes>;

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
std::string text_of(const nb::bytes& bytes) { return std::string(view_of(bytes)); }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <class Config>
Config parse(const ByteKeywords& given) {
  Keywords keywords;
  for (const auto& [name, value] : given) keywords[name] = text_of(value);
  return config_of<Config>(keywords);
}

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

nb::tuple train(const ByteKeywords& keywords, Call& call) {
  auto config = parse<TrainConfig>(keywords);
  // An empty dtype alone would leave the choice to the recipe.
  if (keywords.contains("dtype") && !config.dtype) config.custom.defaults["dtype"] = "auto";
  const TrainResult result = without_gil([&] { return resnet::train(config, call.controls()); });
  const bool has_top1 = !result.evaluation || result.evaluation->score("top1");
  const OrderedJson json = {{"step", result.step},
                            {"train_loss", result.train_loss},
                            {"evaluation", evaluation_json(result.evaluation)},
                            {"test", evaluation_json(result.test_evaluation)},
                            {"candidates", candidates_json(result.candidates)},
                            {"classifier_top1", has_top1 ? result.classifier_top1.value_or(NAN) : NAN},
                            {"dtype", compute_type_name(result.dtype)},
                            {"synthetic", result.synthetic}};
  if (result.stopped) {
    call.on_message(fmt::format("Stopped at step {}{}. The same call goes on from there.", result.step,
                                result.step > 0 ? ", and saved" : ""));
  }
  return nb::make_tuple(dump_json(json), bytes_of(result.model_dir), bytes_of(result.checkpoint_path),
                        bytes_of(result.report_path), bytes_of(result.export_path));
}

std::string evaluate(const ByteKeywords& keywords, Call& call) {
  const auto config = parse<EvaluateConfig>(keywords);
  return dump_json(evaluation_json(without_gil([&] { return resnet::evaluate(config, call.controls()); })));
}

nb::bytes export_model(const ByteKeywords& keywords, Call& call) {
  const auto config = parse<ExportConfig>(keywords);
  return bytes_of(without_gil([&] { return resnet::export_model(config, call.controls()); }));
}

std::vector<nb::bytes> images_at(const nb::bytes& path, Call& call) {
  const std::string name = text_of(path);
  std::vector<nb::bytes> files;
  for (const std::string& file : without_gil([&] { return resnet::images_at(name, call.controls()); }))
    files.push_back(bytes_of(file));
  return files;
}

void load(Classifier* self, const ByteKeywords& keywords, Call& call) {
  const auto config = parse<ClassifierConfig>(keywords);
  without_gil([&] { return new (self) Classifier(config, call.controls()); });
}

std::string classes(const Classifier& model) { return dump_json(model.classes()); }
std::string dtype(const Classifier& model) { return compute_type_name(model.dtype()); }

/// A class's index, its probability, and whether the model decides on it.
using Score = std::tuple<int, float, bool>;
/// A column's value, and its interval.
using Number = std::pair<float, std::optional<std::pair<float, float>>>;
/// A score, and the decision by it.
using Verdict = std::optional<std::pair<float, bool>>;
/// The cause of any failure; the classes, the numbers, whether the image is anomalous and whether it is
/// unknown; and its embedding.
using Output =
    std::tuple<std::string, std::vector<Score>, std::vector<Number>, Verdict, Verdict, std::vector<float>>;

Output output_of(Classification result) {
  std::vector<Score> scores;
  scores.reserve(result.predictions.size());
  for (const Prediction& prediction : result.predictions) {
    const bool present = std::ranges::count(result.answer, prediction.index) > 0;
    scores.emplace_back(prediction.index, prediction.probability, present);
  }
  std::vector<Number> numbers;
  numbers.reserve(result.estimates.size());
  for (const Estimate& estimate : result.estimates) numbers.emplace_back(estimate.value, estimate.interval);
  const auto verdict = [](std::optional<float> score, bool decision) {
    return score ? Verdict({*score, decision}) : std::nullopt;
  };
  return {printable(result.error),
          std::move(scores),
          std::move(numbers),
          verdict(result.score, result.anomalous),
          verdict(result.familiarity, result.unknown),
          std::move(result.embedding)};
}

using Pixels = nb::ndarray<const uint8_t, nb::ndim<3>, nb::device::cpu>;
/// Whether it is a path, and then that path, a file's content, or pixels.
using Input = std::pair<bool, std::variant<nb::bytes, Pixels>>;

EncodedImage image_of(const Input& input) {
  const auto& [is_path, content] = input;
  if (const auto* bytes = std::get_if<nb::bytes>(&content))
    return is_path ? EncodedImage{.path = text_of(*bytes)} : EncodedImage{.bytes = view_of(*bytes)};
  const auto& array = std::get<Pixels>(content);
  const auto size = [&](size_t axis) {
    return static_cast<int>(std::min<size_t>(array.shape(axis), INT_MAX));
  };
  return {
      .pixels = PixelArray{
          array.data(), size(0), size(1), size(2), {{array.stride(0), array.stride(1), array.stride(2)}}}};
}

/// Runs the inputs as one batch.
std::vector<Output> predict(const Classifier& model, const std::vector<Input>& inputs, int top_k, bool tta,
                            bool embeddings, Call& call) {
  std::vector<EncodedImage> images(inputs.size());
  std::ranges::transform(inputs, images.begin(), image_of);
  const PredictOptions options = {
      .top_k = top_k, .tta = tta, .embeddings = embeddings, .batch_size = static_cast<int>(images.size())};
  return without_gil([&] {
    std::vector<Output> outputs;
    for (Classification& result : model.predict(images, options, call.controls()))
      outputs.push_back(output_of(std::move(result)));
    return outputs;
  });
}

void raise_as(const char* type, const char* message) {
  // Unlike PyErr_SetString, this takes text that is not UTF-8.
  PyErr_Format(nb::module_::import_("resnet.errors").attr(type).ptr(), "%s", message);
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const UsageError& error) {
    raise_as("UsageError", error.what());
  } catch (const Error& error) {
    raise_as("Error", error.what());
  }
}

}  // namespace

void define(nb::module_& module) {
  nb::register_exception_translator(translate);
  // A notebook may well hold a model until the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("version") = RESNET_VERSION;
  nb::class_<Call>(module, "Call")
      .def(nb::init<>())
      .def("request_stop", &Call::request_stop)
      .def("take_messages", &Call::take_messages)
      .def("progress", &Call::progress);
  nb::class_<Classifier>(module, "Classifier")
      .def("__init__", load)
      .def("classes", classes)
      .def("dtype", dtype)
      .def("predict", predict);
  module.def("describe_keywords", describe_keywords);
  module.def("train", train);
  module.def("evaluate", evaluate);
  module.def("export", export_model);
  module.def("images_at", images_at);
}

}  // namespace resnet::python

NB_MODULE(_native, module) { resnet::python::define(module); }
