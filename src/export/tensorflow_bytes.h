#pragma once

#include "export/tensorflow_nodes.h"

/// What it takes to parse a file inside TensorFlow's graph.
namespace resnet::tf {

/// Integers of 64 bits or truth values, one or a list. Each operator adds a node.
class Term {
 public:
  Term(NodeWriter& nodes, Output output) : nodes_(&nodes), output_(std::move(output)) {}

  const Output& output() const { return output_; }
  /// An integer in the same graph or function.
  Term constant(int64_t value) const;

  Term operator+(const Term& other) const { return with("AddV2", other, kInt64); }
  Term operator+(int64_t other) const { return *this + constant(other); }
  Term operator*(int64_t other) const { return with("Mul", constant(other), kInt64); }
  Term operator<(const Term& other) const { return with("Less", other, kBool); }
  Term equals(int64_t other) const { return with("Equal", constant(other), kBool); }
  /// With both ends.
  Term is_between(int64_t least, int64_t greatest) const;

  Term operator&&(const Term& other) const;
  Term operator||(const Term& other) const;
  Term operator!() const;
  /// C++'s `?:`.
  Term choose(const Term& if_true, const Term& if_false) const;

  /// The list 0, 1 and so on, up to below this.
  Term range() const;
  /// Of a list and `limit`.
  Term least(const Term& limit) const;

 private:
  Term with(const char* op, const Term& other, DataType result) const;

  NodeWriter* nodes_;
  Output output_;
};

Term size_of(NodeWriter& nodes, const Output& list);

/// The `ByteReader` of image/codecs/codecs.h: a number that passes the end is 0.
class ByteReader {
 public:
  /// `bytes` is a list of uint8, not empty. By default numbers are big-endian.
  ByteReader(NodeWriter& nodes, const Output& bytes);
  static ByteReader of_file(NodeWriter& nodes, const Output& file);

  const Output& bytes() const { return bytes_; }
  const Term& size() const { return size_; }
  void set_big_endian(const Term& big_endian) { big_endian_ = big_endian; }

  Term u16(const Term& at) const { return number(at, 2); }
  Term u32(const Term& at) const { return number(at, 4); }
  /// Whether up to seven bytes at `at` are `text`. Only while it is big-endian.
  Term has(const Term& at, std::string_view text) const;
  /// As much of that range as there is.
  ByteReader part(const Term& at, const Term& count) const;

 private:
  Term number(const Term& at, int64_t size) const;

  NodeWriter& n_;
  Output bytes_;
  Term size_;
  std::optional<Term> big_endian_;
};

inline constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";

/// A string of up to `count` bytes. `at` must not pass the end.
Output part_of_file(NodeWriter& nodes, const Output& file, int at, int count);

/// A test of a file's first bytes. `magic` must outlive it.
OfFile starts_with(std::string_view magic);

/// Says something of the record that begins at `at`.
using OfRecord = std::function<Term(const ByteReader& file, const Term& at)>;

/// Goes from record to record, and returns the place of the first at which it `stops`, or one past the end.
/// `next` must be further on. The loop's functions have names that begin with `name`.
Term walk_records(Graph& graph, NodeWriter& nodes, const std::string& name, const ByteReader& file,
                  int64_t first, const OfRecord& stops, const OfRecord& next);

}  // namespace resnet::tf
