// What the exporters write. tests/interop/test_exports.py runs such files in ONNX Runtime and TensorFlow.
#include "export/export.h"

#include <algorithm>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "core/dtype.h"
#include "export/onnx.h"
#include "export/portable_graph.h"
#include "export/saved_model.h"
#include "graph/operator.h"
#include "io/file.h"
#include "nn/network.h"
#include "onnx.pb.h"
#include "resnet/layers.h"
#include "support/errors.h"
#include "support/files.h"
#include "tensorflow.pb.h"

namespace resnet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

constexpr int kClasses = 3;
constexpr int kSide = 6;

// `body` takes images [N, 6, 6, 3] and gives the classifier's input.
Checkpoint model_of(const std::function<Value(const Scope&, Value)>& body) {
  Checkpoint model;
  model.classes = {"cat", "caf\xe9", "say \"dog\""};
  model.preprocessing = timm_preprocessing(kSide, 1, Filter::Bilinear);
  const auto function = [&](const Scope& scope, Value images, const ModelContext&) {
    const Value features = flatten(body(scope, images));
    return ModelOutputs{dense(scope / "classifier", features, {.units = kClasses}), features};
  };
  model.inference = inference_graph(
      {function, {.classes = kClasses}, images_type(model.preprocessing), model.preprocessing.normalization});
  for (const Variable& variable : model.inference.variables())
    model.tensors[variable.name] = initial_value(variable, 1);
  return model;
}

Value convolutional(const Scope& scope, Value images) {
  const Value x = relu(batch_norm(scope / "norm", conv(scope / "conv", images, {.size = 3, .filters = 4})));
  return global_mean(max_pool(x + conv(scope / "branch", x, {.size = 1, .filters = 4})));
}

// Neither format has any of these operators as they stand.
Value foreign(const Scope& scope, Value images) {
  const Value x = global_mean(avg_pool(images, {3, 2, {1, 1, 0, 2}}));
  const Value unit = scope.constant(Tensor(DType::F32, {3}, {1, 2, 3}));
  return concat({rsqrt(abs(x) + 1), cast(is_finite(x), DType::F32), all_reduce(stop_gradient(x)),
                 flatten(one_hot(top_k(x, 2).indices, 3)), batch_norm(scope / "norm", x),
                 batch_norm_training(x, unit, unit, 1e-3).output,
                 reshape(softmax_cross_entropy(x, softmax(-x)), {kBatch, 1})},
                1);
}

Tensor logits_of(const Graph& graph, const Checkpoint& model) {
  Case pixels;
  pixels.uniform({kBatch, kSide, kSide, 3}, 0, 256, DType::U8);
  const DType dtype = graph.type(graph.inputs().at(kImagesInput)).dtype;
  const Case c = {.graph = graph,
                  .variables = model.tensors,
                  .inputs = {{kImagesInput, converted(pixels.inputs.begin()->second, dtype)}}};
  return run_case(*make_reference_backend(), c).outputs.at(kLogitsOutput);
}

onnx::ModelProto parsed_onnx(const Checkpoint& model) {
  onnx::ModelProto file;
  EXPECT_TRUE(file.ParseFromString(onnx_file(model)));
  return file;
}

std::vector<std::string> onnx_operators(const Checkpoint& model) {
  const onnx::ModelProto file = parsed_onnx(model);
  std::vector<std::string> names;
  for (const onnx::NodeProto& node : file.graph().node()) names.push_back(node.op_type());
  return names;
}

std::vector<std::string> tensorflow_operators(const Checkpoint& model) {
  tf::SavedModel file;
  EXPECT_TRUE(file.ParseFromString(saved_model_file(model, false)));
  std::vector<std::string> names;
  for (const tf::Node& node : file.meta_graphs(0).graph().nodes()) names.push_back(node.op());
  return names;
}

TEST(PortableGraph, GivesTheSameLogitsFromPrimitivesAlone) {
  const Checkpoint model = model_of(foreign);
  const Graph portable = portable_graph(model, {});
  for (const Node& node : portable.nodes()) {
    EXPECT_EQ(operator_of(node.op).decomposition, nullptr) << name_of(node.op);
    EXPECT_NE(node.op, Op::AllReduce);
  }
  EXPECT_TRUE(close_to(logits_of(portable, model), logits_of(model.inference, model), 2e-5));
}

