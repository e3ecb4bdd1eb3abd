#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>

#include "core/error.h"
#include "core/json.h"
#include "graph/graph.h"

namespace resnet {

/// Writes the members that a struct's `fields` lists into a JSON object.
class FieldWriter {
 public:
  explicit FieldWriter(Json& object) : object_(object) {}

  void operator()(const char* key, const auto& value) const { object_[key] = value; }
  void operator()(const char* key, DType dtype) const;
  void operator()(const char* key, Role role) const;
  void operator()(const char* key, Initializer::Kind kind) const;
  void operator()(const char* key, const Tensor& tensor) const;

  /// By name. `names` are in the enumerators' order.
  void choice(const char* key, auto value, std::span<const std::string_view> names) const {
    object_[key] = names[static_cast<size_t>(value)];
  }

  /// Leaves out a member that has its usual value.
  template <class T>
  void operator()(const char* key, const T& value, const std::type_identity_t<T>& if_absent) const {
    if (value != if_absent) (*this)(key, value);
  }

 private:
  Json& object_;
};

/// Reads them back. Throws Error or Json::exception on a member that is missing, mistyped or out of range.
class FieldReader {
 public:
  explicit FieldReader(const Json& object) : object_(object) {}

  template <class T>
  void operator()(const char* key, T& value) {
    read_exactly(key, member(key), value);
  }
  template <class T>
  void operator()(const char* key, std::vector<T>& values) {
    const Json& stored = member(key);
    if (!stored.is_array()) fail("'{}' must be a list", key);
    values.clear();
    for (const Json& element : stored) read_exactly(key, element, values.emplace_back());
  }
  void operator()(const char* key, DType& dtype);
  void operator()(const char* key, Role& role);
  void operator()(const char* key, Initializer::Kind& kind);
  void operator()(const char* key, Tensor& tensor);

  template <class Enum>
  void choice(const char* key, Enum& value, std::span<const std::string_view> names) {
    value = static_cast<Enum>(index_in(names, key));
  }

  /// For a member that files may lack.
  template <class T>
  void operator()(const char* key, T& value, const std::type_identity_t<T>& if_absent) {
    if (object_.contains(key)) {
      (*this)(key, value);
    } else {
      value = if_absent;
    }
  }

  std::string text(const char* key) { return member(key).get<std::string>(); }

  /// Throws Error on a member that has not been read. It may change the result.
  void require_all_read() const;

 private:
  template <class T>
  static void read_exactly(const char* key, const Json& stored, T& value) {
    if (std::is_integral_v<T> && stored.is_number_float()) fail("'{}' must be a whole number", key);
    stored.get_to(value);
    // Json's comparison takes 2^64 - 1 for -1.
    const bool changed_sign = stored.is_number_unsigned() && Json(value) < Json(0);
    if (changed_sign || Json(value) != stored) fail("'{}' is out of range", key);
  }

  const Json& member(const char* key);
  int64_t index_in(std::span<const std::string_view> names, const char* key);

  const Json& object_;
  std::set<std::string> read_;
};

}  // namespace resnet
