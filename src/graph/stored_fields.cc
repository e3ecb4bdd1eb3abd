#include "graph/stored_fields.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/dtype.h"
#include "core/shape.h"

namespace resnet {
namespace {

constexpr std::array<std::string_view, 7> kRoleNames = {"kernel",    "bias",  "norm_scale", "norm_shift",
                                                        "statistic", "state", "embedding"};
constexpr std::array<std::string_view, 4> kInitializerNames = {"constant", "normal", "truncated_normal",
                                                               "uniform"};

}  // namespace

void FieldWriter::operator()(const char* key, DType dtype) const { object_[key] = name_of(dtype); }

void FieldWriter::operator()(const char* key, Role role) const { choice(key, role, kRoleNames); }

void FieldWriter::operator()(const char* key, Initializer::Kind kind) const {
  choice(key, kind, kInitializerNames);
}

// Bytes in hexadecimal, since JSON's numbers have no infinity.
void FieldWriter::operator()(const char* key, const Tensor& tensor) const {
  std::string hex;
  for (std::byte byte : tensor.bytes()) hex += fmt::format("{:02x}", static_cast<int>(byte));
  object_[key] = {{"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}, {"hex", hex}};
}

void FieldReader::operator()(const char* key, DType& dtype) { dtype = dtype_named(text(key)); }
void FieldReader::operator()(const char* key, Role& role) { choice(key, role, kRoleNames); }

void FieldReader::operator()(const char* key, Initializer::Kind& kind) {
  choice(key, kind, kInitializerNames);
}

void FieldReader::operator()(const char* key, Tensor& tensor) {
  FieldReader stored(member(key));
  Type type;
  stored("dtype", type.dtype);
  stored("shape", type.shape);
  const std::string hex = stored.text("hex");
  if (hex.size() != 2 * element_count(type.shape) * size_of(type.dtype))
    fail("a constant has the wrong length");
  tensor = Tensor(type.dtype, type.shape);
  const char* digits = hex.data();
  for (std::byte& byte : tensor.bytes()) {
    uint8_t value = 0;
    if (std::from_chars(digits, digits + 2, value, 16).ptr != digits + 2)
      fail("a constant is not hexadecimal");
    if (type.dtype == DType::Bool && value > 1) fail("a Bool constant must be 0 or 1");
    byte = std::byte{value};
    digits += 2;
  }
}

void FieldReader::require_all_read() const {
  for (const auto& item : object_.items()) {
    if (!read_.contains(item.key()))
      fail("unknown attribute '{}'; a newer release of resnet may know it", item.key());
  }
}

const Json& FieldReader::member(const char* key) {
  read_.insert(key);
  return object_.at(key);
}

int64_t FieldReader::index_in(std::span<const std::string_view> names, const char* key) {
  const auto found = std::ranges::find(names, text(key));
  if (found == names.end()) fail("unknown {} '{}'; a newer release of resnet may know it", key, text(key));
  return found - names.begin();
}

}  // namespace resnet
