#include "settings/config_file.h"

#include "settings/table.h"
#include "support/errors.h"

namespace resnet {
namespace {

using Values = std::map<std::string, std::string>;

StoredSettings read(std::string_view text) {
  TrainConfig config;
  SettingList list = settings_of(config);
  return read_config(parse_config(text), list);
}

TEST(ConfigFile, AListMayBeWrittenInAnyOfYamlsWaysOrAsJson) {
  for (const char* text :
       {"decay_epochs: [30, 60]", "decay_epochs:\n  - 30\n  - 60  # late\n", "decay_epochs:\n- 30\n- 60",
        "decay_epochs: [\n  30,\n  60\n]", "decay_epochs: [30,\n  60]", "decay_epochs: 30,60",
        R"({"decay_epochs": [30, 60]})"}) {
    EXPECT_EQ(read(text).values, (Values{{"decay_epochs", "30,60"}})) << text;
  }
}

TEST(ConfigFile, WhatCouldBeMisreadIsRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"train:\n  batch_size: 4\n", "line 2: settings cannot be nested, as under 'train'"},
      {"train: {batch_size: 4}", "cannot be nested"},
      {R"({"train": {"batch_size": 4}})", "cannot be nested, as under 'train'"},
      {"freeze: [[stem]]", "cannot be nested"},
      {R"({"freeze": [["stem"]]})", "cannot be nested"},
      {"seed: 1\nseed: 2", "'seed' is set twice"},
      {"seed: 1\n---\nseed: 2", "'seed' is set twice"},
      {", seed: 1", "line 1: expected `name: value`"},
      {"--seed=1\n--width=2", "line 1: expected `name: value`"},
      {"seed: 1\nwidth=2\n", "line 2: expected `name: value`"},
      {"seed: 1\nwidth:2\n", "line 2: expected `name: value`"},
      {"seed: 1\n--fine_tune\n", "line 2: expected `name: value`"},
      {"- seed: 1", "line 1: expected `name: value`"},
      {"seed: 1\ntrain_data_path: *.tfrecord", "line 2: not valid YAML"},
      {"train_data_path: [ab]*.tfrecord", "in single quotes"},
      {R"(data_dir: "C:\photos")", "in single quotes"},
      {"seed: &a 1\nwidth: *a", "line 2: an alias"},
      {"freeze:\n- stem\n-\n- stage1", "an item of the list is empty"},
      {"data_dir: !!binary '?'", "line 1: what follows !!binary is not base64"},
      {R"({"seed": 1, "seed": 2})", "'seed' is set twice"},
      {"batch-size: 1\nbs: 2", "'batch_size' is set twice"},
      {"data_dir: [a, b]", "takes one value, not a list"},
      {"seed: 1\nbatch_size 2\nwidth: 1", "line 3"},
      {"data_dir: \"open\nseed: 1\n", "close every quote"},
      {"data_dir: 'open\nseed: 1\n", "close every quote"},
      {"sead: 1", "did you mean --seed"}};
  for (const auto& entry : cases)
    EXPECT_THAT(error_of([&] { read(entry.first); }), HasSubstr(entry.second)) << entry.first;
}

TEST(ConfigFile, NullAndCommentsSetNothing) {
  for (const char* text : {"", "# a note\n", "---\n", "seed: null\nunknown: ~\nwidth:\n"})
    EXPECT_EQ(read(text).values, Values()) << text;
}

TEST(ConfigFile, AnOverrideTakesNamesAndValuesOrJsonOrYaml) {
  const std::pair<const char*, Values> cases[] = {
      {"seed=1,decay_epochs=30,60, recipe = tpu",
       {{"seed", "1"}, {"decay_epochs", "30,60"}, {"recipe", "tpu"}}},
      {"decay_epochs=[30,60],seed=null,width=", {{"decay_epochs", "30,60"}}},
      {"train_data_path=*.rec,data_dir=gs://a/b=c #1",
       {{"train_data_path", "*.rec"}, {"data_dir", "gs://a/b=c #1"}}},
      {"precision='float32',data_dir=caf\xE9", {{"dtype", "float32"}, {"data_dir", "caf\xE9"}}},
      {R"({"data_dir": "a=1,b=2"})", {{"data_dir", "a=1,b=2"}}},
      {"seed: 1\nwidth: 2", {{"seed", "1"}, {"width", "2"}}}};
  for (const auto& [text, values] : cases) EXPECT_EQ(read(commas_to_lines(text)).values, values) << text;
}

TEST(ConfigFile, AnyTextSurvivesARoundTrip) {
  for (const char* text : {"/my photos/#1 \"x\" \\x41 \\", "caf\xE9\n\t", "null", "~", "日本: 1", "it's",
                           " a ", "[a]", "-", ",", "\u00A0", "!!binary x"}) {
    const std::vector<ConfigEntry> entry = {{"a", text}};
    EXPECT_EQ(parse_entries(format_entry(entry[0])), entry) << text;
  }
}

TEST(ConfigFile, ARunsFileKeepsWhatWasDerivedApartAndLeavesItsExportOut) {
  TrainConfig config;
  SettingList list = settings_of(config);
  const StoredSettings back =
      read(format_config({{{"seed", "1"}, {"width", "2"}, {"export_dir", "/out"}}, {"width"}}, list));
  EXPECT_EQ(back.values, (Values{{"seed", "1"}, {"width", "2"}}));
  EXPECT_EQ(back.derived, SettingNames{"width"});
}

TEST(ConfigFile, ARateThatNoLongerFollowsFromItsBaseIsNotTakenForDerived) {
  const std::string rates =
      "base_learning_rate: 0.4\nlearning_rate: 0.1\nderived_settings: [learning_rate]\n";
  EXPECT_EQ(read(rates + "batch_size: 64").derived, SettingNames{"learning_rate"});
  EXPECT_EQ(read(rates + "batch_size: 16").derived, SettingNames());
}

TEST(Settings, EachTypeHasOneSpellingAndNamesWhatItTakes) {
  TrainConfig config;
  SettingList list = settings_of(config);
  for (const auto& [name, given, spelling] : {std::tuple("time_budget", "1h30m", "90m"),
                                              {"time_budget", "1200", "20m"},
                                              {"time_budget", "0.5s", "0.5s"},
                                              {"dtype", "bfloat16", "bf16"},
                                              {"loss_scale", "1e2", "100"},
                                              {"resnet_version", "1", "1.5"},
                                              {"progressive_sizes", "128, 224", "128,224"},
                                              {"train_steps", "1e3", "1000"}}) {
    list[name].set(given);
    EXPECT_EQ(list[name].text(), spelling);
  }
  EXPECT_EQ(config.progressive_sizes, (std::vector{128, 224}));
  for (const auto& entry : {std::tuple("loss_scale", "-1", "`dynamic` or a positive number"),
                            {"time_budget", "1h30", "such as 90s"},
                            {"progressive_sizes", "128,2", "at least 4"},
                            {"format", "onnx,keras", "a list of saved_model"},
                            {"resnet_size", "3000000000", "at most"}}) {
    EXPECT_THAT(error_of([&] { list[std::get<0>(entry)].set(std::get<1>(entry)); }),
                HasSubstr(std::get<2>(entry)));
  }
}

TEST(Settings, EveryRowNamesOnlyRowsThatExist) {
  TrainConfig config;
  SettingList list = settings_of(config);
  for (const Setting& setting : list) {
    for (const auto* names : {&setting.spec().follows, &setting.spec().excluded_by}) {
      for (const std::string& name : *names) EXPECT_EQ(list[name].name(), name) << setting.name();
    }
  }
}

}  // namespace
}  // namespace resnet
