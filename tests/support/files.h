#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace resnet {

/// A new empty folder that goes when the object does.
class TempDir {
 public:
  TempDir() : path_(testing::TempDir() + "resnet-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  ~TempDir() { std::filesystem::remove_all(path_); }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  /// Writes a file below the folder, with any folders on the way, and returns its path.
  std::string write(const std::string& name, std::string_view content) const {
    std::string file = *this / name;
    std::filesystem::create_directories(std::filesystem::path(file).parent_path());
    std::ofstream(file, std::ios::binary) << content;
    return file;
  }

 private:
  std::string path_;
};

/// A path in the real data beside the checkout. Tests run in the repository's root.
inline std::string shared_data(const std::string& name) { return "../shared/data/" + name; }

}  // namespace resnet

/// Skips the test if `path` is missing, or fails it in CI, where everything must be present.
#define RESNET_REQUIRE_PATH(path)                                        \
  if (!std::filesystem::exists(path)) {                                  \
    if (std::getenv("CI") != nullptr) FAIL() << (path) << " is missing"; \
    GTEST_SKIP() << (path) << " is missing";                             \
  }
