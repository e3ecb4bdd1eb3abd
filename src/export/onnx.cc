#include "export/onnx.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.h"
#include "core/shape.h"
#include "export/onnx_images.h"
#include "export/portable_graph.h"
#include "graph/passes.h"
#include "graph/quantization.h"
#include "io/json.h"
#include "nn/network.h"
#include "onnx.pb.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr int kIrVersion = 8;
constexpr int kOperatorSet = 17;
constexpr Op kCompositeKernels[] = {Op::HardSwish, Op::LayerNorm, Op::Quantize, Op::Dequantize,
                                    Op::QuantizedConv2d};

constexpr const char* kImageInput = "image";

void add_metadata(onnx::ModelProto& file, const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& property = *file.add_metadata_props();
  property.set_key(key);
  property.set_value(value);
}

const char* elementwise_name(Op op) {
  static const std::map<Op, const char*> kNames = {{Op::Neg, "Neg"},
                                                   {Op::Abs, "Abs"},
                                                   {Op::Sign, "Sign"},
                                                   {Op::Floor, "Floor"},
                                                   {Op::Exp, "Exp"},
                                                   {Op::Log, "Log"},
                                                   {Op::Sqrt, "Sqrt"},
                                                   {Op::Tanh, "Tanh"},
                                                   {Op::Sigmoid, "Sigmoid"},
                                                   {Op::Relu, "Relu"},
                                                   {Op::Add, "Add"},
                                                   {Op::Sub, "Sub"},
                                                   {Op::Mul, "Mul"},
                                                   {Op::Div, "Div"},
                                                   {Op::Max, "Max"},
                                                   {Op::Min, "Min"},
                                                   {Op::Pow, "Pow"},
                                                   {Op::Less, "Less"},
                                                   {Op::Equal, "Equal"},
                                                   {Op::Select, "Where"},
                                                   {Op::LessEqual, "LessOrEqual"},
                                                   {Op::Erf, "Erf"},
                                                   {Op::HardSwish, "HardSwish"}};
  return kNames.contains(op) ? kNames.at(op) : nullptr;
}

template <class Element>
Tensor filters_first(const Tensor& kernel) {
  const Shape& hwio = kernel.shape();
  const int64_t taps = hwio[0] * hwio[1];
  Tensor oihw(kernel.dtype(), {hwio[3], hwio[2], hwio[0], hwio[1]});
  const std::span<const Element> from = kernel.values<Element>();
  Element* to = oihw.values<Element>().data();
  for (int64_t filter = 0; filter < hwio[3]; ++filter) {
    for (int64_t channel = 0; channel < hwio[2]; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) *to++ = from[(tap * hwio[2] + channel) * hwio[3] + filter];
    }
  }
  return oihw;
}

// ONNX's layers take channels first. A value is made in whichever layout its operator works in, and is
// transposed only when the other is asked for, so that a ResNet has one transposition.
class OnnxWriter : private OnnxNodes {
 public:
  OnnxWriter(const Graph& graph, const Checkpoint& model, OnnxInput input, onnx::GraphProto& out)
      : OnnxNodes(out),
        graph_(graph),
        model_(model),
        input_(input),
        plain_(graph.value_count()),
        planar_(graph.value_count()) {
    for (const Node& node : graph.nodes()) translate(node);
  }

  void add_output(const std::string& name, ValueId id, const char* op = "Identity") {
    add(op, {plain(id)});
    output(name, onnx_type(graph_.type(id).dtype), axes_of(id));
  }

  /// `id` holds classes, or a flag for each class.
  void add_names(const std::string& name, ValueId id) {
    std::vector<std::string> names = model_.classes;
    std::string indices = plain(id);
    if (graph_.type(id).dtype == DType::Bool) {
      Shape all(names.size());
      std::iota(all.begin(), all.end(), 0);
      indices = add("Where", {indices, integers(all), integers({std::ssize(names)})});
      names.emplace_back();
    }
    add("Gather", {texts(names), indices});
    output(name, onnx::TensorProto::STRING, axes_of(id));
  }

