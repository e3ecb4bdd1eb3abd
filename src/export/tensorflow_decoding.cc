#include "export/tensorflow_decoding.h"

#include "export/tensorflow_bytes.h"
#include "export/tensorflow_orientation.h"

namespace resnet::tf {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPngMagic = "\x89PNG", kGifMagic = "GIF8";

// A PNG's depth is at offset 24, and its colour type at 25.
constexpr const char* kSixteenBitPng = R"(\CPNG\C{20}\x10\C*)";
constexpr const char* kTransparentPng = R"(\CPNG(\C{21}[\x04\x06]|\C*tRNS)\C*)";
// An extension of four bytes whose flags are odd, before an image or another extension.
constexpr const char* kTransparentGif = R"(GIF8\C*!\C\x04[\x01\x03\x05\x07\x09\x0B\x0D\x0F]\C{3}\x00[,!]\C*)";

Output joined(NodeWriter& nodes, const Output& first, const Output& second) {
  return nodes.raw("StringJoin", {first, second}, {{"N", int64_t{2}}}, kString);
}

// Whether a frame begins at the corner, and has the size that the header gives to the whole.
Term frame_fills_gif(NodeWriter& nodes, const Output& gif) {
  const Output descriptor = joined(nodes, nodes.bytes(",\0\0\0\0"sv), part_of_file(nodes, gif, 6, 4));
  const Output files = nodes.op("Reshape", {gif, nodes.integers({1})});
  const Output pieces = nodes.raw("StringSplitV2", {files, descriptor}, {}, kString);
  return !size_of(nodes, pieces).equals(1);
}

// TensorFlow paints black where a GIF has no pixels, and its later releases read WebP without its EXIF.
Output refuse_misread_files(Graph& graph, NodeWriter& nodes, const Output& file) {
  const OfFile is_opaque_gif = [](NodeWriter& n, const Output& gif) {
    const Term is_transparent(n, matches(kTransparentGif)(n, gif));
    return (frame_fills_gif(n, gif) && !is_transparent).output();
  };
  const OfFile is_jpeg_or_png = [](NodeWriter& n, const Output& bytes) {
    const Term is_jpeg(n, starts_with(kJpegMagic)(n, bytes));
    return (is_jpeg || Term(n, starts_with(kPngMagic)(n, bytes))).output();
  };
  const OfFile is_readable =
      branch(graph, "is_readable", starts_with(kGifMagic), is_opaque_gif, is_jpeg_or_png);
  return nodes.checked(file, is_readable(nodes, file),
                       "The SavedModel reads only JPEG, PNG and opaque GIF files; save the image as PNG, or "
                       "send it to `resnet serve`.");
}

// We take every CMYK JPEG's inks to be inverted, and TensorFlow only if it has Adobe's segment. A file's own
// comes later, and so prevails over this one.
Output with_adobe_segment_if_cmyk(NodeWriter& nodes, const Output& jpeg) {
  constexpr std::string_view kStartWithSegment =
      "\xFF\xD8\xFF\xEE\x00\x0E"
      "Adobe\x00\x64\0\0\0\0\0"sv;
  constexpr int kStartBytes = 2, kInks = 4;
  const Output shape = nodes.raw("ExtractJpegShape", {jpeg}, {{"output_type", kInt64}}, kInt64);
  const Output components = nodes.raw("Gather", {shape, nodes.number(2, DType::I32)},
                                      {{"Tparams", kInt64}, {"Tindices", kInt32}}, kInt64);
  const Output marked = joined(nodes, nodes.bytes(kStartWithSegment),
                               part_of_file(nodes, jpeg, kStartBytes, INT32_MAX - kStartBytes));
  return nodes.raw("SelectV2", {Term(nodes, components).equals(kInks).output(), marked, jpeg},
                   {{"T", kString}}, kString);
}

// The `with_channels` of image/image.cc. TensorFlow's own grey has other weights, and heeds a PNG's gamma.
Output grey(NodeWriter& nodes, const Output& colours) {
  const Output weights = nodes.numbers({19595. / 65536, 38470. / 65536, 7471. / 65536}, DType::F32);
  const Output weighted = nodes.op("Mul", {nodes.cast(colours, kFloat), weights});
  const Output sum = nodes.op("Sum", {weighted, nodes.integers({2})}, {{"keep_dims", true}});
  return nodes.cast(nodes.op("Floor", {nodes.op("AddV2", {sum, nodes.number(0.5)})}), kUint8);
}

/// The arithmetic of image/codecs/levels.h and image/codecs/alpha.cc, on doubles of [H, W, C].
class Levels {
 public:
  Levels(NodeWriter& nodes, const Preprocessing& preprocessing) : n_(nodes), preprocessing_(preprocessing) {}

