#include "serve/http/infer_replies.h"

#include <fmt/core.h>

#include "io/text.h"
#include "serve/http/reply_json.h"

namespace resnet::serve {
namespace {

Reply json_of(const TensorMetadata& tensor) {
  return {{"name", tensor.name}, {"datatype", tensor.datatype}, {"shape", tensor.shape}};
}

// So that a member that is too large for a tree can follow.
std::string left_open(const Reply& object, std::string_view next_key) {
  std::string text = object.dump();
  text.back() = ',';
  return fmt::format(R"({}"{}":)", text, next_key);
}

// The protocol's data is one flat list.
void append_data(ReplyBuffer& reply, const Predictions& predictions, const TaskOutput& output) {
  append_list(reply, predictions.images.size(), [&](size_t image) {
    const std::string text = output_of(predictions, output, image).dump();
    return output.for_each_class ? text.substr(1, text.size() - 2) : text;
  });
}

}  // namespace

HttpResponse probe_reply(const std::string& probe, const Service& service) {
  const bool holds = probe == "live" || service.has_models();
  return {holds ? 200 : 503, line_of({{probe, holds}})};
}

std::string server_metadata_reply(const Options& options) {
  return line_of({{"name", kServerName}, {"version", options.release}, {"extensions", {kBinaryExtension}}});
}

std::string model_ready_reply(const Service& service, const ModelSpec& spec) {
  service.find(spec);
  return line_of({{"name", to_utf8(spec.name)}, {"ready", true}});
}

std::string model_metadata_reply(const ModelMetadata& model) {
  Reply reply = {{"name", model.name}, {"versions", model.versions}, {"platform", kServerName}};
  for (const TensorMetadata& input : model.inputs) reply["inputs"].push_back(json_of(input));
  for (const TensorMetadata& output : model.outputs) reply["outputs"].push_back(json_of(output));
  return line_of(reply);
}

HttpResponse infer_reply(const Inference& inference, Budget::Share& memory) {
  const Predictions& predictions = inference.predictions;
  Reply head = {{"model_name", inference.model_name},
                {"model_version", std::to_string(predictions.servable->version())}};
  if (!inference.id.empty()) head["id"] = inference.id;
  ReplyBuffer reply(memory);
  reply.append(left_open(head, "outputs"));
  std::vector<std::string> raw;
  for (const char* before = "["; const InferOutput& output : inference.outputs) {
    reply.append(std::exchange(before, ","));
    Reply tensor = json_of(output);
    if (output.is_binary) {
      raw.push_back(raw_contents(predictions, output.source, memory));
      tensor["parameters"]["binary_data_size"] = raw.back().size();
      reply.append(tensor.dump());
    } else {
      reply.append(left_open(tensor, "data"));
      append_data(reply, predictions, output.source);
      reply.append("}");
    }
  }
  if (raw.empty()) return {200, std::move(reply).ending_with("]}\n")};

  reply.append("]}");
  const std::string header = fmt::format("{}: {}", kJsonLengthHeader, reply.size());
  for (const std::string& contents : raw) reply.append(contents);
  return {200, std::move(reply).ending_with(""), "application/octet-stream", {header}};
}

}  // namespace resnet::serve