 private:
  Axes axes_of(ValueId id) const {
    Axes axes;
    for (const int64_t size : graph_.type(id).shape) {
      if (size == kBatch && input_ == OnnxInput::Prepared) {
        axes.emplace_back("batch");
      } else {
        axes.emplace_back(size == kBatch ? 1 : size);
      }
    }
    return axes;
  }

  std::string add_images(ValueId id) {
    if (input_ == OnnxInput::Prepared) {
      return input(kImagesInput, onnx_type(DType::F32), axes_of(id),
                   "Resized and cropped, channels last, from 0 to 255: the graph normalises.");
    }
    const Preprocessing& preprocessing = model_.preprocessing;
    input(kImageInput, onnx_type(DType::U8), {"height", "width", int64_t{preprocessing.channels}},
          "One upright image of any size, in RGB or grey.");
    return add_preprocessing(*this, kImageInput, preprocessing);
  }

  std::string batch_size() { return add("Shape", {images_}, {{"end", int64_t{1}}}); }

  std::string sizes(const Shape& shape) {
    if (!has_batch(shape)) return integers(shape);
    const ShapeFormula formula(shape);
    return add("Add", {integers(formula.fixed), add("Mul", {batch_size(), integers(formula.per_example)})});
  }

  const Tensor* stored(ValueId id) const {
    const Node& node = graph_.producer(id);
    if (node.op == Op::Variable) return &model_.tensors.at(node.as<LeafAttrs>().name);
    return node.op == Op::Constant ? &node.as<ConstantAttrs>().value : nullptr;
  }

  std::string plain(ValueId id) {
    if (plain_[id].empty())
      plain_[id] = stored(id) != nullptr ? constant(*stored(id)) : transposed(planar_[id], {0, 2, 3, 1});
    return plain_[id];
  }

  // A value of fewer than four axes gets the shape that broadcasts against such images.
  std::string planar(ValueId id) {
    if (!planar_[id].empty()) return planar_[id];
    const int64_t rank = std::ssize(graph_.type(id).shape);
    if (rank == 0) return plain(id);
    if (rank == 1) return add("Reshape", {plain(id), integers({1, -1, 1, 1})});
    Shape new_axes = {0, 1};
    new_axes.resize(4 - rank);
    return planar_[id] = transposed(rank == 4 ? plain(id) : add("Unsqueeze", {plain(id), integers(new_axes)}),
                                    {0, 3, 1, 2});
  }

  static Attributes window(const Node& node) {
    const auto& w = node.as<WindowAttrs>();
    return {{"kernel_shape", Shape{w.height, w.width}},
            {"strides", Shape{w.stride, w.stride}},
            {"pads", Shape{w.padding.top, w.padding.left, w.padding.bottom, w.padding.right}}};
  }

  // A dense layer over several positions, which needs no planes.
  bool is_dense(const Node& node) const {
    const auto& w = node.as<WindowAttrs>();
    const bool pointwise = w.height == 1 && w.width == 1 && w.stride == 1 && w.padding == Padding();
    return pointwise && w.groups == 1 && graph_.producer(node.inputs[1]).op == Op::Reshape;
  }

  // The one scale of a conversion whose channels are all alike, and centred. That is TensorRT's form, which
  // has signed bytes.
  std::optional<float> symmetric_scale(const Node& conversion) const {
    const Tensor* scale = stored(conversion.inputs[1]);
    const Tensor* zero_point = stored(conversion.inputs[2]);
    if (scale == nullptr || zero_point == nullptr) return std::nullopt;
    const float first = scale->values<float>()[0];
    const bool is_symmetric =
        std::ranges::count(scale->values<float>(), first) == scale->size() &&
        std::ranges::count(zero_point->values<uint8_t>(), kMiddleLevel) == scale->size();
    return is_symmetric ? std::optional(first) : std::nullopt;
  }

