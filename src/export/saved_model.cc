#include "export/saved_model.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/shape.h"
#include "export/portable_graph.h"
#include "export/tensorflow_images.h"
#include "nn/network.h"
#include "tasks/task.h"

namespace resnet {
namespace {

using tf::Output;
using tf::Outputs;

// That of TensorFlow 1.15, which has all the operators used, though not yet grouped convolution on a CPU.
constexpr int kGraphVersion = 134;

const char* plain_operator(Op op) {
  static const std::map<Op, const char*> kNames = {
      {Op::Neg, "Neg"},         {Op::Abs, "Abs"},     {Op::Sign, "Sign"},   {Op::Floor, "Floor"},
      {Op::Exp, "Exp"},         {Op::Log, "Log"},     {Op::Sqrt, "Sqrt"},   {Op::Tanh, "Tanh"},
      {Op::Sigmoid, "Sigmoid"}, {Op::Relu, "Relu"},   {Op::Add, "AddV2"},   {Op::Sub, "Sub"},
      {Op::Mul, "Mul"},         {Op::Div, "RealDiv"}, {Op::Max, "Maximum"}, {Op::Min, "Minimum"},
      {Op::Pow, "Pow"},         {Op::Less, "Less"},   {Op::Equal, "Equal"}, {Op::LessEqual, "LessEqual"},
      {Op::Erf, "Erf"}};
  return kNames.contains(op) ? kNames.at(op) : nullptr;
}

bool is_depthwise(const Graph& graph, const Node& conv) {
  return conv.as<WindowAttrs>().groups > 1 && graph.type(conv.inputs[1]).shape[2] == 1;
}

class NetworkWriter {
 public:
  NetworkWriter(tf::NodeWriter& nodes, const TensorMap& weights) : n_(nodes), weights_(weights) {}

  // A signature may feed its own tensor in place of `x`.
  Output feedable(const std::string& name, const Output& x, const Shape& shape) {
    return n_.raw("PlaceholderWithDefault", {x}, {{"dtype", x.dtype}, {"shape", tf::shape_attribute(shape)}},
                  x.dtype, name);
  }

  // Returns the graph's outputs.
  std::map<std::string, Output> write(const Graph& graph, const Output& pixels) {
    Outputs values(graph.value_count());
    images_ = pixels;
    for (const Node& node : graph.nodes()) {
      Outputs inputs(node.inputs.size());
      std::ranges::transform(node.inputs, inputs.begin(), [&](ValueId id) { return values[id]; });
      const ValueId id = node.outputs[0];
      values[id] = {translate(graph, node, inputs).name, tf::data_type(graph.type(id).dtype)};
      if (node.op == Op::TopK) values[node.outputs[1]] = {values[id].name + ":1", tf::kInt32};
      if (id == graph.outputs().at(kNormalizedOutput))
        images_ = values[id] = feedable("input", values[id], graph.type(id).shape);
    }
    std::map<std::string, Output> outputs;
    for (const auto& [name, id] : graph.outputs()) outputs[name] = values[id];
    return outputs;
  }

 private:
  Output batch_size() {
    const Output shape = n_.raw("Shape", {images_}, {{"T", images_.dtype}}, tf::kInt32);
    return gather(shape, n_.number(0, DType::I32));
  }

  Output gather(const Output& list, const Output& index) {
    return n_.raw("Gather", {list, index}, {{"Tparams", list.dtype}, {"Tindices", index.dtype}}, list.dtype);
  }

  Output sizes(const Shape& shape) {
    if (!has_batch(shape)) return n_.integers(shape);
    const ShapeFormula formula(shape);
    return n_.op("AddV2", {n_.integers(formula.fixed),
                           n_.op("Mul", {batch_size(), n_.integers(formula.per_example)})});
  }

