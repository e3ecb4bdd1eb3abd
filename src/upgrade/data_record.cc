#include "upgrade/data_record.h"

#include <nlohmann/json.hpp>

#include <vector>

#include "io/text.h"

namespace resnet {

// Release 0.1 knew its training images only by a sample: their lowest content keys.
void upgrade_data_record(Json& record) {
  constexpr size_t kSampleSize = 32;
  if (record.contains("trained")) return;
  const auto keys = record.at("sample").get<std::vector<uint64_t>>();
  const std::string_view bytes(reinterpret_cast<const char*>(keys.data()), keys.size() * sizeof(uint64_t));
  record["trained"] = {{"keys", base64(bytes)},
                       {"complete", keys.size() < kSampleSize},
                       {"held_out", record.at("validation_fraction")}};
}

}  // namespace resnet