  std::string signed_zeros(const Shape& shape) {
    return signed_bytes(Tensor(DType::U8, shape, std::vector<double>(element_count(shape), kMiddleLevel)));
  }

  // QuantizeLinear or DequantizeLinear, in the layout that its input has.
  void conversion(const Node& node) {
    const std::vector<ValueId>& in = node.inputs;
    const bool in_planes = !planar_[in[0]].empty();
    const char* op = node.op == Op::Quantize ? "QuantizeLinear" : "DequantizeLinear";
    const std::string x = in_planes ? planar(in[0]) : plain(in[0]);
    const std::optional<float> scale = symmetric_scale(node);
    (in_planes ? planar_ : plain_)[node.outputs[0]] =
        scale ? add(op, {x, scalar(*scale), signed_zeros({})})
              : add(op, {x, plain(in[1]), plain(in[2])}, {{"axis", int64_t{in_planes ? 1 : -1}}});
  }

  // The input's scales are in the kernel already, so its levels only lose their zero points.
  std::string quantized_convolution(const Node& node) {
    const std::vector<ValueId>& in = node.inputs;
    const auto filled = [&](DType dtype, ValueId like, double value) {
      const Shape& shape = graph_.type(like).shape;
      return constant(Tensor(dtype, shape, std::vector(shape[0], value)));
    };
    if (stored(in[2]) == nullptr || stored(in[3]) == nullptr)
      fail("ONNX needs the kernel in '{}' stored; leave that format out with --format", node.scope);
    const Tensor kernel = filters_first<uint8_t>(*stored(in[2]));
    const Node& source = graph_.producer(in[0]);
    if (const std::optional<float> scale = source.op == Op::Quantize ? symmetric_scale(source) : std::nullopt)
      return symmetric_convolution(node, kernel, *scale);
    const std::string x = add("DequantizeLinear", {planar(in[0]), filled(DType::F32, in[1], 1), plain(in[1])},
                              {{"axis", int64_t{1}}});
    const std::string weights =
        add("DequantizeLinear", {constant(kernel), plain(in[3]), filled(DType::U8, in[3], kKernelZeroPoint)},
            {{"axis", int64_t{0}}});
    return add("Conv", {x, weights}, window(node));
  }

  // TensorRT fuses a pair of conversions only if their scales are the same, so the input's leaves the kernel.
  std::string symmetric_convolution(const Node& node, const Tensor& kernel, float input_scale) {
    const Tensor& folded = *stored(node.inputs[3]);
    Tensor scales(DType::F32, folded.shape());
    for (int64_t i = 0; i < scales.size(); ++i) scales.set(i, folded.at(i) / input_scale);
    const std::string x =
        add("DequantizeLinear", {planar(node.inputs[0]), scalar(input_scale), signed_zeros({})});
    const std::string weights =
        add("DequantizeLinear", {signed_bytes(kernel), constant(scales), signed_zeros(scales.shape())},
            {{"axis", int64_t{0}}});
    return add("Conv", {x, weights}, window(node));
  }

  // Empty if the node is no layer on planes.
  std::string layer(const Node& node) {
    const std::vector<ValueId>& in = node.inputs;
    switch (node.op) {
      case Op::Conv2d: {
        if (is_dense(node)) return "";
        const Tensor* kernel = stored(in[1]);
        Attributes attributes = window(node);
        attributes["group"] = int64_t{node.as<WindowAttrs>().groups};
        return add("Conv",
                   {planar(in[0]), kernel != nullptr ? constant(filters_first<float>(*kernel))
                                                     : transposed(plain(in[1]), {3, 2, 0, 1})},
                   attributes);
      }
      case Op::QuantizedConv2d: return quantized_convolution(node);
      case Op::MaxPool: return add("MaxPool", {planar(in[0])}, window(node));
      case Op::AvgPool: return add("AveragePool", {planar(in[0])}, window(node));
      case Op::BatchNormInference:
        return add("BatchNormalization",
                   {planar(in[0]), plain(in[1]), plain(in[2]), plain(in[3]), plain(in[4])},
                   {{"epsilon", static_cast<float>(node.as<NormAttrs>().epsilon)}});
      default: return "";
    }
  }