  Output window(const Node& node, Outputs in) {
    const auto& w = node.as<WindowAttrs>();
    const auto [top, bottom, left, right] = w.padding;
    tf::Attributes attributes = {{"strides", Shape{1, w.stride, w.stride, 1}},
                                 {"padding", std::string("VALID")}};
    if (node.op == Op::Conv2d) {
      if (w.padding != Padding()) {
        attributes["padding"] = std::string("EXPLICIT");
        attributes["explicit_paddings"] = Shape{0, 0, top, bottom, left, right, 0, 0};
      }
      const Output y = n_.op("Conv2D", in, attributes);
      // Without oneDNN, TensorFlow would fuse what follows into a kernel that cannot do groups.
      return w.groups > 1 ? n_.op("Maximum", {y, n_.number(-INFINITY)}) : y;
    }
    if (w.padding != Padding())
      in[0] = n_.op("PadV2",
                    {in[0], n_.paddings({0, top, left, 0}, {0, bottom, right, 0}), n_.number(-INFINITY)});
    attributes["ksize"] = Shape{1, w.height, w.width, 1};
    return n_.op(node.op == Op::MaxPool ? "MaxPool" : "AvgPool", in, attributes);
  }

  Output depthwise(const WindowAttrs& w, const Outputs& in, int64_t filters) {
    const auto [top, bottom, left, right] = w.padding;
    const Output padded = n_.op("Pad", {in[0], n_.paddings({0, top, left, 0}, {0, bottom, right, 0})});
    const Output kernel =
        n_.op("Reshape", {in[1], n_.integers({w.height, w.width, w.groups, filters / w.groups})});
    return n_.op("DepthwiseConv2dNative", {padded, kernel},
                 {{"strides", Shape{1, w.stride, w.stride, 1}}, {"padding", std::string("VALID")}});
  }

  Output axes_of(const Node& node) {
    const std::vector<int>& axes = node.as<AxesAttrs>().axes;
    return n_.integers({axes.begin(), axes.end()});
  }

  Output translate(const Graph& graph, const Node& node, Outputs in) {
    const Shape& shape = graph.type(node.outputs[0]).shape;
    if (plain_operator(node.op) != nullptr) return n_.op(plain_operator(node.op), in);
    switch (node.op) {
      case Op::Input: return images_;
      case Op::Variable: return n_.constant(weights_.at(node.as<LeafAttrs>().name));
      case Op::Constant: return n_.constant(node.as<ConstantAttrs>().value);
      case Op::BatchSize: return n_.cast(batch_size(), tf::kFloat);
      case Op::Cast: return n_.cast(in[0], tf::data_type(node.as<CastAttrs>().dtype));
      case Op::Select: return n_.op("SelectV2", in, {{"T", in[1].dtype}});
      case Op::ReduceSum: return n_.op("Sum", {in[0], axes_of(node)});
      case Op::ReduceMax: return n_.op("Max", {in[0], axes_of(node)});
      case Op::Transpose: return n_.op("Transpose", {in[0], axes_of(node)});
      case Op::Reshape:
        return n_.op("Reshape",
                     {in[0], std::ranges::count(shape, kBatch) > 1 ? sizes(shape) : n_.integers(shape)});
      case Op::Broadcast: return n_.op("BroadcastTo", {in[0], sizes(shape)});
      case Op::Slice:
        return n_.op("Slice", {in[0], n_.integers(node.as<SliceAttrs>().begin), n_.integers(shape)},
                     {{"Index", tf::kInt32}});
      case Op::Pad:
        return n_.op("Pad", {in[0], n_.paddings(node.as<PadAttrs>().before, node.as<PadAttrs>().after)});
      case Op::TopK:
        return n_.op("TopKV2", {in[0], n_.number(static_cast<double>(shape.back()), DType::I32)});
      case Op::Concat:
        if (in.size() == 1) return in[0];
        in.push_back(n_.number(static_cast<double>(node.as<CountAttrs>().count), DType::I32));
        return n_.op("ConcatV2", in, {{"N", std::ssize(node.inputs)}});
      case Op::MatMul: {
        const auto [a, b] = node.as<MatMulAttrs>();
        if (shape.size() > 2) return n_.op("BatchMatMulV2", in, {{"adj_x", a}, {"adj_y", b}});
        return n_.op("MatMul", in, {{"transpose_a", a}, {"transpose_b", b}});
      }
      case Op::Conv2d:
        return is_depthwise(graph, node) ? depthwise(node.as<WindowAttrs>(), in, shape[3]) : window(node, in);
      case Op::MaxPool:
      case Op::AvgPool: return window(node, in);
      case Op::BatchNormInference:
        return n_.op("FusedBatchNormV3", in,
                     {{"U", tf::kFloat},
                      {"is_training", false},
                      {"epsilon", static_cast<float>(node.as<NormAttrs>().epsilon)}});
      default:
        fail("a SavedModel has no form of the operator {}; leave that format out with --format",
             name_of(node.op));
    }
  }