  Output of_transparent_png(const Output& file) {
    const Output rgba = decode(file, kUint8);
    return finished(colours_of(rgba), alpha_of(rgba));
  }

  Output of_sixteen_bit_png(const Output& file, const PixelRange& range) {
    const Output rgba = decode(file, kUint16);
    const Output share = with("RealDiv", with("Sub", colours_of(rgba), range.low), range.high - range.low);
    const Output colours = n_.op("Round", {with("Mul", with("Minimum", with("Maximum", share, 0), 1), 255)});
    return finished(colours, n_.op("Floor", {with("RealDiv", alpha_of(rgba), 256)}));
  }

 private:
  Output with(const char* op, const Output& x, double number) {
    return n_.op(op, {x, n_.number(number, DType::F64)});
  }

  Output decode(const Output& file, DataType type) {
    return n_.cast(n_.raw("DecodePng", {file}, {{"channels", int64_t{4}}, {"dtype", type}}, type), kDouble);
  }

  Output channels_of(const Output& rgba, int first, int count) {
    return n_.op("Slice", {rgba, n_.integers({0, 0, first}), n_.integers({-1, -1, count})},
                 {{"Index", kInt32}});
  }
  Output colours_of(const Output& rgba) { return channels_of(rgba, 0, 3); }
  Output alpha_of(const Output& rgba) { return channels_of(rgba, 3, 1); }

  Output on_white(const Output& colours, const Output& alpha) {
    const Output ink = n_.op("Mul", {with("Sub", colours, 255), alpha});
    return n_.op("Round", {with("AddV2", with("RealDiv", ink, 255), 255)});
  }

  Output finished(Output colours, const Output& alpha) {
    if (preprocessing_.pixel_rules.on_white) colours = on_white(colours, alpha);
    return n_.cast(colours, kUint8);
  }

  NodeWriter& n_;
  const Preprocessing& preprocessing_;
};

}  // namespace

Output add_decoding(Graph& graph, NodeWriter& nodes, const Output& file, const Preprocessing& preprocessing) {
  const PixelRules& rules = preprocessing.pixel_rules;
  const std::string method =
      preprocessing.jpeg_method == JpegMethod::Accurate ? "INTEGER_ACCURATE" : "INTEGER_FAST";
  // Whatever its name, the operator reads PNG and GIF too.
  const OfFile opaque = [&](NodeWriter& n, const Output& bytes) {
    return n.raw("DecodeJpeg", {bytes}, {{"channels", int64_t{3}}, {"dct_method", method}}, kUint8);
  };
  const OfFile jpeg = [&](NodeWriter& n, const Output& bytes) {
    return opaque(n, with_adobe_segment_if_cmyk(n, bytes));
  };
  const OfFile transparent = [&](NodeWriter& n, const Output& bytes) {
    return Levels(n, preprocessing).of_transparent_png(bytes);
  };
  const OfFile deep = [&](NodeWriter& n, const Output& bytes) {
    return Levels(n, preprocessing).of_sixteen_bit_png(bytes, rules.range.value());
  };
  OfFile decoder = branch(graph, "decode_jpeg", starts_with(kJpegMagic), jpeg, opaque);
  if (rules.on_white)
    decoder = branch(graph, "decode_transparent", matches(kTransparentPng), transparent, decoder);
  if (rules.range) decoder = branch(graph, "decode_sixteen_bits", matches(kSixteenBitPng), deep, decoder);

  const Output readable = refuse_misread_files(graph, nodes, file);
  const Output colours = add_orientation(graph, nodes, readable, decoder(nodes, readable));
  return preprocessing.channels == 1 ? grey(nodes, colours) : colours;
}

}  // namespace resnet::tf
