#include "formats/tensor_bundle.h"

#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

std::string bytes_of_hex(std::string_view hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  return bytes;
}

// As TensorFlow wrote them, for the float scalars a = 0.5, b = 3 and c = 3.
const std::string kScalarsIndex = bytes_of_hex(
    "00000608011a020801"
    "00010b6108011200280435063827"
    "1f00010d62080112002004280435efd682c3"
    "00010d63080112002008280435efd682c3"
    "000000000100000000c1e619df"
    "000000000100000000c0f2a1b0"
    "00010264004200000000010000000058b2e9f7"
    "4708540e" +
    std::string(72, '0') + "57fb808b247547db");
const std::string kScalarsData = bytes_of_hex("0000003f0000404000004040");

std::string write_bundle(const TempDir& dir, const std::string& prefix,
                         const std::string& index = kScalarsIndex, const std::string& data = kScalarsData) {
  dir.write(prefix + ".index", index);
  dir.write(prefix + ".data-00000-of-00001", data);
  return dir / prefix;
}

TEST(TensorBundle, ReadsScalars) {
  const TempDir dir;
  const TensorBundle bundle(write_bundle(dir, "m"));
  EXPECT_EQ(bundle.entries().size(), 3);
  EXPECT_EQ(bundle.read("a").shape(), Shape());
  EXPECT_EQ(bundle.read("a").at(0), 0.5);
  EXPECT_EQ(bundle.read("c").at(0), 3);
  EXPECT_THAT(error_of([&] { bundle.read("d"); }), HasSubstr("has no tensor 'd'"));
}

TEST(TensorBundle, ListsTheOfficialExportAndMissesItsWeights) {
  const std::string folder = shared_data("tensorflow/resnet50-v2-export");
  RESNET_REQUIRE_PATH(folder);
  const TensorBundle bundle(find_tensor_bundle(folder).value_or(""));
  EXPECT_EQ(bundle.entries().size(), 252);
  EXPECT_EQ(bundle.entries().at("resnet_model/dense/kernel").shape, Shape({2048, 1001}));
  EXPECT_THAT(error_of([&] { bundle.read("global_step"); }),
              HasSubstr("variables.data-00000-of-00001: missing"));
}

TEST(TensorBundle, AnIndexCutAnywhereIsRefusedByName) {
  const TempDir dir;
  for (size_t size = 0; size < kScalarsIndex.size(); ++size) {
    const std::string prefix = write_bundle(dir, "m", kScalarsIndex.substr(0, size));
    EXPECT_THAT(error_of([&] { TensorBundle{prefix}; }), HasSubstr(prefix + ".index: "));
  }
}

TEST(TensorBundle, NoFlippedBitGivesAWrongValue) {
  const TempDir dir;
  const std::string both = kScalarsIndex + kScalarsData;
  for (size_t bit = 0; bit < 8 * both.size(); ++bit) {
    std::string damaged = both;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    const std::string prefix =
        write_bundle(dir, "m", damaged.substr(0, kScalarsIndex.size()), damaged.substr(kScalarsIndex.size()));
    const std::string error = error_of([&] {
      const TensorBundle bundle(prefix);
      const std::vector values = {bundle.read("a").at(0), bundle.read("b").at(0), bundle.read("c").at(0)};
      EXPECT_EQ(values, std::vector({0.5, 3.0, 3.0})) << "bit " << bit;
    });
    EXPECT_THAT(error, testing::AnyOf("no error", HasSubstr(prefix)));
  }
}

TEST(TensorBundle, CutDataIsRefusedByName) {
  const TempDir dir;
  const TensorBundle bundle(write_bundle(dir, "m", kScalarsIndex, kScalarsData.substr(0, 10)));
  EXPECT_THAT(error_of([&] { bundle.read("c"); }), HasSubstr("m.data-00000-of-00001: cut short"));
}

TEST(FindTensorBundle, TakesAPrefixOrAnyOfItsFiles) {
  const TempDir dir;
  const std::string prefix = write_bundle(dir, "my run/model.ckpt-7");
  for (const char* suffix : {"", ".index", ".data-00000-of-00001"})
    EXPECT_EQ(find_tensor_bundle(prefix + suffix), prefix);
  EXPECT_EQ(find_tensor_bundle(dir.write("my run/model.ckpt-7.txt", "")), std::nullopt);
  EXPECT_EQ(find_tensor_bundle(dir.path()), std::nullopt);
}

TEST(FindTensorBundle, TakesAFoldersRecordedCheckpointEvenAfterAMoveOrElseItsHighest) {
  const TempDir dir;
  const std::string earlier = write_bundle(dir, "model.ckpt-900");
  const std::string later = write_bundle(dir, "model.ckpt-1000");
  EXPECT_EQ(find_tensor_bundle(dir.path() + "/"), later);
  dir.write("checkpoint", "model_checkpoint_path: \"gs://elsewhere/run/model.ckpt-900\"\r\n");
  EXPECT_EQ(find_tensor_bundle(dir.path()), earlier);
}

TEST(FindTensorBundle, TakesTheHighestVersionOfASavedModel) {
  const TempDir dir;
  write_bundle(dir, "99/variables/variables");
  const std::string highest = write_bundle(dir, "100/variables/variables");
  EXPECT_EQ(find_tensor_bundle(dir.path()), highest);
  EXPECT_EQ(find_tensor_bundle(dir.write("100/saved_model.pb", "")), highest);
}

}  // namespace
}  // namespace resnet
