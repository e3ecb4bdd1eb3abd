#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"

namespace resnet {

/// Writes or reads an architecture's JSON, so that a family lists its fields once for both directions.
class StoredFields {
 public:
  virtual ~StoredFields() = default;

  virtual void value(const char* key, bool& field) = 0;
  virtual void value(const char* key, int& field) = 0;
  virtual void value(const char* key, double& field) = 0;
  virtual void value(const char* key, std::vector<int>& field) = 0;

  /// Stored by name. `names` are in the enumerators' order.
  template <class Enum>
  void choice(const char* key, Enum& field, std::span<const std::string_view> names) {
    field = static_cast<Enum>(choose(key, static_cast<size_t>(field), names));
  }

 private:
  virtual size_t choose(const char* key, size_t index, std::span<const std::string_view> names) = 0;
};

using FieldList = std::function<void(StoredFields& fields)>;

/// For `Architecture::to_json`.
std::string write_fields(std::string_view family, const FieldList& list);
/// For `Family::parse`. Throws on a field that is missing, unknown or of another type.
void read_fields(const Json& json, const FieldList& list);

/// Throws Error unless an architecture's `value` is from `lowest` to `highest`.
void require_within(std::string_view what, double value, double lowest, double highest);

}  // namespace resnet
