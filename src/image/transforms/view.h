#pragma once

#include <span>
#include <string_view>

#include "core/random.h"
#include "image/transforms/augmentation.h"

namespace resnet {

/// Magnifies some of an axis and squeezes the rest. Its ends stay, so nothing is cut off.
/// The magnitudes of the two shares add up to less than 1.
struct Warp {
  double tilt = 0;   ///< the start is squeezed by this share, and the end magnified
  double bulge = 0;  ///< both ends are squeezed by this share, and the middle magnified
  bool operator==(const Warp&) const = default;
};

/// What a model is shown of one image: a region, resized, of which a window is kept.
/// Every pipeline comes down to this, so only the region is decoded and only the window computed.
struct View {
  enum class Flip { None, BeforeResize, AfterResize };  ///< these differ with a legacy filter

  Rect region;
  int64_t resized_height = 0;
  int64_t resized_width = 0;
  /// The window's corner in the resized region, and its size. It may reach outside.
  int64_t top = 0;
  int64_t left = 0;
  int height = 0;
  int width = 0;
  bool reflect = false;  ///< outside is a mirror image rather than black
  Flip flip = Flip::None;
  Filter filter = Filter::Bilinear;
  /// Allows a JPEG to be decoded the quick way, and at a reduced scale.
  bool reduced_decoding = false;
  /// How the resizing spaces the rows and the columns.
  Warp row_warp, column_warp;
};

/// All of an image, resized.
View whole_view(const ImageShape& image, int height, int width);
View evaluation_view(const ImageShape& image, const Preprocessing& preprocessing);
View training_view(const ImageShape& image, std::span<const Box> boxes, const InputRecipe& recipe,
                   Random& random);

/// Write the window to `out`, in the channels and the type of `preprocessing`. See `preprocess`.
void render(const Image& image, const View& view, const Preprocessing& preprocessing,
            std::span<std::byte> out);
void render(std::string_view file, const ImageHeader& header, const View& view,
            const Preprocessing& preprocessing, std::span<std::byte> out);

/// The whole image, with its longer side reduced to `max_side` if it is more.
Image shrunk(const Image& image, int max_side);
Image decode_shrunk(std::string_view file, int max_side, const PixelRules& rules);

}  // namespace resnet
