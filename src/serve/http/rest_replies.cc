#include "serve/http/rest_replies.h"

#include <fmt/core.h>

#include "io/json.h"
#include "io/text.h"
#include "serve/http/reply_json.h"

namespace resnet::serve {
namespace {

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

std::string rows_reply(const Predictions& predictions, Budget::Share& memory) {
  ReplyBuffer reply(memory);
  reply.append(R"({"predictions":)");
  append_list(reply, predictions.images.size(), [&](size_t image) {
    Reply row;
    for (const SignatureOutput& output : predictions.signature->outputs)
      row[output.key] = output_of(predictions, output.source, image);
    return row.dump();
  });
  return std::move(reply).ending_with("}\n");
}

std::string columns_reply(const Predictions& predictions, Budget::Share& memory) {
  ReplyBuffer reply(memory);
  for (const char* before = R"({"outputs":{)";
       const SignatureOutput& output : predictions.signature->outputs) {
    reply.append(fmt::format(R"({}"{}":)", std::exchange(before, ","), output.key));
    append_list(reply, predictions.images.size(),
                [&](size_t image) { return output_of(predictions, output.source, image).dump(); });
  }
  return std::move(reply).ending_with("}}\n");
}

std::string top_labels_reply(const Predictions& predictions, int top_k, Budget::Share& memory) {
  const auto answer = [&](size_t image) {
    return dump_json(top_labels(*predictions.servable, predictions.images[image], top_k));
  };
  ReplyBuffer reply(memory);
  if (predictions.images.size() == 1) return std::move(reply).ending_with(answer(0) + "\n");
  reply.append(R"({"predictions":)");
  append_list(reply, predictions.images.size(), answer);
  return std::move(reply).ending_with("}\n");
}

}  // namespace resnet::serve
