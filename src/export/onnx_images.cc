// Runtimes differ in what ONNX's Resize does, above all in its antialiasing. So each axis is resampled by a
// product with a matrix, which the graph works out from the image's size.
#include "export/onnx_images.h"

#include <numeric>

#include "image/transforms/taps.h"

namespace resnet {
namespace {

// A value of the graph, with arithmetic.
class Term {
 public:
  Term(OnnxNodes& nodes, std::string name, DType dtype)
      : nodes_(&nodes), name_(std::move(name)), dtype_(dtype) {}

  const std::string& name() const { return name_; }
  Term number(double value) const { return like(nodes_->scalar(value, dtype_)); }
  Term as(DType dtype) const { return {*nodes_, nodes_->cast(name_, dtype), dtype}; }
  Term apply(const char* op, const std::vector<Term>& others = {},
             const OnnxNodes::Attributes& attributes = {}) const {
    OnnxNodes::Names inputs = {name_};
    for (const Term& other : others) inputs.push_back(other.name_);
    return like(nodes_->add(op, inputs, attributes));
  }
  Term clipped(double low, double high) const { return apply("Clip", {number(low), number(high)}); }

  Term operator+(const Term& other) const { return apply("Add", {other}); }
  Term operator-(const Term& other) const { return apply("Sub", {other}); }
  Term operator*(const Term& other) const { return apply("Mul", {other}); }
  Term operator/(const Term& other) const { return apply("Div", {other}); }
  Term operator+(double value) const { return *this + number(value); }
  Term operator-(double value) const { return *this - number(value); }
  Term operator*(double value) const { return *this * number(value); }
  Term operator/(double value) const { return *this / number(value); }
  Term operator%(double value) const { return apply("Mod", {number(value)}); }

 private:
  Term like(std::string name) const { return {*nodes_, std::move(name), dtype_}; }

  OnnxNodes* nodes_;
  std::string name_;
  DType dtype_;
};

Term integers(OnnxNodes& nodes, const Shape& values) { return {nodes, nodes.integers(values), DType::I64}; }

Term side_at(const Term& sides, int axis) { return sides.apply("Gather", {sides.number(axis)}); }

// The `View` of image/transforms/view.cc, by the same arithmetic. Each member has a height and a width.
class ViewTerms {
 public:
  ViewTerms(OnnxNodes& nodes, const Term& sides)
      : nodes_(nodes), corner_(integers(nodes, {0, 0})), region_(sides), resized_(sides), offset_(corner_) {}

  const Term& corner() const { return corner_; }
  const Term& region() const { return region_; }
  const Term& resized() const { return resized_; }
  const Term& offset() const { return offset_; }

  void apply(const PreprocessStep& step) {
    using Kind = PreprocessStep::Kind;
    const auto size = [&] { return integers(nodes_, {step.height, step.width}); };
    switch (step.kind) {
      case Kind::CenterSquare: take_center_square(step.fraction); break;
      case Kind::Resize: resized_ = size(); break;
      case Kind::ResizeToCover: resize_in_proportion(step, true); break;
      case Kind::ResizeToFit: resize_in_proportion(step, false); break;
      case Kind::ResizeToCoverFloat32:
        resized_ = scaled(region_, (size().as(DType::F32) / region_.as(DType::F32)).apply("ReduceMax"));
        break;
      case Kind::CenterCrop: center(resized_ - size(), false); break;
      case Kind::CenterCropToEven: center(resized_ - size(), true); break;
    }
  }

 private:
  static Term at_least_one(const Term& x) { return x.apply("Max", {x.number(1)}); }
  static Term scaled(const Term& sides, const Term& ratio) {
    return at_least_one((sides.as(DType::F32) * ratio).apply("Floor").as(DType::I64));
  }

  void take_center_square(double fraction) {
    const Term fractions(nodes_, nodes_.constant(Tensor(DType::F32, {2}, {fraction, fraction})), DType::F32);
    const Term square = scaled(region_.apply("ReduceMin"), fractions);
    corner_ = (region_ - square + 1) / 2;
    region_ = resized_ = square;
  }

  void resize_in_proportion(const PreprocessStep& step, bool cover) {
    const auto if_decided_by = [&](int axis, int wanted) {
      const Term side = side_at(region_, axis);
      const Term product = region_ * wanted;
      return (cover ? product : product + side / 2) / side;
    };
    const Term by_height = if_decided_by(0, step.height);
    resized_ = at_least_one(by_height.apply(cover ? "Max" : "Min", {if_decided_by(1, step.width)}));
  }

