#include "serve/open_inference.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/text.h"
#include "serve/refusal.h"
#include "serve/reply_buffer.h"

namespace resnet::serve {
namespace {

using Type = TaskOutput::Type;

InferOutput output_for(const TaskOutput& output, int64_t batch, const CheckpointInfo& model) {
  static const std::map<Type, std::string> kNames = {
      {Type::Number, "FP32"}, {Type::Flag, "BOOL"}, {Type::Class, "INT64"}, {Type::Name, "BYTES"}};
  const Shape shape = output.for_each_class ? Shape{batch, std::ssize(model.classes)} : Shape{batch};
  return {{output.name, kNames.at(output.type), shape}, output};
}

std::vector<InferOutput> asked_outputs(const InferRequest& request, const Predictions& predictions) {
  const CheckpointInfo& model = predictions.servable->model();
  const std::vector<TaskOutput> offered = outputs_of(model);
  std::vector<AskedOutput> all;
  std::vector<std::string> names;
  for (const TaskOutput& output : offered) {
    all.push_back({output.name, request.is_binary});
    names.push_back(output.name);
  }
  std::vector<InferOutput> outputs;
  for (const auto& [name, is_binary] : request.outputs.empty() ? all : request.outputs) {
    const auto found = std::ranges::find(offered, name, &TaskOutput::name);
    if (found == offered.end() || std::ranges::count(outputs, name, &InferOutput::name) > 0)
      refuse(Code::InvalidArgument, "unexpected output '{:.100}'; ask once for any of {}", name,
             fmt::join(names, ", "));
    outputs.push_back(output_for(*found, std::ssize(predictions.images), model));
    outputs.back().is_binary = is_binary;
  }
  return outputs;
}

template <class Number>
void append_number(ReplyBuffer& bytes, Number number) {
  bytes.append({reinterpret_cast<const char*>(&number), sizeof number});
}

void append_row(ReplyBuffer& bytes, const OutputValues& values, const TaskOutput& output,
                const CheckpointInfo& model) {
  if (output.type == Type::Name) {
    for (const std::string_view name : spelled(output, values, model.classes)) {
      const std::string text = to_utf8(name);
      append_number(bytes, static_cast<uint32_t>(text.size()));
      bytes.append(text);
    }
    return;
  }
  for (const double value : values.at(output.name)) {
    switch (output.type) {
      case Type::Flag: append_number(bytes, value != 0); break;
      case Type::Class: append_number(bytes, static_cast<int64_t>(value)); break;
      default: append_number(bytes, static_cast<float>(value));
    }
  }
}

}  // namespace

ModelMetadata describe_model(const Service& service, const ModelSpec& spec) {
  const std::shared_ptr<const Servable> servable = service.find(spec);
  const CheckpointInfo& model = servable->model();
  const auto [height, width, channels] = model.preprocessing.shape();
  ModelMetadata metadata = {
      .name = to_utf8(spec.name),
      .inputs = {{"image_bytes", "BYTES", {kBatch}}, {"images", "FP32", {kBatch, height, width, channels}}}};
  for (const VersionStatus& status : service.status(spec)) {
    if (status.state == VersionStatus::State::Available)
      metadata.versions.push_back(std::to_string(status.version));
  }
  for (const TaskOutput& output : outputs_of(model)) {
    const InferOutput described = output_for(output, kBatch, model);
    metadata.outputs.push_back({described.name, described.datatype, described.shape});
  }
  return metadata;
}

Inference infer(Service& service, const ModelSpec& spec, InferRequest request, const Allowance& allowance) {
  Predictions predictions = service.predict(spec, std::exchange(request.input, {}), allowance);
  std::vector<InferOutput> outputs = asked_outputs(request, predictions);
  return {to_utf8(spec.name), to_utf8(request.id), std::move(predictions), std::move(outputs)};
}

std::string raw_contents(const Predictions& predictions, const TaskOutput& output, Budget::Share& memory) {
  ReplyBuffer bytes(memory);
  for (const ImagePrediction& image : predictions.images)
    append_row(bytes, image.values, output, predictions.servable->model());
  return std::move(bytes).ending_with("");
}

}  // namespace resnet::serve
