#include <png.h>

#include <cstring>
#include <new>
#include <vector>

#include "image/codecs/alpha.h"
#include "image/codecs/codecs.h"
#include "image/codecs/levels.h"

namespace resnet {
namespace {

[[noreturn]] void throw_png_error(png_structp, const char* message) { fail_decoding("PNG", message); }

void read_png_bytes(png_structp png, uint8_t* out, size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (size > rest.size()) fail_cut_short("PNG");
  std::memcpy(out, rest.data(), size);
  rest.remove_prefix(size);
}

struct PngState {
  PngState() = default;
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_png_error,
                                           [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

/// `wide` holds each sample as two bytes, the higher first.
StoredImage levels_in_range(const Image& wide, const PixelRange& range) {
  Image image({wide.height(), wide.width(), wide.channels() / 2});
  const int colours = image.channels() - (has_alpha(image) ? 1 : 0);
  LevelScale scale(range);
  const uint8_t* in = wide.row(0);
  uint8_t* out = image.row(0);
  for (int64_t pixel = 0; pixel < image.shape().pixels(); ++pixel) {
    for (int c = 0; c < image.channels(); ++c, in += 2)
      *out++ = c < colours ? scale(in[0] << 8 | in[1]) : in[0];
  }
  return {.pixels = image, .values = scale.seen()};
}

}  // namespace

// Walks the chunks itself: libpng would reach an orientation that follows the pixels only by decoding them.
ImageHeader read_png_header(std::string_view file) {
  constexpr size_t kChunkFrame = 12;
  const ByteReader reader{file, true};
  if (file.size() < 33) fail_cut_short("PNG");
  if (file.substr(12, 4) != "IHDR") fail_decoding("PNG", "it does not begin with a header");
  const bool colour = (reader.u8(25) & PNG_COLOR_MASK_COLOR) != 0;
  ImageHeader header = {.shape = checked_shape(reader.u32(20), reader.u32(16), colour ? 3 : 1)};
  if (reader.u8(24) == 16) header.samples = SampleType::WideInteger;
  for (size_t at = 8; at + kChunkFrame <= file.size(); at += kChunkFrame + reader.u32(at)) {
    const std::string_view type = file.substr(at + 4, 4);
    if (type == "IEND") break;
    if (reader.u32(at) > file.size() - at - kChunkFrame) fail_cut_short("PNG");
    if (type == "eXIf") header.orientation = exif_orientation(file.substr(at + 8, reader.u32(at)));
  }
  return header;
}

StoredImage decode_png(std::string_view file, const PixelRules& rules) {
  const PngState state;
  if (state.info == nullptr) throw std::bad_alloc();
  png_set_read_fn(state.png, &file, read_png_bytes);
  png_set_keep_unknown_chunks(state.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // text and profiles
  png_read_info(state.png, state.info);
  png_set_expand(state.png);
  const bool wide = rules.range && png_get_bit_depth(state.png, state.info) == 16;
  if (!wide) png_set_strip_16(state.png);
  if (!rules.on_white) png_set_strip_alpha(state.png);
  png_set_interlace_handling(state.png);
  png_read_update_info(state.png, state.info);
  Image image(checked_shape(png_get_image_height(state.png, state.info),
                            png_get_image_width(state.png, state.info),
                            png_get_channels(state.png, state.info) * (wide ? 2 : 1)));
  std::vector<uint8_t*> rows(image.height());
  for (int y = 0; y < image.height(); ++y) rows[y] = image.row(y);
  png_read_image(state.png, rows.data());
  return wide ? levels_in_range(image, *rules.range) : StoredImage{image};
}

}  // namespace resnet
