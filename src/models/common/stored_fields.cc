#include "models/common/stored_fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace resnet {
namespace {

class FieldWriter : public StoredFields {
 public:
  explicit FieldWriter(Json& json) : json_(json) {}

  void value(const char* key, bool& field) override { json_[key] = field; }
  void value(const char* key, int& field) override { json_[key] = field; }
  void value(const char* key, double& field) override { json_[key] = field; }
  void value(const char* key, std::vector<int>& field) override { json_[key] = field; }

 private:
  size_t choose(const char* key, size_t index, std::span<const std::string_view> names) override {
    json_[key] = names[index];
    return index;
  }

  Json& json_;
};

/// Takes out each field that it reads.
class FieldReader : public StoredFields {
 public:
  explicit FieldReader(Json& unread) : unread_(unread) {}

  void value(const char* key, bool& field) override { take(key).get_to(field); }
  void value(const char* key, int& field) override { field = exact_int(key, take(key)); }
  void value(const char* key, double& field) override { take(key).get_to(field); }
  void value(const char* key, std::vector<int>& field) override {
    field.clear();
    for (const Json& element : take(key).get<Json::array_t>()) field.push_back(exact_int(key, element));
  }

 private:
  size_t choose(const char* key, size_t /*index*/, std::span<const std::string_view> names) override {
    const Json name = take(key);
    const auto found = std::ranges::find(names, name.get<std::string>());
    if (found == names.end()) fail("the {} {} is unknown to this release; use a newer one", key, name.dump());
    return found - names.begin();
  }

  Json take(const char* key) {
    Json value = unread_.at(key);
    unread_.erase(key);
    return value;
  }

  /// The library would round a fraction and wrap a large number.
  static int exact_int(const char* key, const Json& number) {
    if (!number.is_number_integer() || number.get<int>() != number.get<double>())
      fail("the recorded architecture is damaged: its '{}' holds {}", key, number.dump());
    return number.get<int>();
  }

  Json& unread_;
};

}  // namespace

std::string write_fields(std::string_view family, const FieldList& list) {
  Json json = {{"family", family}};
  FieldWriter writer(json);
  list(writer);
  return json.dump();
}

void read_fields(const Json& json, const FieldList& list) {
  Json unread = json;
  FieldReader reader(unread);
  list(reader);
  if (!unread.empty())
    fail("the architecture's '{}' is unknown to this release; use a newer one", unread.begin().key());
}

void require_within(std::string_view what, double value, double lowest, double highest) {
  if (!(value >= lowest && value <= highest))
    fail("the network's {} is {}, and must be from {} to {}", what, value, lowest, highest);
}

}  // namespace resnet
