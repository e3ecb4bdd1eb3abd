#pragma once

#include "core/random.h"
#include "image/preprocessing.h"

namespace resnet {

/// How training varies an image. The size, filter and type of the result are the `Preprocessing`'s.
struct Augmentation {
  enum class Crop {
    None,      ///< evaluation's view
    Random,    ///< torchvision's RandomResizedCrop, from `min_area` of the image up
    Tpu,       ///< the TPU program's
    Official,  ///< the official ImageNet program's, which follows a record's bounding boxes
  };
  Crop crop = Crop::None;
  double min_area = 0.08;
  /// Magnifies some parts of the view and squeezes others. That varies places and sizes, and cuts nothing
  /// off.
  bool warp = false;
  /// Moves the result by up to this many pixels along each axis.
  int shift = 0;
  /// What a shift uncovers is mirrored rather than black.
  bool reflect = false;
  /// Left to right, half the time.
  bool flip = false;
  /// Decodes JPEGs at a reduced scale where the view has pixels to spare, and takes that of a large photo
  /// from a reduced copy, which can be cached.
  bool reduced_decoding = false;
  /// Whether a random crop is padded to the model's proportions, and how much of the image it keeps.
  ResizeMode resize_mode = ResizeMode::Crop;
  bool trivial_augment = false;
  /// Brightness, contrast and saturation each change by up to this share.
  double color_jitter = 0;
  bool vertical_flip = false;
  bool quarter_turns = false;
  /// With `flip`: an image is mirrored in every other epoch, rather than at random.
  bool alternates_flips = false;
  double rand_augment = 0;    ///< its magnitude; 0 means none
  double random_erasing = 0;  ///< the chance of it
};

/// The rectangle that torchvision's RandomErasing would blank, if it finds one.
std::optional<Rect> rectangle_to_erase(const ImageShape& image, Random& random);

/// The input side of a recipe.
struct InputRecipe {
  Preprocessing preprocessing;
  Augmentation augmentation;
};

/// Whose preprocessing and augmentation a recipe takes.
enum class InputStyle { Own, Speedrun, Tpu, Official, Cifar10, Torchvision, Timm };

/// For a model that takes `input`. `data` is the shape that all the data's images have, if they have one.
/// With pretrained weights, replace the result's preprocessing by theirs, passed through `with_size` and
/// `with_resize_mode`.
InputRecipe input_recipe(InputStyle style, ImageShape input, std::optional<ImageShape> data,
                         ResizeMode mode = ResizeMode::Crop);

}  // namespace resnet
