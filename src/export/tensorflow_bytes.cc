#include "export/tensorflow_bytes.h"

namespace resnet::tf {
namespace {

Output as_list(NodeWriter& nodes, const Output& x) { return nodes.op("Pack", {x}, {{"N", int64_t{1}}}); }

}  // namespace

Term Term::constant(int64_t value) const {
  resnet::Tensor tensor(DType::I64, {});
  tensor.values<int64_t>()[0] = value;
  return {*nodes_, nodes_->constant(tensor)};
}

Term Term::with(const char* op, const Term& other, DataType result) const {
  return {*nodes_, nodes_->raw(op, {output_, other.output_}, {{"T", output_.dtype}}, result)};
}

Term Term::is_between(int64_t least, int64_t greatest) const {
  const Term is_high_enough = constant(least - 1) < *this;
  return is_high_enough && *this < constant(greatest + 1);
}

Term Term::operator&&(const Term& other) const {
  return {*nodes_, nodes_->raw("LogicalAnd", {output_, other.output_}, {}, kBool)};
}

Term Term::operator||(const Term& other) const {
  return {*nodes_, nodes_->raw("LogicalOr", {output_, other.output_}, {}, kBool)};
}

Term Term::operator!() const { return {*nodes_, nodes_->raw("LogicalNot", {output_}, {}, kBool)}; }

Term Term::choose(const Term& if_true, const Term& if_false) const {
  return {*nodes_,
          nodes_->raw("SelectV2", {output_, if_true.output_, if_false.output_}, {{"T", kInt64}}, kInt64)};
}

Term Term::range() const {
  return {*nodes_, nodes_->raw("Range", {constant(0).output_, output_, constant(1).output_},
                               {{"Tidx", kInt64}}, kInt64)};
}

Term Term::least(const Term& limit) const {
  return {*nodes_,
          nodes_->op("Minimum", {nodes_->op("Min", {output_, nodes_->integers({0})}), limit.output_})};
}

Term size_of(NodeWriter& nodes, const Output& list) {
  return {nodes, nodes.raw("Size", {list}, {{"T", list.dtype}, {"out_type", kInt64}}, kInt64)};
}

ByteReader::ByteReader(NodeWriter& nodes, const Output& bytes)
    : n_(nodes), bytes_(bytes), size_(size_of(nodes, bytes)) {}

ByteReader ByteReader::of_file(NodeWriter& nodes, const Output& file) {
  return {nodes, nodes.raw("DecodeRaw", {file}, {{"out_type", kUint8}}, kUint8)};
}

Term ByteReader::number(const Term& at, int64_t size) const {
  const Term fits = at + (size - 1) < size_;
  const Term places =
      Term(n_, n_.op("ExpandDims", {at.output(), n_.number(-1, DType::I32)})) + at.constant(size).range();
  // Gather fails on a place outside the list, so any byte stands in for those.
  const Term inside = (places < size_).choose(places, at.constant(0));
  const Output digits =
      n_.raw("Gather", {bytes_, inside.output()}, {{"Tparams", kUint8}, {"Tindices", kInt64}}, kUint8);

  std::vector<double> rising = {1};
  while (std::ssize(rising) < size) rising.push_back(rising.back() * 256);
  Term weights(n_, n_.numbers({rising.rbegin(), rising.rend()}, DType::I64));
  if (big_endian_) weights = big_endian_->choose(weights, {n_, n_.numbers(rising, DType::I64)});
  const Output value =
      n_.op("Sum", {n_.op("Mul", {n_.cast(digits, kInt64), weights.output()}), n_.number(-1, DType::I32)});
  return fits.choose({n_, value}, at.constant(0));
}

Term ByteReader::has(const Term& at, std::string_view text) const {
  int64_t value = 0;
  for (const char byte : text) value = value << 8 | static_cast<uint8_t>(byte);
  return number(at, std::ssize(text)).equals(value);
}

ByteReader ByteReader::part(const Term& at, const Term& count) const {
  const Output begin = n_.op("Minimum", {at.output(), size_.output()});
  const Output rest = n_.op("Sub", {size_.output(), begin});
  const Output length = n_.op("Minimum", {n_.op("Maximum", {count.output(), at.constant(0).output()}), rest});
  const Output taken = n_.op("Slice", {bytes_, as_list(n_, begin), as_list(n_, length)}, {{"Index", kInt64}});
  // A reader needs one byte to stand in for those that it lacks.
  ByteReader reader(n_, n_.op("Pad", {taken, n_.paddings({0}, {1})}));
  reader.size_ = {n_, length};
  return reader;
}

Output part_of_file(NodeWriter& nodes, const Output& file, int at, int count) {
  return nodes.raw("Substr", {file, nodes.number(at, DType::I32), nodes.number(count, DType::I32)},
                   {{"T", kInt32}}, kString);
}

OfFile starts_with(std::string_view magic) {
  return [magic](NodeWriter& nodes, const Output& file) {
    const Output start = part_of_file(nodes, file, 0, static_cast<int>(magic.size()));
    return nodes.raw("Equal", {start, nodes.bytes(magic)}, {{"T", kString}}, kBool);
  };
}

Term walk_records(Graph& graph, NodeWriter& nodes, const std::string& name, const ByteReader& file,
                  int64_t first, const OfRecord& stops, const OfRecord& next) {
  const std::vector<DataType> state = {kInt64, kUint8};  // the place, and the bytes
  const auto goes_on = [&](NodeWriter& n, const Outputs& in) {
    const Term at(n, in[0]);
    const ByteReader reader(n, in[1]);
    const Term is_inside = at < reader.size();
    return Outputs{(is_inside && !stops(reader, at)).output()};
  };
  const auto step = [&](NodeWriter& n, const Outputs& in) {
    return Outputs{next({n, in[1]}, {n, in[0]}).output(), in[1]};
  };
  const Attributes loop = {{"T", list_of_types(state)},
                           {"cond", define_function(graph, name + "_while", state, goes_on)},
                           {"body", define_function(graph, name + "_step", state, step)}};
  return {nodes,
          nodes.raw("StatelessWhile", {file.size().constant(first).output(), file.bytes()}, loop, kInt64)};
}

}  // namespace resnet::tf
