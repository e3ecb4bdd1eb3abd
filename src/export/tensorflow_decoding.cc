#include "export/tensorflow_decoding.h"

namespace resnet::tf {
namespace {

using Decoder = std::function<Output(NodeWriter& nodes, const Output& file)>;

// Regular expressions for whole files, in which \C is any byte. A PNG's depth is at offset 24, and its colour
// type at 25.
constexpr const char* kSixteenBitPng = R"(\CPNG\C{20}\x10\C*)";
constexpr const char* kTransparentPng = R"(\CPNG(\C{21}[\x04\x06]|\C*tRNS)\C*)";

/// The arithmetic of image/codecs/levels.h, image/codecs/alpha.cc and `with_channels`, on doubles of [H, W,
/// C].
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

  Output grey(const Output& colours) {
    const Output weighted = n_.op("Mul", {colours, n_.numbers({19595, 38470, 7471}, DType::F64)});
    const Output sum = n_.op("Sum", {weighted, n_.integers({2})}, {{"keep_dims", true}});
    return n_.op("Floor", {with("AddV2", with("RealDiv", sum, 65536), 0.5)});
  }

  Output finished(Output colours, const Output& alpha) {
    if (preprocessing_.pixel_rules.on_white) colours = on_white(colours, alpha);
    return n_.cast(preprocessing_.channels == 1 ? grey(colours) : colours, kUint8);
  }

  NodeWriter& n_;
  const Preprocessing& preprocessing_;
};

/// Files that match `pattern` go to `matching`. Each branch is a function, whose name begins with `name`.
Decoder branch(Graph& graph, const std::string& name, const std::string& pattern, const Decoder& matching,
               const Decoder& other) {
  const Attributes branches = {{"then_branch", define_image_function(graph, name + "_if", matching)},
                               {"else_branch", define_image_function(graph, name + "_else", other)},
                               {"Tcond", kBool},
                               {"Tin", list_of_type(kString)},
                               {"Tout", list_of_type(kUint8)}};
  return [=](NodeWriter& nodes, const Output& file) {
    const Output matches = nodes.raw("StaticRegexFullMatch", {file}, {{"pattern", pattern}}, kBool);
    return nodes.raw("StatelessIf", {matches, file}, branches, kUint8);
  };
}

}  // namespace

Attribute define_image_function(Graph& graph, const std::string& name, const Decoder& body) {
  Function& function = *graph.mutable_library()->add_functions();
  NodeWriter nodes(*function.mutable_nodes(), true);
  const Output pixels = body(nodes, {"file", kString});
  Function::Header& header = *function.mutable_header();
  header.set_name(name);
  header.add_inputs()->set_name("file");
  header.mutable_inputs(0)->set_type(kString);
  header.add_outputs()->set_name("pixels");
  header.mutable_outputs(0)->set_type(pixels.dtype);
  Function::Result& result = *function.add_results();
  result.set_key("pixels");
  result.set_value(pixels.name);
  Attribute attribute;
  attribute.mutable_function()->set_name(name);
  return attribute;
}

Attribute list_of_type(DataType type) {
  Attribute attribute;
  attribute.mutable_list()->add_types(type);
  return attribute;
}

Output add_decoding(Graph& graph, NodeWriter& nodes, const Output& file, const Preprocessing& preprocessing) {
  const PixelRules& rules = preprocessing.pixel_rules;
  const std::string method =
      preprocessing.jpeg_method == JpegMethod::Accurate ? "INTEGER_ACCURATE" : "INTEGER_FAST";
  const Decoder opaque = [&](NodeWriter& n, const Output& bytes) {
    return n.raw("DecodeJpeg", {bytes},
                 {{"channels", int64_t{preprocessing.channels}}, {"dct_method", method}}, kUint8);
  };
  const Decoder transparent = [&](NodeWriter& n, const Output& bytes) {
    return Levels(n, preprocessing).of_transparent_png(bytes);
  };
  const Decoder deep = [&](NodeWriter& n, const Output& bytes) {
    return Levels(n, preprocessing).of_sixteen_bit_png(bytes, rules.range.value());
  };
  Decoder decoder = opaque;
  if (rules.on_white) decoder = branch(graph, "decode_transparent", kTransparentPng, transparent, decoder);
  if (rules.range) decoder = branch(graph, "decode_sixteen_bits", kSixteenBitPng, deep, decoder);
  return decoder(nodes, file);
}

}  // namespace resnet::tf
