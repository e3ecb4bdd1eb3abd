#include "serve/http/rest_replies.h"

#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/text.h"

namespace resnet::serve {
namespace {

/// JSON in the order given, whose fractions are floats: as a double, 0.1F would print as 0.10000000149011612.
using Reply =
    nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, float>;

std::string line_of(const Reply& reply) { return reply.dump() + "\n"; }

Reply cell_of(double value, TaskOutput::Type type) {
  if (type == TaskOutput::Type::Flag) return value != 0;
  if (type == TaskOutput::Type::Class) return static_cast<int64_t>(value);
  return static_cast<float>(value);
}

Reply output_of(const Predictions& predictions, const TaskOutput& output, size_t image) {
  const OutputValues& values = predictions.images[image].values;
  Reply row = Reply::array();
  if (output.type == TaskOutput::Type::Name) {
    for (const std::string_view name : spelled(output, values, predictions.servable->model().classes))
      row.push_back(to_utf8(name));
  } else {
    for (const double value : values.at(output.name)) row.push_back(cell_of(value, output.type));
  }
  return output.for_each_class ? std::move(row) : std::move(row[0]);
}

OrderedJson top_labels(const Servable& servable, const ImagePrediction& image, int top_k) {
  OrderedJson reply;
  const Decision decision = {image.logits, servable.decide(image.logits, top_k)};
  const CheckpointInfo& model = servable.model();
  servable.task().answer_format(model, model.classes, top_k)->add_fields(reply, decision);
  if (model.calibration.unknown) add_familiarity(reply, image.familiarity);
  reply["version"] = std::to_string(servable.version());
  return reply;
}

Reply tensor_info(const SignaturePort& port) {
  static const std::map<tf::DataType, std::string_view> kTypes = {{tf::kFloat, "DT_FLOAT"},
                                                                  {tf::kBool, "DT_BOOL"},
                                                                  {tf::kInt32, "DT_INT32"},
                                                                  {tf::kInt64, "DT_INT64"},
                                                                  {tf::kString, "DT_STRING"}};
  Reply axes = Reply::array();
  for (const int64_t size : port.shape.value_or(Shape()))
    axes.push_back({{"size", std::to_string(size)}, {"name", ""}});
  return {{"dtype", kTypes.at(port.dtype)},
          {"tensor_shape", {{"dim", axes}, {"unknown_rank", !port.shape}}},
          {"name", port.node + ":0"}};
}

Reply signature_def(const Signature& signature) {
  Reply definition;
  definition["inputs"][signature.input.key] = tensor_info(signature.input);
  for (const SignatureOutput& output : signature.outputs)
    definition["outputs"][output.key] = tensor_info(output);
  definition["method_name"] = kPredictMethod;
  return definition;
}

std::string_view state_name(VersionStatus::State state) {
  if (state == VersionStatus::State::Available) return "AVAILABLE";
  if (state == VersionStatus::State::Loading) return "LOADING";
  return "END";
}

}  // namespace

std::string health_reply() { return line_of({{"status", "ok"}}); }

std::string error_reply(std::string_view cause) { return line_of({{"error", to_utf8(cause)}}); }

std::string status_reply(const std::vector<VersionStatus>& statuses) {
  Reply entries = Reply::array();
  for (const auto& [version, state, error] : statuses) {
    const Reply status = {{"error_code", error.empty() ? "OK" : "UNKNOWN"},
                          {"error_message", to_utf8(error)}};
    entries.push_back(
        {{"version", std::to_string(version)}, {"state", state_name(state)}, {"status", status}});
  }
  return line_of({{"model_version_status", entries}});
}

std::string metadata_reply(const std::string& model_name, const Servable& servable) {
  Reply reply;
  reply["model_spec"] = {
      {"name", to_utf8(model_name)}, {"signature_name", ""}, {"version", std::to_string(servable.version())}};
  for (const Signature& signature : servable.signatures())
    reply["metadata"]["signature_def"]["signature_def"][signature.name] = signature_def(signature);
  return line_of(reply);
}

std::string rows_reply(const Predictions& predictions) {
  Reply reply;
  for (size_t image = 0; image < predictions.images.size(); ++image) {
    for (const SignatureOutput& output : predictions.signature->outputs)
      reply["predictions"][image][output.key] = output_of(predictions, output.source, image);
  }
  return line_of(reply);
}

std::string columns_reply(const Predictions& predictions) {
  Reply reply;
  for (const SignatureOutput& output : predictions.signature->outputs) {
    for (size_t image = 0; image < predictions.images.size(); ++image)
      reply["outputs"][output.key][image] = output_of(predictions, output.source, image);
  }
  return line_of(reply);
}

std::string top_labels_reply(const Predictions& predictions, int top_k) {
  OrderedJson replies;
  for (const ImagePrediction& image : predictions.images)
    replies.push_back(top_labels(*predictions.servable, image, top_k));
  return dump_json(replies.size() == 1 ? replies[0] : OrderedJson{{"predictions", replies}}) + "\n";
}

}  // namespace resnet::serve
