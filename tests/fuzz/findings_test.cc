#include <gtest/gtest.h>

#include <set>

#include "fuzz/targets.h"
#include "io/file.h"
#include "support/errors.h"

namespace resnet {
namespace {

TEST(Findings, AnEmptyInputIsReadOrRefusedWithAnError) {
  for (const auto& [name, target] : fuzz_targets()) EXPECT_NO_THROW(error_of([&] { target(""); })) << name;
}

// Each file is named TARGET-FAULT: an input that the fuzzer found, or a malformed one made by hand.
TEST(Findings, EachTargetHasSomeAndReadsOrRefusesThemWithAnError) {
  std::set<std::string> tried;
  for (const std::string& path : match_paths("tests/fuzz/findings/*")) {
    const std::string file = base_name(path);
    const std::string name = file.substr(0, file.find('-'));
    const FuzzTarget target = fuzz_targets().at(name);
    const std::string bytes = read_file(path);
    EXPECT_NO_THROW(error_of([&] { target(bytes); })) << path;
    tried.insert(name);
  }
  for (const auto& [name, target] : fuzz_targets())
    EXPECT_TRUE(tried.contains(name)) << "tests/fuzz/findings has no file " << name << "-FAULT";
}

}  // namespace
}  // namespace resnet
