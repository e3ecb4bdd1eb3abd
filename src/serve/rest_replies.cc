#include "serve/rest_replies.h"

#include <fmt/core.h>

#include "io/json_text.h"

namespace resnet::serve {
namespace {

using Texts = std::vector<std::string>;

// A float stays one in clients that tell 1 from 1.0.
std::string json_float(float value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string output_of(const Predictions& predictions, OutputKind kind, size_t image) {
  const int best = predictions.classes[image];
  if (kind == OutputKind::Classes) return std::to_string(best);
  if (kind == OutputKind::Labels) return json_string(predictions.servable->model().classes[best]);
  Texts values;
  for (const float probability : predictions.probabilities[image]) values.push_back(json_float(probability));
  return json_array(values);
}

std::string tensor_info(const SignaturePort& port) {
  static const std::map<tf::DataType, std::string_view> kTypes = {{tf::kFloat, "DT_FLOAT"},
                                                                  {tf::kInt32, "DT_INT32"},
                                                                  {tf::kInt64, "DT_INT64"},
                                                                  {tf::kString, "DT_STRING"}};
  Texts axes;
  for (const int64_t size : port.shape.value_or(Shape()))
    axes.push_back(JsonObject().text("size", std::to_string(size)).text("name", "").str());
  return JsonObject()
      .text("dtype", kTypes.at(port.dtype))
      .raw("tensor_shape",
           JsonObject().raw("dim", json_array(axes)).boolean("unknown_rank", !port.shape).str())
      .text("name", port.node + ":0")
      .str();
}

std::string wrapped(std::string_view key, std::string_view json) { return JsonObject().raw(key, json).str(); }

}  // namespace

std::string status_reply(const std::vector<VersionStatus>& statuses) {
  using State = VersionStatus::State;
  Texts entries;
  for (const auto& [version, state, error] : statuses) {
    entries.push_back(JsonObject()
                          .text("version", std::to_string(version))
                          .text("state", state == State::Available ? "AVAILABLE"
                                         : state == State::Loading ? "LOADING"
                                                                   : "END")
                          .raw("status", JsonObject()
                                             .text("error_code", error.empty() ? "OK" : "UNKNOWN")
                                             .text("error_message", error)
                                             .str())
                          .str());
  }
  return wrapped("model_version_status", json_array(entries)) + "\n";
}

std::string metadata_reply(const std::string& model_name, const Servable& servable) {
  JsonObject signatures;
  for (const Signature& signature : servable.signatures()) {
    JsonObject outputs;
    for (const SignatureOutput& output : signature.outputs) outputs.raw(output.key, tensor_info(output));
    signatures.raw(signature.name,
                   JsonObject()
                       .raw("inputs", wrapped(signature.input.key, tensor_info(signature.input)))
                       .raw("outputs", outputs.str())
                       .text("method_name", kPredictMethod)
                       .str());
  }
  const std::string spec = JsonObject()
                               .text("name", model_name)
                               .text("signature_name", "")
                               .text("version", std::to_string(servable.version()))
                               .str();
  return JsonObject()
             .raw("model_spec", spec)
             .raw("metadata", wrapped("signature_def", wrapped("signature_def", signatures.str())))
             .str() +
         "\n";
}

std::string rows_reply(const Predictions& predictions) {
  Texts rows(predictions.classes.size());
  for (size_t image = 0; image < rows.size(); ++image) {
    JsonObject row;
    for (const SignatureOutput& output : predictions.signature->outputs)
      row.raw(output.key, output_of(predictions, output.kind, image));
    rows[image] = row.str();
  }
  return wrapped("predictions", json_array(rows)) + "\n";
}

std::string columns_reply(const Predictions& predictions) {
  JsonObject columns;
  for (const SignatureOutput& output : predictions.signature->outputs) {
    Texts column(predictions.classes.size());
    for (size_t image = 0; image < column.size(); ++image)
      column[image] = output_of(predictions, output.kind, image);
    columns.raw(output.key, json_array(column));
  }
  return wrapped("outputs", columns.str()) + "\n";
}

std::string top_labels_reply(const Predictions& predictions, int top_k) {
  Texts classes, labels, probabilities;
  for (const auto& [index, probability] : rank_classes(predictions.logits[0], top_k)) {
    classes.push_back(std::to_string(index));
    labels.push_back(json_string(predictions.servable->model().classes[index]));
    probabilities.push_back(json_float(probability));
  }
  return JsonObject()
             .raw("classes", json_array(classes))
             .raw("labels", json_array(labels))
             .raw("probabilities", json_array(probabilities))
             .text("version", std::to_string(predictions.servable->version()))
             .str() +
         "\n";
}

}  // namespace resnet::serve