  tf::NodeWriter& n_;
  const TensorMap& weights_;
  Output images_;  // the last tensor that a signature can feed, which thus knows the batch's size
};

Output copy_as(tf::NodeWriter& nodes, const std::string& name, const Output& x) {
  return nodes.raw("Identity", {x}, {{"T", x.dtype}}, x.dtype, name);
}

void write_names(tf::NodeWriter& nodes, const TaskOutput& output, const Output& answer,
                 const std::vector<std::string>& classes) {
  const Output names = nodes.texts(classes);
  if (output.for_each_class) {
    nodes.raw("SelectV2", {answer, names, nodes.texts({""})}, {{"T", tf::kString}}, tf::kString, output.name);
  } else {
    nodes.raw("GatherV2", {names, answer, nodes.number(0, DType::I32)},
              {{"Tparams", tf::kString}, {"Tindices", tf::kInt32}, {"Taxis", tf::kInt32}}, tf::kString,
              output.name);
  }
}

// Names the nodes as export/signatures.cc expects.
void write_graph(const Checkpoint& model, tf::Graph& graph) {
  graph.mutable_versions()->set_producer(kGraphVersion);
  tf::NodeWriter nodes(*graph.mutable_nodes(), false);
  NetworkWriter network(nodes, model.tensors);
  const Output any = nodes.raw("Placeholder", {}, {{"dtype", tf::kString}}, tf::kString, "any_image_bytes");
  const Output files =
      network.feedable("image_bytes", nodes.op("Reshape", {any, nodes.integers({-1})}), {kBatch});
  const Output pixels = network.feedable("images", tf::add_preprocessing(graph, files, model.preprocessing),
                                         images_type(model.preprocessing).shape);
  const std::vector<TaskOutput> outputs = outputs_of(model);
  const std::map<std::string, Output> values = network.write(portable_graph(model, outputs), pixels);
  for (const TaskOutput& output : outputs) {
    if (output.type == TaskOutput::Type::Name) {
      write_names(nodes, output, values.at(output.spells), model.classes);
    } else if (output.type == TaskOutput::Type::Class) {
      copy_as(nodes, output.name, nodes.cast(values.at(output.name), tf::kInt64));
    } else if (output.activation.empty()) {
      copy_as(nodes, output.name, values.at(output.name));
    } else {
      nodes.raw(output.activation, {values.at(kLogitsOutput)}, {{"T", tf::kFloat}}, tf::kFloat, output.name);
    }
  }
  if (values.contains(kClassesOutput)) copy_as(nodes, kClassIdNode, values.at(kClassesOutput));
}

}  // namespace

std::string saved_model_file(const Checkpoint& model, bool predict_takes_bytes) {
  tf::SavedModel file;
  file.set_schema_version(1);
  tf::SavedModel::MetaGraph& meta = *file.add_meta_graphs();
  meta.mutable_info()->add_tags("serve");
  write_graph(model, *meta.mutable_graph());
  for (const Signature& signature : signatures_of(model, predict_takes_bytes))
    describe_signature(signature, *meta.add_signatures());
  return file.SerializeAsString();
}

}  // namespace resnet
