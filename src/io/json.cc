#include "io/json.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "io/text.h"

namespace resnet {
namespace {

void convert_to_utf8(OrderedJson& json) {
  if (json.is_string()) {
    json = to_utf8(json.get_ref<const std::string&>());
  } else if (json.is_structured()) {
    for (OrderedJson& member : json) convert_to_utf8(member);
  }
}

}  // namespace

std::string dump_json(OrderedJson json) {
  constexpr int kOneLine = -1;
  convert_to_utf8(json);
  return json.dump(kOneLine, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace);
}

double shortest_double(float value) {
  const std::string text = fmt::to_string(value);
  double wide = 0;
  std::from_chars(text.data(), text.data() + text.size(), wide);
  return wide;
}

}  // namespace resnet
