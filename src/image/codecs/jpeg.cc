// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_huffman.h"

namespace resnet {
namespace {

[[noreturn]] void fail_too_deep() {
  fail_decoding("JPEG", "it has more than 8 bits a sample; save it with 8");
}

/// libjpeg-turbo 3 would open such a file, but can neither crop nor shrink it, and has no blocks for our
/// Huffman decoder. So every build refuses it, and a data set is the same to all.
void refuse_lossless(int frame_marker) {
  constexpr int kLosslessHuffman = 0xC3, kLosslessArithmetic = 0xCB;
  if (frame_marker == kLosslessHuffman || frame_marker == kLosslessArithmetic)
    fail_decoding("JPEG", "it is a lossless JPEG; save it as PNG");
}

[[noreturn]] void throw_jpeg_error(j_common_ptr info) {
  switch (info->err->msg_code) {
    case JERR_BAD_PRECISION: fail_too_deep();
    case JERR_SOF_UNSUPPORTED: refuse_lossless(info->err->msg_parm.i[0]); break;
    case JERR_EMPTY_IMAGE: fail_decoding("JPEG", "its header gives no height (a DNL file); save it again");
    default: break;
  }
  char message[JMSG_LENGTH_MAX];
  info->err->format_message(info, message);
  fail_decoding("JPEG", message);
}

/// libjpeg only warns when it has to make pixels up.
void on_jpeg_message(j_common_ptr info, int level) {
  const int code = info->err->msg_code;
  if (code == JTRC_SOF) refuse_lossless(info->err->msg_parm.i[0]);
  if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
    throw BadImage("the JPEG file is cut short or damaged");
}

jpeg_error_mgr* throwing_errors(jpeg_error_mgr* errors) {
  jpeg_std_error(errors);
  errors->error_exit = throw_jpeg_error;
  errors->emit_message = on_jpeg_message;
  return errors;
}

/// Each scan is a pass over the whole image, so a small file with thousands could take hours.
void limit_scans(j_common_ptr info) {
  if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > 500)
    fail_decoding("JPEG", "it has more than 500 scans");
}

/// Adobe's programs, which write nearly all such files, store the inks inverted.
Image from_inverted_cmyk(const Image& inks) {
  Image image({inks.height(), inks.width(), 3});
  for (int y = 0; y < inks.height(); ++y) {
    const uint8_t* in = inks.row(y);
    uint8_t* out = image.row(y);
    for (int x = 0; x < inks.width(); ++x, in += 4, out += 3) {
      for (int c = 0; c < 3; ++c) out[c] = (in[c] * in[3] + 127) / 255;
    }
  }
  return image;
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view file) {
    info_.err = throwing_errors(&errors_);
    jpeg_create_decompress(&info_);
    closer_.reset(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, as_unsigned(file), file.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info_, TRUE);
    if (info_.data_precision != BITS_IN_JSAMPLE) fail_too_deep();  // libjpeg-turbo 3 says so only later
  }

  ImageShape shape() const {
    return checked_shape(info_.image_height, info_.image_width, info_.num_components == 1 ? 1 : 3);
  }
  bool is_plain() const { return info_.num_components != 4 && !info_.arith_code; }
  bool has_one_scan() { return !jpeg_has_multiple_scans(&info_) && !info_.arith_code; }

  /// Looks only past the header, since a thumbnail in there has an end of its own.
  bool has_end_marker() const {
    const std::string_view rest(reinterpret_cast<const char*>(info_.src->next_input_byte),
                                info_.src->bytes_in_buffer);
    return rest.rfind("\xFF\xD9") != std::string_view::npos;
  }