TEST(Exporters, RunTheDecompositionsOfOperatorsThatTheyLack) {
  const Checkpoint model = model_of(foreign);
  EXPECT_THAT(onnx_operators(model), IsSupersetOf({"Sqrt", "Equal", "Log"}));
  EXPECT_THAT(tensorflow_operators(model), IsSupersetOf({"Sqrt", "Equal", "Log"}));
}

TEST(Exporters, KeepBatchNormOfImagesWholeForRuntimesToFold) {
  const Checkpoint model = model_of(convolutional);
  EXPECT_THAT(onnx_operators(model), Contains("BatchNormalization"));
  EXPECT_THAT(tensorflow_operators(model), Contains("FusedBatchNormV3"));
}

TEST(Onnx, TransposesImagesOnlyOnce) {
  EXPECT_THAT(onnx_operators(model_of(convolutional)), Contains("Transpose").Times(1));
}

TEST(Onnx, NamesItsPortsAndItsClassesInUtf8) {
  const onnx::ModelProto file = parsed_onnx(model_of(convolutional));
  const onnx::ValueInfoProto& input = file.graph().input(0);
  EXPECT_EQ(input.name(), "images");
  EXPECT_EQ(input.type().tensor_type().shape().dim(0).dim_param(), "batch");
  EXPECT_EQ(input.type().tensor_type().shape().dim(1).dim_value(), kSide);
  std::vector<std::string> outputs;
  for (const onnx::ValueInfoProto& output : file.graph().output()) outputs.push_back(output.name());
  EXPECT_THAT(outputs, ElementsAre("logits", "probabilities", "features"));
  EXPECT_EQ(file.metadata_props(0).key(), "class_names");
  EXPECT_EQ(file.metadata_props(0).value(), R"(["cat","café","say \"dog\""])");
}

std::string exported(const Checkpoint& model, const ExportOptions& options) {
  const Probe probe = {Tensor(DType::U8, {1, kSide, kSide, 3}), Tensor(DType::F32, {1, kClasses})};
  return export_model(model, probe, options);
}

TEST(Export, WritesTheFormatsAskedForAsAVersionAboveAllOthers) {
  const TempDir base;
  const Checkpoint model = model_of(convolutional);
  make_folders(base / "99999999999");
  EXPECT_EQ(exported(model, {.export_dir = base.path()}), base / "100000000000");
  EXPECT_THAT(list_folder(base / "100000000000"),
              UnorderedElementsAre("saved_model.pb", "model.onnx", "model_with_preprocessing.onnx",
                                   "model.safetensors"));
  EXPECT_EQ(exported(model, {.export_dir = base.path(), .saved_model = false, .safetensors = false}),
            base / "100000000001");
  EXPECT_THAT(list_folder(base / "100000000001"),
              UnorderedElementsAre("model.onnx", "model_with_preprocessing.onnx"));
}

TEST(Export, AModelInHalfPrecisionFitsOnlyOurOwnFormat) {
  const TempDir base;
  const Checkpoint model =
      model_of([](const Scope&, Value images) { return cast(relu(cast(images, DType::BF16)), DType::F32); });
  EXPECT_THAT(error_of([&] { exported(model, {.export_dir = base.path()}); }),
              HasSubstr("pass --format safetensors"));
  EXPECT_THAT(list_folder(exported(model, {.export_dir = base.path(), .saved_model = false, .onnx = false})),
              ElementsAre("model.safetensors"));
}

TEST(Export, APrimitiveThatAFormatLacksIsNamedAndLeavesNoFiles) {
  const TempDir base;
  const Checkpoint model = model_of([](const Scope&, Value images) {
    return images.graph().add(Op::AvgPoolGrad, {images},
                              WindowAttrs{.image_height = kSide, .image_width = kSide});
  });
  for (const bool saved_model : {true, false}) {
    EXPECT_THAT(error_of([&] { exported(model, {.export_dir = base.path(), .saved_model = saved_model}); }),
                HasSubstr("no form of the operator avg_pool_grad"));
  }
  EXPECT_THAT(list_folder(base.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace resnet