  // ONNX's division rounds towards zero, and the excess may be negative.
  void center(const Term& excess, bool to_even) {
    const Term is_odd = excess % 2;
    offset_ = (excess - is_odd) / 2;
    if (to_even) offset_ = offset_ + is_odd * (offset_ % 2);
  }

  OnnxNodes& nodes_;
  Term corner_, region_, resized_, offset_;
};

// TensorFlow 1's filters repeat the cells at an edge, and Pillow's leave out what lies beyond it.
int repeated_cells(Filter filter) { return is_legacy(filter) ? 2 : 0; }

Term kernel_at(const Term& distance, Filter filter) {
  if (filter == Filter::Bilinear || filter == Filter::LegacyBilinear)
    return distance.number(1) - distance.clipped(0, 1);
  const double a = cubic_coefficient(filter);
  const Term near = distance.clipped(0, 1);
  const Term far = distance.clipped(1, 2);
  // Each piece is 0 where the other applies.
  const Term inner = (near * (a + 2) - (a + 3)) * near * near + 1;
  const Term outer = (far - 1) * (far - 2);
  return inner + outer * (far - 2) * a;
}

// [outputs, cells]. Positions are whole numbers until the last moment, which suits runtimes that compute in
// half precision.
Term resampling_matrix(OnnxNodes& nodes, const ViewTerms& view, int axis, int outputs, Filter filter) {
  const Term input = side_at(view.region(), axis);
  const Term resized = side_at(view.resized(), axis);
  std::vector<double> numbers(outputs);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Term column(nodes, nodes.constant(Tensor(DType::I64, {outputs, 1}, numbers)), DType::I64);
  const Term wanted = column + side_at(view.offset(), axis);
  const Term nearest = wanted.apply("Max", {wanted.number(0)}).apply("Min", {resized - 1});
  const int margin = repeated_cells(filter);
  const Term cells = input.number(-margin).apply("Range", {input + margin, input.number(1)});

  const bool legacy = is_legacy(filter);
  const Term gap =
      legacy ? cells * resized - nearest * input : (cells * 2 + 1) * resized - (nearest * 2 + 1) * input;
  const Term unit = legacy ? resized : input.apply("Max", {resized}) * 2;
  const Term weights = kernel_at((gap.as(DType::F32) / unit.as(DType::F32)).apply("Abs"), filter);
  const Term is_inside = wanted.apply("Equal", {nearest}).as(DType::F32);
  return weights * (is_inside / weights.apply("ReduceSum", {integers(nodes, {1})}));
}

}  // namespace

std::string add_preprocessing(OnnxNodes& nodes, const std::string& image,
                              const Preprocessing& preprocessing) {
  ViewTerms view(nodes, {nodes, nodes.add("Shape", {image}, {{"end", int64_t{2}}}), DType::I64});
  for (const PreprocessStep& step : preprocessing.steps) view.apply(step);
  const Filter filter = preprocessing.filter;

  const std::string region =
      nodes.add("Slice", {image, view.corner().name(), (view.corner() + view.region()).name()});
  Term planes(nodes, nodes.cast(nodes.transposed(region, {2, 0, 1}), DType::F32), DType::F32);
  if (const int margin = repeated_cells(filter); margin > 0) {
    const Term margins = integers(nodes, {0, margin, margin, 0, margin, margin});
    planes = planes.apply("Pad", {margins}, {{"mode", std::string("edge")}});
  }
  // Pillow takes the width first, and rounds after each pass.
  const auto to_levels = [&](const Term& x) {
    return is_legacy(filter) ? x : (x + 0.5).apply("Floor").clipped(0, UINT8_MAX);
  };
  const ImageShape shape = preprocessing.shape();
  const Term across = resampling_matrix(nodes, view, 1, shape.width, filter).apply("Transpose");
  planes = to_levels(planes.apply("MatMul", {across}));
  planes = to_levels(resampling_matrix(nodes, view, 0, shape.height, filter).apply("MatMul", {planes}));
  return nodes.add("Unsqueeze", {nodes.transposed(planes.name(), {1, 2, 0}), nodes.integers({0})});
}

}  // namespace resnet