  int orientation() const {
    for (const jpeg_marker_struct* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with("Exif")) return exif_orientation(content);
    }
    return 1;
  }

  Image decode(const Rect& region, const DecodeOptions& options) {
    const bool cmyk = info_.num_components == 4;
    const bool grey = info_.num_components == 1 && options.channels == 1;
    info_.out_color_space = cmyk ? JCS_CMYK : grey ? JCS_GRAYSCALE : JCS_RGB;
    info_.dct_method = options.method == JpegMethod::Accurate ? JDCT_ISLOW : JDCT_IFAST;
    info_.do_fancy_upsampling = options.method != JpegMethod::Quick;
    info_.scale_denom = options.shrink;
    jpeg_start_decompress(&info_);
    const std::shared_ptr<void> huffman = use_fast_huffman(info_);
    const int top = region.top / options.shrink;
    const int left = region.left / options.shrink;
    const int bottom = (region.top + region.height - 1) / options.shrink + 1;
    const int right = (region.left + region.width - 1) / options.shrink + 1;
    // Chroma is interpolated from its neighbours, so without a margin the edges differ from a full decode's.
    // Those of TensorFlow's decode_and_crop_jpeg do.
    const int margin = options.method == JpegMethod::TensorFlow ? 0 : 4;
    const Image pixels = read_pixels({top, left, bottom - top, right - left}, margin);
    return cmyk ? from_inverted_cmyk(pixels) : pixels;
  }

 private:
  Image read_pixels(const Rect& rect, int margin) {
    JDIMENSION first = std::max(0, rect.left - margin);
    JDIMENSION columns = std::min<JDIMENSION>(info_.output_width, rect.left + rect.width + margin) - first;
    if (columns < info_.output_width) jpeg_crop_scanline(&info_, &first, &columns);
    if (rect.top > 0) jpeg_skip_scanlines(&info_, rect.top);
    Image strip({rect.height, static_cast<int>(columns), info_.output_components});
    std::vector<JSAMPROW> rows(rect.height);
    for (int y = 0; y < rect.height; ++y) rows[y] = strip.row(y);
    for (int y = 0; y < rect.height;) {
      const JDIMENSION count = jpeg_read_scanlines(&info_, &rows[y], rect.height - y);
      if (count == 0) fail_cut_short("JPEG");
      y += static_cast<int>(count);
    }
    return strip.crop({0, rect.left - static_cast<int>(first), rect.height, rect.width});
  }

  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = limit_scans};
  jpeg_decompress_struct info_ = {};
  std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> closer_{nullptr,
                                                                              jpeg_destroy_decompress};
};

/// Collects an encoder's output.
struct JpegSink : jpeg_destination_mgr {
  JpegSink()
      : jpeg_destination_mgr{nullptr, 0, [](j_compress_ptr info) { grow(info); }, grow,
                             [](j_compress_ptr) {}} {}

  static boolean grow(j_compress_ptr info) {
    auto& sink = *static_cast<JpegSink*>(info->dest);
    const size_t used = sink.bytes.size();
    sink.bytes.resize(2 * used + 4096);
    sink.next_output_byte = reinterpret_cast<JOCTET*>(sink.bytes.data() + used);
    sink.free_in_buffer = sink.bytes.size() - used;
    return TRUE;
  }

  std::string bytes;
};

}  // namespace

ImageHeader read_jpeg_header(std::string_view file) {
  JpegReader reader(file);
  ImageHeader header = {.shape = reader.shape(), .orientation = reader.orientation()};
  if (reader.has_end_marker()) {
    header.plain_jpeg = reader.is_plain() && header.orientation == 1;
  } else {
    // A crop might never reach the cut. Some cameras only leave the marker out: then the last row is there.
    if (!reader.has_one_scan()) fail_cut_short("JPEG");
    reader.decode({header.shape.height - 1, 0, 1, header.shape.width}, {});
  }
  return header;
}

Image decode_jpeg(std::string_view file, const Rect& region, const DecodeOptions& options) {
  return JpegReader(file).decode(region, options);
}

std::string encode_jpeg(const Image& image, int quality) {
  if (std::max(image.height(), image.width()) > JPEG_MAX_DIMENSION)
    throw BadImage("a side is too long for a JPEG file; shrink the image");
  jpeg_error_mgr errors = {};
  jpeg_compress_struct info = {};
  JpegSink sink;
  info.err = throwing_errors(&errors);
  jpeg_create_compress(&info);
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> closer(&info, jpeg_destroy_compress);
  info.dest = &sink;
  info.image_height = image.height();
  info.image_width = image.width();
  info.input_components = image.channels();
  info.in_color_space = image.channels() == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, quality, TRUE);
  info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&info, TRUE);
  for (int y = 0; y < image.height(); ++y) {
    auto* row = const_cast<JSAMPROW>(image.row(y));
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  sink.bytes.resize(sink.bytes.size() - sink.free_in_buffer);
  return std::move(sink.bytes);
}

}  // namespace resnet
