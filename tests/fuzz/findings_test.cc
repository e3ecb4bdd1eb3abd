#include <gtest/gtest.h>

#include "fuzz/targets.h"
#include "io/file.h"
#include "support/errors.h"

namespace resnet {
namespace {

// Each file is named TARGET-FAULT, and once crashed that target or made it throw what is no Error.
TEST(Findings, EachIsReadOrRefusedWithAnError) {
  for (const auto& [name, target] : fuzz_targets()) EXPECT_NO_THROW(error_of([&] { target(""); })) << name;
  for (const std::string& path : match_paths("tests/fuzz/findings/*")) {
    const std::string name = base_name(path);
    const FuzzTarget target = fuzz_targets().at(name.substr(0, name.find('-')));
    const std::string bytes = read_file(path);
    EXPECT_NO_THROW(error_of([&] { target(bytes); })) << path;
  }
}

}  // namespace
}  // namespace resnet
