// resnet._native, which _native.pyi describes. Whatever may hold a file's name crosses as bytes, since a
// name need not be UTF-8.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <nlohmann/json.hpp>

#include "api/public_errors.h"
#include "core/error.h"
#include "data/dataset.h"
#include "io/json.h"
#include "loaded_model.h"
#include "report/evaluation_json.h"
#include "runtime/precision.h"
#include "train/run/evaluate_run.h"
#include "train/run/export_run.h"
#include "train/run/train_run.h"

namespace nb = nanobind;

namespace resnet::python {
namespace {

using ByteKeywords = std::map<std::string, nb::bytes>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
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
  const auto config = parse<TrainConfig>(keywords);
  const TrainRequest request = {.config = config,
                                .asks_for_auto_dtype = keywords.contains("dtype") && !config.dtype};
  const TrainResult result = without_gil([&] { return run_training(request, call.host()); });
  const OrderedJson json = {
      {"step", result.step},
      {"train_loss", result.train_loss},
      {"evaluation", result.evaluation ? evaluation_json(*result.evaluation) : OrderedJson()},
      {"classifier_top1", result.classifier_top1.value_or(NAN)},
      {"dtype", compute_type_name(result.dtype)},
      {"synthetic", result.synthetic}};
  if (result.stopped) {
    call.on_message(fmt::format("Stopped at step {}{}. The same call goes on from there.", result.step,
                                result.step > 0 ? ", and saved" : ""));
  }
  return nb::make_tuple(dump_json(json), bytes_of(result.checkpoint_path), bytes_of(result.report_path),
                        bytes_of(result.export_path));
}

std::string evaluate(const ByteKeywords& keywords, Call& call) {
  const auto config = parse<EvaluateConfig>(keywords);
  return dump_json(evaluation_json(without_gil([&] { return run_evaluation(config, call.host()); })));
}

nb::bytes export_model(const ByteKeywords& keywords, Call& call) {
  const auto config = parse<ExportConfig>(keywords);
  return bytes_of(without_gil([&] { return run_export(config, call.host()).folder; }));
}

std::vector<nb::bytes> images_at(const nb::bytes& path, Call& call) {
  const ContextScope scope(Monitor(call.host()).context());
  const std::vector<std::string> paths = {text_of(path)};
  std::vector<nb::bytes> files;
  for (const std::string& file : without_gil([&] { return find_images(paths); }))
    files.push_back(bytes_of(file));
  return files;
}

void load(LoadedModel* self, const ByteKeywords& keywords, Call& call) {
  const auto config = parse<LoadConfig>(keywords);
  without_gil([&] { return new (self) LoadedModel(config, call); });
}

std::string classes(const LoadedModel& model) { return dump_json(model.classes()); }
std::string dtype(const LoadedModel& model) { return compute_type_name(model.dtype()); }

auto predict(LoadedModel& model, const std::vector<std::pair<bool, nb::bytes>>& images, int top_k, bool tta,
             bool embeddings, Call& call) {
  std::vector<LoadedModel::Input> inputs;
  inputs.reserve(images.size());
  for (const auto& [is_path, bytes] : images) inputs.emplace_back(is_path, text_of(bytes));
  return without_gil([&] { return model.predict(inputs, top_k, tta, embeddings, call); });
}

void raise_as(const char* type, const char* message) {
  // Unlike PyErr_SetString, this takes text that is not UTF-8.
  PyErr_Format(nb::module_::import_("resnet.errors").attr(type).ptr(), "%s", message);
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    with_public_errors([&] { std::rethrow_exception(failure); });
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
  nb::class_<LoadedModel>(module, "LoadedModel")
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
