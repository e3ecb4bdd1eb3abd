#include "export/tensorflow_images.h"

#include "export/tensorflow_decoding.h"
#include "image/transforms/taps.h"

namespace resnet::tf {
namespace {

constexpr const char* kFunctionName = "preprocess_image";

// One image through the steps, with the arithmetic of image/transforms/view.cc. Sizes and offsets are pairs
// of doubles.
class ImageSteps {
 public:
  ImageSteps(NodeWriter& nodes, const Output& decoded, const Preprocessing& preprocessing)
      : n_(nodes), filter_(preprocessing.filter) {
    image_ = n_.op("ExpandDims", {decoded, n_.number(0, DType::I32)});
    for (const PreprocessStep& step : preprocessing.steps) apply(step);
  }

  Output result() {
    return n_.cast(n_.op("Squeeze", {image_}, {{"squeeze_dims", resnet::Shape{0}}}), kFloat);
  }

 private:
  Output pair(double height, double width) { return n_.numbers({height, width}, DType::F64); }
  Output number(double value) { return n_.number(value, DType::F64); }
  Output floor(const Output& x) { return n_.op("Floor", {x}); }
  Output half(const Output& x) { return n_.op("Mul", {x, number(0.5)}); }
  Output at_least(double least, const Output& x) { return n_.op("Maximum", {x, number(least)}); }
  Output of_both(const char* reduction, const Output& x) { return n_.op(reduction, {x, n_.integers({0})}); }
  Output part(const Output& list, int first, int count) {
    return n_.op("Slice", {list, n_.integers({first}), n_.integers({count})}, {{"Index", kInt32}});
  }

  Output sides() {
    return n_.cast(part(n_.raw("Shape", {image_}, {{"T", image_.dtype}}, kInt32), 1, 2), kDouble);
  }

  // A value for each of the four axes: `outer` for the batch and the channels.
  Output for_each_axis(const Output& inner, int outer) {
    const Output end = n_.integers({outer});
    return n_.op("ConcatV2", {end, n_.cast(inner, kInt32), end, n_.number(0, DType::I32)},
                 {{"N", int64_t{3}}});
  }

  // What lies outside is black.
  void crop(const Output& corner, const Output& size) {
    const Output before = at_least(0, n_.op("Neg", {corner}));
    const Output after = at_least(0, n_.op("Sub", {n_.op("AddV2", {corner, size}), sides()}));
    const Output paddings = n_.op("Pack", {for_each_axis(before, 0), for_each_axis(after, 0)},
                                  {{"N", int64_t{2}}, {"axis", int64_t{1}}});
    image_ = n_.op(
        "Slice",
        {n_.op("Pad", {image_, paddings}), for_each_axis(at_least(0, corner), 0), for_each_axis(size, -1)},
        {{"Index", kInt32}});
  }

  void resize_as_pillow(const Output& size) {
    const Output scale = n_.cast(n_.op("RealDiv", {size, sides()}), kFloat);
    const std::string kernel = filter_ == Filter::Bicubic ? "keyscubic" : "triangle";
    const Output exact =
        n_.raw("ScaleAndTranslate", {image_, n_.cast(size, kInt32), scale, n_.numbers({0, 0}, DType::F32)},
               {{"T", image_.dtype}, {"kernel_type", kernel}, {"antialias", true}}, kFloat);
    const Output rounded = floor(n_.op("AddV2", {exact, n_.number(0.5)}));
    image_ = n_.op("Minimum", {n_.op("Maximum", {rounded, n_.number(0)}), n_.number(255)});
  }

  void resize(const Output& size) {
    if (is_legacy(filter_)) {
      image_ = n_.raw(filter_ == Filter::LegacyBicubic ? "ResizeBicubic" : "ResizeBilinear",
                      {image_, n_.cast(size, kInt32)}, {{"T", image_.dtype}}, kFloat);
      return;
    }
    // Pillow rounds between its two passes, and takes the width first.
    resize_as_pillow(n_.op("AddV2", {n_.op("Mul", {sides(), pair(1, 0)}), n_.op("Mul", {size, pair(0, 1)})}));
    resize_as_pillow(size);
  }

  // The sides in proportion if the one at `axis` became `wanted`.
  Output in_proportion(int axis, int wanted, bool to_nearest) {
    const Output side = part(sides(), axis, 1);
    Output product = n_.op("Mul", {sides(), number(wanted)});
    if (to_nearest) product = n_.op("AddV2", {product, floor(half(side))});
    return floor(n_.op("RealDiv", {product, side}));
  }

  Output scaled_in_float32(const Output& values, const Output& ratio) {
    return at_least(1, n_.cast(floor(n_.op("Mul", {n_.cast(values, kFloat), ratio})), kDouble));
  }

  void apply(const PreprocessStep& step) {
    using Kind = PreprocessStep::Kind;
    const Output size = pair(step.height, step.width);
    switch (step.kind) {
      case Kind::Resize: return resize(size);
      case Kind::ResizeToCover:
      case Kind::ResizeToFit: {
        const bool fit = step.kind == Kind::ResizeToFit;
        return resize(at_least(1, n_.op(fit ? "Minimum" : "Maximum", {in_proportion(0, step.height, fit),
                                                                      in_proportion(1, step.width, fit)})));
      }
      case Kind::ResizeToCoverFloat32:
        return resize(scaled_in_float32(
            sides(), of_both("Max", n_.op("RealDiv", {n_.cast(size, kFloat), n_.cast(sides(), kFloat)}))));
      case Kind::CenterCrop:
      case Kind::CenterCropToEven:
        return crop(
            n_.op(step.kind == Kind::CenterCrop ? "Floor" : "Round", {half(n_.op("Sub", {sides(), size}))}),
            size);
      case Kind::CenterSquare: {
        const Output square = scaled_in_float32(of_both("Min", sides()),
                                                n_.numbers({step.fraction, step.fraction}, DType::F32));
        return crop(floor(half(n_.op("AddV2", {n_.op("Sub", {sides(), square}), number(1)}))), square);
      }
    }
  }

  NodeWriter& n_;
  Filter filter_;
  Output image_;  // [1, H, W, C]
};

}  // namespace

// TensorFlow decodes one file at a time, so the steps are a function that is mapped over the list.
Output add_preprocessing(Graph& graph, const Output& files, const Preprocessing& preprocessing) {
  const Attribute function =
      define_file_function(graph, kFunctionName, [&](NodeWriter& nodes, const Output& file) {
        return ImageSteps(nodes, add_decoding(graph, nodes, file, preprocessing), preprocessing).result();
      });
  const auto [height, width, channels] = preprocessing.shape();
  Attribute shapes;
  set_shape(*shapes.mutable_list()->add_shapes(), {height, width, channels});
  return NodeWriter(*graph.mutable_nodes(), false)
      .raw("MapDefun", {files},
           {{"f", function},
            {"Targuments", list_of_types({kString})},
            {"output_types", list_of_types({kFloat})},
            {"output_shapes", shapes}},
           kFloat);
}

}  // namespace resnet::tf
