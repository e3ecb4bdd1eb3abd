#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "image/codecs/codecs.h"

namespace resnet {
namespace {

[[noreturn]] void fail_webp() { fail_decoding("WebP", "it is cut short or damaged"); }

Image first_webp_frame(std::string_view file) {
  const WebPData data = {as_unsigned(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info = {};
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || !WebPAnimDecoderGetInfo(decoder.get(), &info) ||
      !WebPAnimDecoderGetNext(decoder.get(), &rgba, &time))
    fail_webp();
  Image image(checked_shape(info.canvas_height, info.canvas_width, 4));
  std::copy_n(rgba, image.shape().values(), image.row(0));
  return image;
}

}  // namespace

ImageHeader read_webp_header(std::string_view file) {
  const WebPData data = {as_unsigned(file), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> parts(WebPDemux(&data), WebPDemuxDelete);
  if (!parts) fail_webp();
  ImageHeader header = {.shape = checked_shape(WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_HEIGHT),
                                               WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_WIDTH), 3)};
  WebPChunkIterator exif = {};
  if (WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif))
    header.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return header;
}

StoredImage decode_webp(std::string_view file, const PixelRules& rules) {
  WebPBitstreamFeatures features = {};
  if (WebPGetFeatures(as_unsigned(file), file.size(), &features) != VP8_STATUS_OK) fail_webp();
  if (features.has_animation) return {first_webp_frame(file)};
  const bool alpha = rules.on_white && features.has_alpha != 0;
  const auto decode_into = alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  Image image(checked_shape(features.height, features.width, alpha ? 4 : 3));
  if (decode_into(as_unsigned(file), file.size(), image.row(0), image.shape().values(),
                  static_cast<int>(image.row_bytes())) == nullptr)
    fail_webp();
  return {image};
}

}  // namespace resnet
