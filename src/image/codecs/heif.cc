#include <fmt/core.h>
#include <libheif/heif.h>

#include <cstring>
#include <memory>

#include "image/codecs/codecs.h"

namespace resnet {
namespace {

void check_heif(const heif_error& error) {
  if (error.code != heif_error_Ok) fail_decoding("HEIC", error.message);
}

/// From iOS 18 on, photos have a gain map of the brand "tmap", on which libheif fails before 1.18.
void explain_newer_photo(std::string_view file, const heif_error& error) {
  constexpr uint32_t kFirstThatReadsThem = 0x01120000;
  constexpr size_t kBytesOfBrands = 64;
  if (error.code == heif_error_Ok || heif_get_version_number() >= kFirstThatReadsThem) return;
  if (file.substr(0, kBytesOfBrands).find("tmap") == std::string_view::npos) return;
  fail_decoding("HEIC", fmt::format("{}; photos from iOS 18 on need libheif 1.18, and this is {}, so convert "
                                    "them to JPEG or build with a newer libheif",
                                    error.message, heif_get_version()));
}

/// libheif turns the image as the container says. Phones repeat that in EXIF, which must not be applied
/// again.
class HeifReader {
 public:
  explicit HeifReader(std::string_view file) {
    static const heif_error started = heif_init(nullptr);
    check_heif(started);
    context_.reset(heif_context_alloc());
    heif_context_set_max_decoding_threads(context_.get(), 0);  // the callers are threads enough
    const heif_error opened =
        heif_context_read_from_memory_without_copy(context_.get(), file.data(), file.size(), nullptr);
    explain_newer_photo(file, opened);
    check_heif(opened);
    heif_image_handle* primary = nullptr;
    check_heif(heif_context_get_primary_image_handle(context_.get(), &primary));
    primary_.reset(primary);
  }

  ImageShape shape() const {
    return checked_shape(heif_image_handle_get_height(primary_.get()),
                         heif_image_handle_get_width(primary_.get()), 3);
  }

  StoredImage decode(const PixelRules& rules) const {
    const bool alpha = rules.on_white && heif_image_handle_has_alpha_channel(primary_.get()) != 0;
    const heif_chroma layout = alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
    const std::unique_ptr<heif_decoding_options, void (*)(heif_decoding_options*)> options(
        heif_decoding_options_alloc(), heif_decoding_options_free);
    options->convert_hdr_to_8bit = 1;
    heif_image* decoded = nullptr;
    check_heif(heif_decode_image(primary_.get(), &decoded, heif_colorspace_RGB, layout, options.get()));
    const std::unique_ptr<heif_image, void (*)(const heif_image*)> owner(decoded, heif_image_release);
    constexpr heif_channel kAll = heif_channel_interleaved;
    int stride = 0;
    const uint8_t* rows = heif_image_get_plane_readonly(decoded, kAll, &stride);
    Image image(checked_shape(heif_image_get_height(decoded, kAll), heif_image_get_width(decoded, kAll),
                              alpha ? 4 : 3));
    for (int y = 0; y < image.height(); ++y)
      std::memcpy(image.row(y), rows + int64_t{y} * stride, image.row_bytes());
    return {image, alpha && heif_image_handle_is_premultiplied_alpha(primary_.get()) != 0};
  }

 private:
  std::unique_ptr<heif_context, void (*)(heif_context*)> context_{nullptr, heif_context_free};
  std::unique_ptr<heif_image_handle, void (*)(const heif_image_handle*)> primary_{nullptr,
                                                                                  heif_image_handle_release};
};

}  // namespace

ImageHeader read_heif_header(std::string_view file) { return {.shape = HeifReader(file).shape()}; }

StoredImage decode_heif(std::string_view file, const PixelRules& rules) {
  return HeifReader(file).decode(rules);
}

}  // namespace resnet
