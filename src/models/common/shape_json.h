#pragma once

#include "graph/stored_fields.h"

/// A network's shape as checkpoints store it. `fields(shape, field)` lists its members, for both directions.
namespace resnet {

/// For `Architecture::to_json`.
template <class NetworkShape>
std::string write_shape(std::string_view family, NetworkShape shape, auto fields) {
  Json json = {{"family", family}};
  FieldWriter writer(json);
  fields(shape, writer);
  return json.dump();
}

/// For `Family::parse`. Throws on a field that is missing, unknown or of another type.
template <class NetworkShape>
NetworkShape read_shape(const Json& json, auto fields) {
  NetworkShape shape;
  FieldReader reader(json);
  fields(shape, reader);
  reader.require_all_read();
  return shape;
}

/// Throws Error unless a shape's `value` is from `lowest` to `highest`.
inline void require_within(std::string_view what, double value, double lowest, double highest) {
  if (!(value >= lowest && value <= highest))
    fail("the network's {} is {}, and must be from {} to {}", what, value, lowest, highest);
}

}  // namespace resnet
