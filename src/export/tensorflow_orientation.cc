#include "export/tensorflow_orientation.h"

#include "export/tensorflow_bytes.h"

namespace resnet::tf {
namespace {

using namespace std::string_view_literals;

constexpr int kUpright = 1, kLastOrientation = 8;

// The `exif_orientation` of image/codecs/decode.cc.
Term exif_orientation(const ByteReader& block) {
  constexpr std::string_view kPrefix = "Exif\0\0"sv;
  constexpr int kTiffMagic = 42, kEntryBytes = 12, kOrientationTag = 0x112, kLongType = 4;
  const Term zero = block.size().constant(0);
  ByteReader tiff = block.part(block.has(zero, kPrefix).choose(zero + kPrefix.size(), zero), block.size());
  tiff.set_big_endian(tiff.has(zero, "MM"));

  const Term directory = tiff.u32(zero + 4);
  const Term entries = tiff.u16(directory).range() * kEntryBytes + directory + 2;
  const Term is_orientation = tiff.u16(entries).equals(kOrientationTag);
  const Term entry = is_orientation.choose(entries, tiff.size()).least(tiff.size());
  const Term is_long = tiff.u16(entry + 2).equals(kLongType);
  const Term value = is_long.choose(tiff.u32(entry + 8), tiff.u16(entry + 8));
  const Term is_sound = tiff.u16(zero + 2).equals(kTiffMagic) && value.is_between(kUpright, kLastOrientation);
  return is_sound.choose(value, zero + kUpright);
}

// A segment is 0xFF, a marker, and mostly a length, which counts its own two bytes.
ByteReader exif_of_jpeg(Graph& graph, NodeWriter& nodes, const ByteReader& jpeg) {
  constexpr std::string_view kApp1 = "\xFF\xE1", kStartOfScan = "\xFF\xDA";
  const OfRecord is_exif = [&](const ByteReader& file, const Term& at) {
    return file.has(at, kApp1) && file.has(at + 4, "Exif");
  };
  const OfRecord stops = [&](const ByteReader& file, const Term& at) {
    return is_exif(file, at) || file.has(at, kStartOfScan);
  };
  // Like libjpeg, it passes over padding, stray bytes, and the markers that have no length.
  const OfRecord next = [](const ByteReader& file, const Term& at) {
    const Term marker = file.u16(at);
    const Term has_length = marker.is_between(0xFFC0, 0xFFCF) || marker.is_between(0xFFDA, 0xFFFE);
    return has_length.choose(at + 2 + file.u16(at + 2), at + 1);
  };
  const Term at = walk_records(graph, nodes, "find_jpeg_exif", jpeg, /*first=*/2, stops, next);
  return jpeg.part(at + 4, is_exif(jpeg, at).choose(jpeg.u16(at + 2) + -2, at.constant(0)));
}

// A chunk is a length, a type, the content, and a checksum.
ByteReader exif_of_png(Graph& graph, NodeWriter& nodes, const ByteReader& png) {
  constexpr int kChunkFrame = 12;
  const OfRecord stops = [](const ByteReader& file, const Term& at) {
    return file.has(at + 4, "eXIf") || file.has(at + 4, "IEND");
  };
  const OfRecord next = [](const ByteReader& file, const Term& at) {
    return at + kChunkFrame + file.u32(at);
  };
  const Term at = walk_records(graph, nodes, "find_png_exif", png, /*first=*/8, stops, next);
  return png.part(at + 8, png.has(at + 4, "eXIf").choose(png.u32(at), at.constant(0)));
}

// The `Turn` of image/codecs/decode.cc.
Output turned(NodeWriter& nodes, const Output& pixels, const Term& orientation) {
  const Term mirrors_rows = orientation.is_between(3, 4) || orientation.is_between(6, 7);
  const Term mirrors_columns = orientation.is_between(2, 3) || orientation.is_between(7, 8);
  const Output never = nodes.number(0, DType::Bool);
  const Output mirrored_axes =
      nodes.op("Pack", {mirrors_rows.output(), mirrors_columns.output(), never}, {{"N", int64_t{3}}});
  const Term transposes = orientation.is_between(5, 8);
  const Term axes = transposes.choose({nodes, nodes.numbers({1, 0, 2}, DType::I64)},
                                      {nodes, nodes.numbers({0, 1, 2}, DType::I64)});
  return nodes.op("Transpose", {nodes.op("Reverse", {pixels, mirrored_axes}), axes.output()},
                  {{"Tperm", kInt64}});
}

}  // namespace

Output add_orientation(Graph& graph, NodeWriter& nodes, const Output& file, const Output& pixels) {
  const OfFile of_jpeg = [&](NodeWriter& n, const Output& bytes) {
    return exif_orientation(exif_of_jpeg(graph, n, ByteReader::of_file(n, bytes))).output();
  };
  const OfFile of_png = [&](NodeWriter& n, const Output& bytes) {
    return exif_orientation(exif_of_png(graph, n, ByteReader::of_file(n, bytes))).output();
  };
  OfFile orientation = [](NodeWriter& n, const Output& /*bytes*/) { return n.number(kUpright, DType::I64); };
  orientation = branch(graph, "jpeg_orientation", starts_with(kJpegMagic), of_jpeg, orientation);
  // A PNG may have thousands of chunks, so it is walked only if one could be EXIF.
  orientation = branch(graph, "png_orientation", matches(R"(\CPNG\C*eXIf\C*)"), of_png, orientation);
  return turned(nodes, pixels, {nodes, orientation(nodes, file)});
}

}  // namespace resnet::tf