  void elementwise(const Node& node) {
    const ValueId result = node.outputs[0];
    const bool in_planes = graph_.type(result).shape.size() == 4 &&
                           std::ranges::any_of(node.inputs, [&](ValueId id) { return !planar_[id].empty(); });
    Names inputs;
    for (const ValueId id : node.inputs) inputs.push_back(in_planes ? planar(id) : plain(id));
    (in_planes ? planar_ : plain_)[result] = add(elementwise_name(node.op), inputs);
  }

  std::string reduction(const Node& node) {
    const std::vector<int>& listed = node.as<AxesAttrs>().axes;
    const ValueId id = node.inputs[0];
    if (listed.empty()) return plain(id);
    const bool in_planes = listed == std::vector{1, 2} && !planar_[id].empty();
    const std::string x = in_planes ? planar(id) : plain(id);
    const Shape axes = in_planes ? Shape{2, 3} : Shape(listed.begin(), listed.end());
    if (node.op == Op::ReduceSum) return add("ReduceSum", {x, integers(axes)}, {{"keepdims", int64_t{0}}});
    return add("ReduceMax", {x}, {{"axes", axes}, {"keepdims", int64_t{0}}});
  }

  std::string product(const Node& node) {
    const auto [transpose_a, transpose_b] = node.as<MatMulAttrs>();
    const std::string a = plain(node.inputs[0]);
    const std::string b = plain(node.inputs[1]);
    Shape swapped(graph_.type(node.outputs[0]).shape.size());
    if (swapped.size() == 2)
      return add("Gemm", {a, b}, {{"transA", int64_t{transpose_a}}, {"transB", int64_t{transpose_b}}});
    std::iota(swapped.begin(), swapped.end(), 0);
    std::swap(swapped.end()[-2], swapped.back());
    return add("MatMul",
               {transpose_a ? transposed(a, swapped) : a, transpose_b ? transposed(b, swapped) : b});
  }

  std::string top_k(const Node& node) {
    std::string values = add("TopK", {plain(node.inputs[0]), integers({node.as<CountAttrs>().count})});
    plain_[node.outputs[1]] = cast(second_result(), DType::I32);
    return values;
  }

  std::string rearrangement(const Node& node, const Shape& shape) {
    const std::string x = plain(node.inputs.at(0));
    switch (node.op) {
      case Op::Reshape:
        return add("Reshape", {x, std::ranges::count(shape, kBatch) > 1 ? sizes(shape) : integers(shape)});
      case Op::Broadcast: return add("Expand", {x, sizes(shape)});
      case Op::Transpose:
        return transposed(x, {node.as<AxesAttrs>().axes.begin(), node.as<AxesAttrs>().axes.end()});
      case Op::Slice: {
        auto [begin, end] = node.as<SliceAttrs>();
        for (size_t i = 0; i < end.size(); ++i) end[i] = end[i] == kBatch ? INT32_MAX : begin[i] + end[i];
        return add("Slice", {x, integers(begin), integers(end)});
      }
      case Op::Pad: {
        auto [pads, after] = node.as<PadAttrs>();
        pads.insert(pads.end(), after.begin(), after.end());
        return add("Pad", {x, integers(pads)});
      }
      default:
        fail("ONNX has no form of the operator {}; leave that format out with --format", name_of(node.op));
    }
  }

