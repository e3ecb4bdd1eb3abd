#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "image/codecs/decode.h"
#include "resnet/tensor.h"

/// How an image becomes a model's input in evaluation and serving. Plain data, kept in the checkpoint.
namespace resnet {

enum class Filter {
  Bilinear,        ///< Pillow's: antialiased, rounded to 8 bits
  Bicubic,         ///< likewise
  LegacyBilinear,  ///< TensorFlow 1's: no half-pixel offset, no antialiasing, not rounded
  LegacyBicubic,   ///< likewise, and may overshoot
};

struct PreprocessStep {
  enum class Kind {
    /// To `height` x `width`, whatever the proportions.
    Resize,
    /// Keeps the proportions and just covers `height` x `width`. The free side is rounded down.
    ResizeToCover,
    /// The same with TensorFlow's official arithmetic: both sides times a float32 ratio, rounded down.
    ResizeToCoverFloat32,
    /// Keeps the proportions and just fits inside `height` x `width`. The free side is rounded to nearest.
    ResizeToFit,
    /// The middle `height` x `width`, from half the excess rounded down. What lies outside is black.
    CenterCrop,
    /// The same with half the excess rounded to even, as in torchvision and timm.
    CenterCropToEven,
    /// The middle square of `fraction` times the short side, from half the excess rounded up.
    CenterSquare,
  };
  Kind kind = Kind::Resize;
  int height = 0;
  int width = 0;
  double fraction = 1;
  bool operator==(const PreprocessStep&) const = default;
};

/// Arithmetic that the graph applies to the batch, whose values run from 0 to 255.
struct Normalization {
  /// (x - mean) / deviation, with one value for each channel. Empty if `per_image`.
  std::vector<double> mean;
  std::vector<double> deviation;
  /// (x - m) / max(s, 1 / sqrt(n)), where m and s are the mean and population deviation of an image's n
  /// values.
  bool per_image = false;
  bool operator==(const Normalization&) const = default;
};
/// ImageNet's usual mean and deviation.
Normalization imagenet_normalization(int channels = 3);

struct Preprocessing {
  int channels = 3;
  JpegMethod jpeg_method = JpegMethod::Accurate;
  Filter filter = Filter::Bilinear;
  /// In this order: at most one CenterSquare, one resize, and one centre crop, which `Resize` may lack.
  std::vector<PreprocessStep> steps;
  Normalization normalization;
  /// Training sets its own.
  PixelRules pixel_rules = kPlainPixelRules;

  /// Of one example.
  ImageShape shape() const;
  /// Of the batch: F32 with a legacy filter, else U8.
  DType dtype() const;
  bool operator==(const Preprocessing&) const = default;
};

/// What becomes of an image whose proportions are not the model's.
enum class ResizeMode { Crop, Pad, Squash };
/// "crop", "pad" or "squash"; else UsageError.
ResizeMode resize_mode_named(std::string_view name);
std::string_view name_of(ResizeMode mode);
ResizeMode resize_mode_of(const Preprocessing& preprocessing);

/// timm's and torchvision's pipeline: the short side to floor(size / crop_fraction), then the centre.
Preprocessing timm_preprocessing(int size, double crop_fraction, Filter filter);
/// That of transformers' ConvNextImageProcessor, which its ResNets use. It squashes from a size of 384.
Preprocessing transformers_preprocessing(int size, double crop_fraction, Filter filter);
/// Those of TensorFlow's TPU and official ImageNet programs, and of the official CIFAR-10 program.
Preprocessing tpu_preprocessing(int size = 224);
Preprocessing official_preprocessing(int size = 224);
Preprocessing cifar10_preprocessing(ImageShape shape = {32, 32, 3});

/// The same pipeline for another square input, its margin in proportion.
Preprocessing with_size(Preprocessing preprocessing, int size);
/// The same size, filter and normalisation, in another mode. One that has that mode already stays as it is.
Preprocessing with_resize_mode(Preprocessing preprocessing, ResizeMode mode);

/// JSON text and back. Parsing checks everything, and throws Error on what this build does not know.
std::string serialize_preprocessing(const Preprocessing& preprocessing);
Preprocessing parse_preprocessing(std::string_view json);

/// Writes one example of `shape()` and `dtype()` to `out`. Safe from any thread: calls wait for each other
/// when the pixels being decoded at once would pass `kMaxImagePixels`. Throws BadImage.
void preprocess(std::string_view file, const Preprocessing& preprocessing, std::span<std::byte> out);
void preprocess(const Image& image, const Preprocessing& preprocessing, std::span<std::byte> out);

}  // namespace resnet
