#include "app/cli/flags.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

using Settings = std::map<std::string, std::string>;

Settings parsed(const std::vector<std::string>& arguments) {
  Flags flags("resnet test", "", arguments);
  int count = 1;
  bool cache = true;
  std::optional<double> epochs, steps;
  flags.add("batch_size", count, "").alias("bs").range(-1, 100).rerun(Rerun::Requires);
  flags.add("use_cache", cache, "").rerun(Rerun::Requires);
  flags.add("epochs", epochs, "").rerun(Rerun::Inherits).excluded_by({"steps"});
  flags.add("steps", steps, "").rerun(Rerun::Inherits);
  flags.parse();
  return record_settings(flags, {}).values;
}

TEST(Flags, TakeEveryFormOfTheOriginals) {
  const Settings expected = {{"batch_size", "-1"}, {"use_cache", "false"}};
  EXPECT_EQ(parsed({"--batch_size", "-1", "--nouse_cache"}), expected);
  EXPECT_EQ(parsed({"--batch-size=-1", "--use-cache=False"}), expected);
  EXPECT_EQ(parsed({"--use_cache", "false", "-bs", "-1"}), expected);
  EXPECT_EQ(parsed({"--bs=5", "--no-use-cache", "--bs=-1"}), expected);
  EXPECT_EQ(parsed({"--batch_size=-1", "--use_cache", "--nouse-cache"}), expected);
  EXPECT_EQ(parsed({"--nouse_cache", "--use_cache"}).at("use_cache"), "true");
}

TEST(Flags, ArgumentsStayAsTheyAreWritten) {
  Flags flags(
      "resnet test", "",
      {"[2024]", "--name", "-x", "--json", "a,b", "--other=", "++", "--third={}", "--", "--name", "-", "--"});
  std::string name, other = "unset", third;
  std::vector<std::string> paths;
  flags.add("name", name, "");
  flags.add("other", other, "");
  flags.add("third", third, "");
  flags.positional("PATH...", paths);
  flags.parse();
  EXPECT_EQ(name, "-x");
  EXPECT_EQ(other, "");
  EXPECT_EQ(third, "{}");
  EXPECT_THAT(paths, testing::ElementsAre("[2024]", "a,b", "++", "--name", "-", "--"));
}

TEST(Flags, WrongUsageNamesTheFlagAndTheWayOut) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"--batchsize=3"}, "did you mean --batch_size?"},
      {{"--nobatch_size"}, "unknown flag"},
      {{"--batch_size"}, "needs a value"},
      {{"--batch_size", "--use_cache"}, "needs a value"},
      {{"--batch_size=1.5"}, "takes a whole number, not '1.5'"},
      {{"--batch_size=101"}, "at most 100"},
      {{"--epochs=nan"}, "takes a number"},
      {{"--use_cache=maybe"}, "true or false"},
      {{"--config="}, "--config is empty"},
      {{"stray"}, "unexpected argument 'stray'"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { parsed(entry.first); }), HasSubstr(entry.second));
    EXPECT_THROW(parsed(entry.first), UsageError);
  }
}

TEST(Flags, TheCommandLineBeatsTheConfigFileAndItsRivals) {
  const TempDir dir;
  const std::string file =
      dir.write("a.yaml", "\xEF\xBB\xBF# note\r\nbatch-size: 7  # seven\r\nepochs: 2\r\nuse_cache: no\r\n");
  EXPECT_EQ(parsed({"--config", file}),
            (Settings{{"batch_size", "7"}, {"epochs", "2"}, {"use_cache", "false"}}));
  EXPECT_EQ(parsed({"--config", file, "--steps=9", "--use_cache"}),
            (Settings{{"batch_size", "7"}, {"steps", "9"}, {"use_cache", "true"}}));
  EXPECT_EQ(parsed({"--config", dir.write("b.json", R"({"bs": 8, "epochs": null})")}).at("batch_size"), "8");
  EXPECT_THAT(error_of([&] { parsed({"--config", dir.write("c", "\nbs 3")}); }), HasSubstr("/c: line 2"));
  EXPECT_THAT(error_of([&] { parsed({"--config", dir.write("d", "epoch: 3")}); }),
              HasSubstr("did you mean --epochs"));
}

TEST(Console, JsonIsValidWhateverItIsGiven) {
  EXPECT_EQ(dump_json({{"name", "a\"\\\n\xE9"}, {"loss", NAN}}), R"({"name":"a\"\\\né","loss":null})");
}

}  // namespace
}  // namespace resnet