  std::string plain_result(const Node& node) {
    const std::vector<ValueId>& in = node.inputs;
    const Type& type = graph_.type(node.outputs[0]);
    switch (node.op) {
      case Op::Variable:
      case Op::Constant: return "";  // written when first used, in the layout wanted
      case Op::Input: return images_ = add_images(node.outputs[0]);
      case Op::BatchSize: return cast(add("Squeeze", {batch_size()}), type.dtype);
      case Op::Cast: return cast(plain(in[0]), type.dtype);
      case Op::ReduceSum:
      case Op::ReduceMax: return reduction(node);
      case Op::TopK: return top_k(node);
      case Op::MatMul: return product(node);
      case Op::Conv2d:
        return add("MatMul", {plain(in[0]), add("Reshape", {plain(in[1]), integers({-1, type.shape[3]})})});
      case Op::LayerNorm:
        return add("LayerNormalization", {plain(in[0]), plain(in[1]), plain(in[2])},
                   {{"epsilon", static_cast<float>(node.as<NormAttrs>().epsilon)}});
      case Op::Concat: {
        Names parts(in.size());
        std::ranges::transform(in, parts.begin(), [&](ValueId id) { return plain(id); });
        return add("Concat", parts, {{"axis", node.as<CountAttrs>().count}});
      }
      default: return rearrangement(node, type.shape);
    }
  }

  void translate(const Node& node) {
    if (elementwise_name(node.op) != nullptr) return elementwise(node);
    if (node.op == Op::Quantize || node.op == Op::Dequantize) return conversion(node);
    const ValueId result = node.outputs[0];
    planar_[result] = layer(node);
    if (planar_[result].empty()) plain_[result] = plain_result(node);
  }

  const Graph& graph_;
  const Checkpoint& model_;
  const OnnxInput input_;
  std::string images_;
  Names plain_, planar_;  // by value: its name in our order of axes, and with channels first
};

// The graph normalises, so a client that follows the metadata must not.
Preprocessing left_to_the_client(Preprocessing preprocessing) {
  preprocessing.normalization = {.mean = std::vector<double>(preprocessing.channels, 0),
                                 .deviation = std::vector<double>(preprocessing.channels, 1)};
  return preprocessing;
}

}  // namespace

std::string onnx_file(const Checkpoint& model, OnnxInput input) {
  onnx::ModelProto file;
  file.set_ir_version(kIrVersion);
  file.set_producer_name("resnet");
  file.add_opset_import()->set_version(kOperatorSet);
  file.mutable_graph()->set_name("model");

  const bool is_prepared = input == OnnxInput::Prepared;
  std::vector<TaskOutput> outputs = outputs_of(model);
  // That file's names are in its metadata. Of a plain classifier it has exactly three outputs, which its
  // clients may unpack.
  std::erase_if(outputs, [&](const TaskOutput& output) {
    const bool is_plain = output.is_plain_from_logits && model.calibration.is_empty();
    return is_prepared && (output.type == TaskOutput::Type::Name || is_plain);
  });
  const Graph graph = portable_graph(model, outputs, kCompositeKernels);
  const ValueId logits = graph.outputs().at(kLogitsOutput);
  OnnxWriter writer(graph, model, input, *file.mutable_graph());
  writer.add_output(kLogitsOutput, logits);
  for (const TaskOutput& output : outputs) {
    if (!output.activation.empty()) writer.add_output(output.name, logits, output.activation.c_str());
  }
  for (const char* name : {kFeaturesOutput, kDistancesOutput}) {
    if (graph.outputs().contains(name)) writer.add_output(name, graph.outputs().at(name));
  }
  for (const TaskOutput& output : outputs) {
    if (output.type == TaskOutput::Type::Name) {
      writer.add_names(output.name, graph.outputs().at(output.spells));
    } else if (output.activation.empty()) {
      writer.add_output(output.name, graph.outputs().at(output.name));
    }
  }
  add_metadata(file, "class_names", dump_json(model.classes));
  if (is_prepared)
    add_metadata(file, "preprocessing", serialize_preprocessing(left_to_the_client(model.preprocessing)));
  return file.SerializeAsString();
}

}  // namespace resnet
