#include <gif_lib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "image/codecs/codecs.h"

namespace resnet {
namespace {

/// Reads up to the first frame's pixels. giflib's own one-call reader would decode every frame.
class GifReader {
 public:
  explicit GifReader(std::string_view file) : rest_(file) {
    int code = 0;
    gif_.reset(DGifOpen(&rest_, read_bytes, &code));
    if (!gif_) fail_with(code);
    for (GifRecordType type = UNDEFINED_RECORD_TYPE; type != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(gif_.get(), &type));
      if (type == TERMINATE_RECORD_TYPE) fail_decoding("GIF", "it holds no image");
      if (type == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
  }

  ImageShape shape() const {
    const GifImageDesc& frame = gif_->Image;
    return checked_shape(std::max(gif_->SHeight, frame.Top + frame.Height),
                         std::max(gif_->SWidth, frame.Left + frame.Width), 3);
  }

  Image decode(const PixelRules& rules) {
    const ColorMapObject* palette = gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    if (palette == nullptr) fail_decoding("GIF", "it has no palette");
    GifColorType colours[256] = {};
    std::copy_n(palette->Colors, std::min(palette->ColorCount, 256), colours);
    if (rules.on_white && transparent_) colours[*transparent_] = {255, 255, 255};
    const std::vector<uint8_t> indices = read_indices();
    Image image(shape());
    for (size_t i = 0; i < indices.size(); ++i) std::memcpy(image.row(0) + 3 * i, &colours[indices[i]], 3);
    return image;
  }

 private:
  static int read_bytes(GifFileType* gif, GifByteType* out, int size) {
    auto& rest = *static_cast<std::string_view*>(gif->UserData);
    const size_t count = rest.copy(reinterpret_cast<char*>(out), size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  [[noreturn]] void fail_with(int code) const {
    if (rest_.empty()) fail_cut_short("GIF");
    fail_decoding("GIF", GifErrorString(code) != nullptr ? GifErrorString(code) : "it is damaged");
  }

  void check(int status) const {
    if (status == GIF_ERROR) fail_with(gif_->Error);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4 && (block[1] & 1) != 0)
      transparent_ = block[4];
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  std::vector<uint8_t> read_indices() {
    struct Pass {
      int first, step;
    };
    const GifImageDesc& frame = gif_->Image;
    const int64_t width = shape().width;
    std::vector<uint8_t> indices(shape().pixels(), transparent_.value_or(0));
    if (frame.Width == 0) return indices;
    for (const Pass pass :
         frame.Interlace ? std::vector<Pass>{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : std::vector<Pass>{{0, 1}}) {
      for (int y = pass.first; y < frame.Height; y += pass.step)
        check(DGifGetLine(gif_.get(), &indices[(frame.Top + y) * width + frame.Left], frame.Width));
    }
    return indices;
  }

  std::string_view rest_;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_{
      nullptr, [](GifFileType* gif) { DGifCloseFile(gif, nullptr); }};
  std::optional<uint8_t> transparent_;
};

}  // namespace

ImageHeader read_gif_header(std::string_view file) { return {.shape = GifReader(file).shape()}; }

StoredImage decode_gif(std::string_view file, const PixelRules& rules) {
  return {GifReader(file).decode(rules)};
}

}  // namespace resnet
