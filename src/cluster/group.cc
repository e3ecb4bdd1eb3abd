#include "cluster/group.h"

#include <set>
#include <sstream>

#include "core/error.h"

namespace resnet {
namespace {

using Facts = std::map<std::string, std::string>;

Facts unpack_facts(const std::string& text) {
  Facts facts;
  std::istringstream stream(text);
  for (std::string name; std::getline(stream, name, '\0');) std::getline(stream, facts[name], '\0');
  return facts;
}

}  // namespace

double Group::from_leader(double mine) {
  return std::stod(gather(fmt::format("{}", mine), Patience::Unlimited)[0]);
}

void Group::require_agreement(const Facts& facts) {
  std::string packed;
  for (const auto& [name, value] : facts) packed += name + '\0' + value + '\0';
  const std::vector<std::string> all = gather(packed, Patience::Unlimited);
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank] == all[0]) continue;
    Facts first = unpack_facts(all[0]), other = unpack_facts(all[rank]);
    std::set<std::string> names;
    for (const Facts* side : {&first, &other}) {
      for (const auto& [name, value] : *side) names.insert(name);
    }
    std::string differences;
    const auto shown = [](const std::string& value) { return value.empty() ? "not set" : value; };
    for (const std::string& name : names) {
      if (first[name] != other[name])
        differences += fmt::format("{} is {} and {}; ", name, shown(first[name]), shown(other[name]));
    }
    fail("ranks 0 and {} disagree: {}give every rank the same flags, and the same data and folders", rank,
         differences);
  }
}

Group& solo() {
  static Group alone;
  return alone;
}

}  // namespace resnet
