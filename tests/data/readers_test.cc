#include "data/sources/readers.h"

#include "core/context.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

constexpr size_t kCifar100RecordBytes = 2 + 32 * 32 * 3;

std::string kind_of(const DataOptions& options) { return open_any_kind({options}).dataset.kind; }

TEST(Readers, FilesOfAKnownSetWinOverClassFoldersAndFlagsOverBoth) {
  const TempDir folder;
  const TempDir cache;
  const ContextScope scope({.cache_dir = cache.path()});
  folder.write("cat/1.jpg", "");
  folder.write("dog/2.jpg", "");
  EXPECT_EQ(kind_of({.data_dir = folder.path()}), "class folders");

  for (const char* name : {"train.bin", "test.bin"})
    folder.write(name, std::string(kCifar100RecordBytes, '\0'));
  EXPECT_EQ(kind_of({.data_dir = folder.path()}), "CIFAR-100");

  const std::string list = folder.write("list.csv", "cat/1.jpg,cat\n");
  EXPECT_EQ(kind_of({.data_dir = list}), "CSV lists");
  EXPECT_EQ(kind_of({.config = {.train_csv = list}, .data_dir = folder.path()}), "CSV lists");
  EXPECT_EQ(kind_of({.config = {.train_csv = list, .use_synthetic_data = true}, .image_size = 4}),
            "synthetic data");
}

TEST(Readers, AFolderThatNoneKnowsIsToldWhatEachLooksFor) {
  const TempDir folder;
  const std::string message = error_of([&] { kind_of({.data_dir = folder.path()}); });
  for (const char* part : {folder.path().c_str(), "class folders", "train.csv", "TFRecord", "IDX", "CIFAR"})
    EXPECT_THAT(message, HasSubstr(part));
}

TEST(Readers, NoDataOrTwoKindsAtOnceAreRefused) {
  EXPECT_THAT(error_of([] { kind_of({}); }), HasSubstr("no data given"));
  EXPECT_THAT(error_of([] { kind_of({.config = {.train_csv = "b.csv", .train_data_path = "a*"}}); }),
              HasSubstr("use one kind"));
}

}  // namespace
}  // namespace resnet
