#include "image/transforms/view.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>

#include "core/error.h"
#include "image/transforms/resample.h"

namespace resnet {
namespace {

/// Holds a share of the pixels that the process may be decoding at once. Shares are granted in turn.
class PixelReservation {
 public:
  explicit PixelReservation(int64_t pixels) : pixels_(pixels) {
    std::unique_lock lock(mutex);
    const uint64_t ticket = tickets++;
    changed.wait(lock, [&] { return ticket == serving && pixels <= available; });
    available -= pixels;
    ++serving;
    changed.notify_all();
  }
  ~PixelReservation() {
    const std::lock_guard lock(mutex);
    available += pixels_;
    changed.notify_all();
  }
  PixelReservation(const PixelReservation&) = delete;
  PixelReservation& operator=(const PixelReservation&) = delete;

 private:
  static inline std::mutex mutex;
  static inline std::condition_variable changed;
  static inline int64_t available = kMaxImagePixels;
  static inline uint64_t tickets = 0, serving = 0;
  int64_t pixels_;
};

/// Resizes in proportion, so that one side meets the step's and the other passes it (`cover`) or stays
/// within.
void resize_in_proportion(View& view, const PreprocessStep& step, bool cover) {
  const int64_t height = view.region.height;
  const int64_t width = view.region.width;
  const auto scaled = [&](int64_t side, int64_t to, int64_t from) {
    return std::max<int64_t>(1, (side * to + (cover ? 0 : from / 2)) / from);
  };
  const bool height_decides = (height * step.width <= width * step.height) == cover;
  view.resized_height = height_decides ? step.height : scaled(height, step.width, width);
  view.resized_width = height_decides ? scaled(width, step.height, height) : step.width;
}

void resize_by_float32_ratio(View& view, const PreprocessStep& step) {
  const auto height = static_cast<float>(view.region.height);
  const auto width = static_cast<float>(view.region.width);
  const float ratio =
      std::max(static_cast<float>(step.height) / height, static_cast<float>(step.width) / width);
  view.resized_height = std::max<int64_t>(1, static_cast<int64_t>(height * ratio));
  view.resized_width = std::max<int64_t>(1, static_cast<int64_t>(width * ratio));
}

void take_center_square(View& view, double fraction) {
  const auto [top, left, height, width] = view.region;
  const int side = std::max(
      1, static_cast<int>(static_cast<float>(fraction) * static_cast<float>(std::min(height, width))));
  view.region = {top + (height - side + 1) / 2, left + (width - side + 1) / 2, side, side};
  view.resized_height = view.resized_width = side;
}

void apply_step(View& view, const PreprocessStep& step) {
  using Kind = PreprocessStep::Kind;
  const auto offset = [&](int64_t excess) {
    const double half = static_cast<double>(excess) / 2;
    return static_cast<int64_t>(step.kind == Kind::CenterCrop ? std::floor(half) : std::nearbyint(half));
  };
  switch (step.kind) {
    case Kind::CenterSquare: take_center_square(view, step.fraction); break;
    case Kind::Resize:
      view.resized_height = step.height;
      view.resized_width = step.width;
      break;
    case Kind::ResizeToCover: resize_in_proportion(view, step, true); break;
    case Kind::ResizeToFit: resize_in_proportion(view, step, false); break;
    case Kind::ResizeToCoverFloat32: resize_by_float32_ratio(view, step); break;
    case Kind::CenterCrop:
    case Kind::CenterCropToEven:
      view.top = offset(view.resized_height - step.height);
      view.left = offset(view.resized_width - step.width);
      break;
  }
}

/// The largest reduction that leaves `slack` times the pixels wanted along each axis.
int largest_shrink(const View& view, double slack) {
  const double spare = std::min(view.region.height / static_cast<double>(view.resized_height),
                                view.region.width / static_cast<double>(view.resized_width));
  int shrink = 1;
  while (shrink < 8 && 2 * shrink * slack <= spare) shrink *= 2;
  return shrink;
}

void resample_example(const Image& region, const View& view, const Preprocessing& preprocessing,
                      std::span<std::byte> out) {
  const bool floats = preprocessing.dtype() == DType::F32;
  const size_t bytes = size_t{floats ? sizeof(float) : 1} * view.height * view.width * preprocessing.channels;
  if (out.size() != bytes) fail("a preprocessed image takes {} bytes, but was given {}", bytes, out.size());
  resample(with_channels(region, preprocessing.channels), view, out.data());
}

View fitted_view(const ImageShape& image, int max_side) {
  View view = whole_view(image, image.height, image.width);
  if (std::max(image.height, image.width) > max_side)
    resize_in_proportion(view, {.height = max_side, .width = max_side}, false);
  return whole_view(image, static_cast<int>(view.resized_height), static_cast<int>(view.resized_width));
}

Image resampled(const Image& region, const View& view) {
  Image result({view.height, view.width, region.channels()});
  resample(region, view, result.row(0));
  return result;
}

}  // namespace

View whole_view(const ImageShape& image, int height, int width) {
  return {.region = {0, 0, image.height, image.width},
          .resized_height = height,
          .resized_width = width,
          .height = height,
          .width = width};
}

View evaluation_view(const ImageShape& image, const Preprocessing& preprocessing) {
  View view = whole_view(image, image.height, image.width);
  for (const PreprocessStep& step : preprocessing.steps) apply_step(view, step);
  view.height = preprocessing.shape().height;
  view.width = preprocessing.shape().width;
  view.filter = preprocessing.filter;
  return view;
}

void render(const Image& image, const View& view, const Preprocessing& preprocessing,
            std::span<std::byte> out) {
  resample_example(image.crop(view.region), view, preprocessing, out);
}

void render(std::string_view file, const ImageHeader& header, const View& view,
            const Preprocessing& preprocessing, std::span<std::byte> out) {
  // Random crops are often enlarged anyway, so a third more costs them little.
  constexpr double kSlack = 0.75;
  const DecodeOptions options = {
      .channels = preprocessing.channels,
      .method = view.reduced_decoding ? JpegMethod::Quick : preprocessing.jpeg_method,
      .region = view.region,
      .shrink = view.reduced_decoding ? largest_shrink(view, kSlack) : 1,
      .rules = preprocessing.pixel_rules};
  const PixelReservation reservation(header.shape.pixels());
  resample_example(decode_image(file, options), view, preprocessing, out);
}

Image shrunk(const Image& image, int max_side) {
  return resampled(image, fitted_view(image.shape(), max_side));
}

Image decode_shrunk(std::string_view file, int max_side, const PixelRules& rules) {
  const ImageShape shape = read_header(file).shape;
  const View view = fitted_view(shape, max_side);
  const PixelReservation reservation(shape.pixels());
  const Image image =
      decode_image(file, {.channels = shape.channels, .shrink = largest_shrink(view, 1), .rules = rules});
  return std::max(shape.height, shape.width) <= max_side ? image : resampled(image, view);
}

void preprocess(std::string_view file, const Preprocessing& preprocessing, std::span<std::byte> out) {
  const ImageHeader header = read_header(file);
  render(file, header, evaluation_view(header.shape, preprocessing), preprocessing, out);
}

void preprocess(const Image& image, const Preprocessing& preprocessing, std::span<std::byte> out) {
  render(image, evaluation_view(image.shape(), preprocessing), preprocessing, out);
}

}  // namespace resnet
