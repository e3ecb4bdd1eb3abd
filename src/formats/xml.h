#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace resnet {

/// Names are without their namespace's prefix.
struct XmlElement {
  std::string name;
  std::map<std::string, std::string, std::less<>> attributes;
  std::string text;  ///< without that of its children

  /// Empty if there is none.
  std::string attribute(std::string_view key) const;
};

/// The elements that are open, from the root down to one that has just ended.
using XmlPath = std::span<const XmlElement>;

/// How deep a file of XML or JSON may nest.
inline constexpr int kDeepestNesting = 64;

/// Calls `visit` at the end of each element, and keeps none. Throws UnreadableText, which names `origin`, if
/// the text is damaged, nests too deeply, or declares an entity: none is ever fetched or expanded.
void read_xml(std::string_view bytes, std::string_view origin, FunctionRef<void(XmlPath path)> visit);

}  // namespace resnet
