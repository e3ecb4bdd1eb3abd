#include "features/store.h"

#include <filesystem>
#include <map>
#include <thread>

#include "core/context.h"
#include "io/cache.h"
#include "io/file.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

constexpr int64_t kWidth = 3;

std::vector<float> features_of(uint64_t image) { return {static_cast<float>(image), -1, 0.5}; }

/// Neighbours share their first word, which is all that the index holds.
ImageDigest digest_of(uint64_t image) { return {1 + image / 2, 2, 3, image}; }

void add(FeatureStore& store, uint64_t image) { store.add({{digest_of(image), features_of(image)}}); }

/// How many of the images below `count` it has. Each must have its own row.
int count_found(const FeatureStore& store, uint64_t count) {
  int found = 0;
  for (uint64_t image = 0; image < count; ++image) {
    std::vector<float> features(kWidth);
    if (!store.find(digest_of(image), features)) continue;
    EXPECT_EQ(features, features_of(image));
    ++found;
  }
  return found;
}

class FeatureStoreTest : public testing::Test {
 protected:
  void fill(uint64_t count) {
    FeatureStore store("body", kWidth);
    for (uint64_t image = 0; image < count; ++image) add(store, image);
    EXPECT_EQ(count_found(store, count), count);
  }

  static std::string entry() {
    const std::string folder = cache_folder(Cache::Features);
    return join_path(folder, list_folder(folder).at(0));
  }

  const TempDir cache_;
  const ContextScope scope_{{.cache_dir = cache_.path()}};
};

TEST_F(FeatureStoreTest, RowsComeBackUnderTheirOwnKeyAndAreKeptOnce) {
  fill(5);
  const std::string records = read_file(join_path(entry(), "records"));
  fill(5);
  EXPECT_EQ(read_file(join_path(entry(), "records")), records);
  EXPECT_EQ(std::filesystem::status(entry()).permissions(), std::filesystem::perms::owner_all);
  EXPECT_EQ(count_found(FeatureStore("body", kWidth), 9), 5);
  EXPECT_EQ(count_found(FeatureStore("another body", kWidth), 9), 0);
}

TEST_F(FeatureStoreTest, DamageAnywhereLosesRowsButGivesNoWrongOneAndIsMended) {
  constexpr int kImages = 3;
  fill(kImages);
  const std::map<std::string, std::string> sound = {
      {join_path(entry(), "records"), read_file(join_path(entry(), "records"))},
      {join_path(entry(), "index"), read_file(join_path(entry(), "index"))}};
  const auto overwrite = [](const std::string& path, const std::string& bytes) {
    std::filesystem::resize_file(path, 0);
    append_file(path, bytes);
  };
  for (const auto& [path, bytes] : sound) {
    for (size_t at = 0; at < bytes.size(); ++at) {
      std::string flipped = bytes;
      flipped[at] ^= 1;
      for (const std::string& damaged : {flipped, bytes.substr(0, at)}) {
        for (const auto& [each, content] : sound) overwrite(each, each == path ? damaged : content);
        EXPECT_LT(count_found(FeatureStore("body", kWidth), kImages), kImages);
        fill(kImages);
      }
    }
  }
}

TEST_F(FeatureStoreTest, WritersAtOnceLoseNothing) {
  constexpr uint64_t kWriters = 3, kImages = 300;
  std::vector<std::thread> writers;
  writers.reserve(kWriters);
  for (uint64_t writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back(in_current_context([writer] {
      FeatureStore store("body", kWidth);
      for (uint64_t image = writer; image < kImages; image += kWriters) add(store, image);
    }));
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(count_found(FeatureStore("body", kWidth), kImages), kImages);
}

}  // namespace
}  // namespace resnet
