#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "image/codecs.h"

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
  return without_alpha(rgba, static_cast<int>(info.canvas_height), static_cast<int>(info.canvas_width));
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

Image decode_webp(std::string_view file) {
  WebPBitstreamFeatures features = {};
  if (WebPGetFeatures(as_unsigned(file), file.size(), &features) != VP8_STATUS_OK) fail_webp();
  if (features.has_animation) return first_webp_frame(file);
  Image image(checked_shape(features.height, features.width, 3));
  if (WebPDecodeRGBInto(as_unsigned(file), file.size(), image.row(0), image.shape().values(),
                        static_cast<int>(image.row_bytes())) == nullptr)
    fail_webp();
  return image;
}

}  // namespace resnet
