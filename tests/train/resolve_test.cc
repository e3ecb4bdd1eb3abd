#include "train/config/resolve.h"

#include <algorithm>
#include <sstream>

#include "settings/table.h"
#include "support/errors.h"

namespace resnet {
namespace {

using Values = std::map<std::string, std::string>;

/// Resolving reads no image, so the splits have none.
Dataset some_data() {
  Dataset data = {.class_names = {"a", "b"}, .image_shape = ImageShape{32, 32, 3}};
  for (int index = 0; index < 12'800; ++index) data.train.targets.add_class(index % 4 == 0 ? 1 : 0);
  data.validation.targets = Targets::of_classes({0, 1});
  return data;
}

/// From "name=value name=value".
Values values_in(std::string_view text) {
  Values values;
  std::istringstream pairs{std::string(text)};
  for (std::string pair; pairs >> pair;)
    values[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  return values;
}

Plan planned(std::string_view asked, const Origin& origin = {}, const DeviceFacts& device = {}) {
  TrainRequest request;
  SettingList list = settings_of(request.config);
  for (const auto& [name, value] : values_in(asked)) list[name].set(value);
  if (origin.kind == Origin::Kind::Resumed)
    inherit(list, request.derived, stored_settings(origin.checkpoint));
  return resolve(request, some_data(), origin, device);
}

Origin origin_of(const Plan& plan, Origin::Kind kind) { return {kind, {plan.info, "earlier"}}; }

void expect_settings(const Plan& plan, std::string_view expected) {
  for (const auto& [name, value] : values_in(expected)) {
    const auto found = plan.info.settings.find(name);
    EXPECT_EQ(found == plan.info.settings.end() ? "" : found->second, value) << name;
  }
}

TEST(Resolve, DerivesWhatWasNotAskedFor) {
  const std::pair<const char*, const char*> cases[] = {
      {"",
       "recipe=fast resnet_size=20 image_size=32 batch_size=128 optimizer=muon learning_rate=0.2 "
       "resize_mode=crop"},
      {"train_epochs=2", "batch_size=16 learning_rate=0.025 micro_batch_size=16"},
      {"learning_rate=0.3", "learning_rate=0.3 base_learning_rate="},
      {"base_learning_rate=0.1 batch_size=64", "learning_rate=0.025"},
      {"optimizer=adamw", "learning_rate=0.001 weight_decay=0.05 base_learning_rate="},
      {"optimizer=lars base_learning_rate=1",
       "learning_rate=5 learning_rate_schedule=polynomial base_learning_rate="},
      {"recipe=tpu image_size=224", "resnet_size=50 batch_size=1024 micro_batch_size=32 learning_rate=0.4"},
      {"recipe=dawnbench image_size=56", "progressive_sizes=32,56,72"},
      {"train_steps=20", "batch_norm_decay=0.5 train_epochs="},
      {"model=resnet34", "resnet_size=34 stages=4 resnet_version=1.5"},
      {"model=convnext_atto", "optimizer=adamw learning_rate=0.001 weight_decay=0.05 base_learning_rate="},
      {"model=convnext_atto base_learning_rate=0.1", "optimizer=nesterov"},
      {"model=test_vit_patch4", "optimizer=muon"},
      {"resnet_size=8 width=4 batch_size=16", "optimizer=muon"},     // it adds three tenths to a step
      {"resnet_size=8 width=4 batch_size=8", "optimizer=nesterov"},  // and here six
      {"dropblock_groups=3", "dropblock_size=7 dropblock_keep_prob=0.9"},
      {"format=onnx bigtable_table=t", "format= bigtable_table="},
      {"export_dir=/out", "export_dir=/out image_bytes_as_serving_input=false"}};
  for (const auto& [asked, expected] : cases) {
    SCOPED_TRACE(asked);
    const Plan plan = planned(asked);
    expect_settings(plan, expected);
    for (const auto& [name, value] : plan.info.settings)
      EXPECT_NE(plan.info.derived_settings.contains(name), values_in(asked).contains(name)) << name;
  }
}

TEST(Resolve, OnResumingOnlyWhatFollowedFromAChangeIsDerivedAnew) {
  struct Case {
    const char *first, *then, *expected;
  };
  const Case cases[] = {
      {"batch_size=64", "batch_size=16", "learning_rate=0.025 micro_batch_size=16"},
      {"batch_size=64 base_learning_rate=0.8", "batch_size=16", "learning_rate=0.05"},
      {"batch_size=64 learning_rate=0.3", "batch_size=16", "learning_rate=0.3"},
      {"batch_size=64", "batch_size=16 learning_rate=0.1", "learning_rate=0.1 base_learning_rate="},
      {"batch_size=64", "learning_rate=0.3", "learning_rate=0.3 base_learning_rate="},
      {"batch_size=64 learning_rate=0.3", "base_learning_rate=0.4", "learning_rate=0.1"},
      {"optimizer=lars batch_size=128", "batch_size=8192", "learning_rate=10"},
      {"optimizer=adamw", "optimizer=nesterov", "weight_decay=0.0005 learning_rate=0.2"},
      {"optimizer=adamw weight_decay=0.01", "optimizer=nesterov", "weight_decay=0.01"},
      {"seed=1", "recipe=cifar10", "optimizer=momentum learning_rate=0.1 train_epochs=20 seed=1"},
      {"train_epochs=2", "train_epochs=200", "batch_size=16 learning_rate=0.025"},
      {"train_epochs=2", "train_steps=9", "train_epochs= batch_norm_decay=0.9"},
      {"export_dir=/out format=onnx", "", "export_dir=/out format=onnx"}};
  for (const auto& [first, then, expected] : cases) {
    SCOPED_TRACE(fmt::format("{}, then {}", first, then));
    const Origin origin = origin_of(planned(first), Origin::Kind::Resumed);
    expect_settings(planned(then, origin), expected);
  }
}

TEST(Resolve, AResumedRunKeepsWhatItDerivedWhateverTheDefaultsHaveBecome) {
  Origin origin = origin_of(planned("seed=1"), Origin::Kind::Resumed);
  origin.checkpoint.settings["label_smoothing"] = "0.25";
  origin.checkpoint.settings["momentum"] = "0.5";
  const Plan plan = planned("", origin);
  EXPECT_EQ(plan.info.settings, origin.checkpoint.settings);
  EXPECT_EQ(plan.info.derived_settings, origin.checkpoint.derived_settings);
  EXPECT_EQ(plan.loss.label_smoothing, 0.25);
}

/// Weights of `network` whose kernels all have the value `size`.
Origin weights_of_size(const std::string& network, double size) {
  Origin origin = origin_of(planned(network), Origin::Kind::Pretrained);
  for (const Variable& variable : origin.checkpoint.inference.variables()) {
    if (variable.role != Role::Kernel) continue;
    Tensor kernel(DType::F32, variable.type.shape);
    std::ranges::fill(kernel.values<float>(), size);
    origin.checkpoint.tensors[variable.name] = kernel;
  }
  return origin;
}

TEST(Resolve, FineTuningSuitsItsRatesToTheWeights) {
  expect_settings(
      planned("pretrained=x", weights_of_size("resnet_size=18 width=0.25", 0.25)),
      "learning_rate=0.004 layer_decay=0.75 batch_norm_statistics=held clip_gradient_norm=1 fallback=true");
  expect_settings(planned("pretrained=x", weights_of_size("resnet_size=50 width=0.25", -0.025)),
                  "learning_rate=0.0004 layer_decay=0.86");
  expect_settings(planned("pretrained=x", weights_of_size("model=test_vit_patch4", 0.025)),
                  "learning_rate=7.5e-05");
  expect_settings(planned("pretrained=x recipe=official", weights_of_size("", 0.25)),
                  "layer_decay= batch_norm_statistics= clip_gradient_norm= fallback=");
}

TEST(Resolve, FineTuningDecaysKernelsAloneInEveryFamily) {
  for (const char* network : {"model=test_vit_patch4", "model=convnext_atto", "model=efficientnet_b0"}) {
    const Plan plan = planned("pretrained=x", weights_of_size(network, 0.1));
    for (const Variable& variable : plan.info.inference.variables()) {
      EXPECT_EQ(plan.step.optimizer.decay_of(variable.role) > 0, variable.name.ends_with("/kernel"))
          << variable.name;
    }
  }
}

TEST(Resolve, RefusesMethodsThatCouldNotAct) {
  const Origin weights = weights_of_size("", 0.25);
  for (const std::string asked : {"vertical_flip=true", "quarter_turns=true", "min_crop_scale=0.5",
                                  "color_jitter=0.1", "stochastic_depth=0.1"})
    EXPECT_THAT(error_of([&] { planned("pretrained=x fine_tune=true " + asked, weights); }),
                HasSubstr("cannot act"));
  EXPECT_THAT(error_of([] { planned("batch_norm_statistics=held"); }), HasSubstr("give --pretrained"));
  EXPECT_THAT(error_of([] { planned("fallback=true"); }), HasSubstr("give --pretrained"));
  EXPECT_THAT(error_of([] { planned("recipe=tpu min_crop_scale=0.5"); }), HasSubstr("original's crop"));
}

TEST(Resolve, TheRecordedResizeModeIsTheOneInForce) {
  for (const char* mode : {"crop", "pad", "squash"}) {
    const Origin weights = origin_of(planned(fmt::format("resize_mode={}", mode)), Origin::Kind::Pretrained);
    for (const std::string asked : {"", "crop", "pad", "squash"}) {
      const Plan plan = planned("pretrained=x" + (asked.empty() ? "" : " resize_mode=" + asked), weights);
      const std::string expected = asked.empty() ? mode : asked;
      EXPECT_EQ(plan.info.settings.at("resize_mode"), expected);
      EXPECT_EQ(name_of(resize_mode_of(plan.info.preprocessing)), expected);
      EXPECT_EQ(name_of(plan.order.augmentation.resize_mode), expected);
    }
  }
}

TEST(Resolve, TheBatchIsSharedByTheDevicesAndCutToWhatTheyHold) {
  const Plan plan = planned("recipe=tpu image_size=224", {}, {.replicas = 4, .is_accelerator = true});
  EXPECT_EQ(plan.micro_batch_size, 128);
  EXPECT_EQ(plan.step.micro_batches, 2);
  EXPECT_THAT(error_of([] { planned("batch_size=10", {}, {.replicas = 4}); }), HasSubstr("a multiple of 4"));
}

TEST(Resolve, ATransformersTokensAndScoresCountTowardsTheMicroBatch) {
  // For each token, ViT-S has 12 x 12 x 384 activations, and 12 x 6 scores for each other token.
  constexpr const char* kVit = "model=vit_small_patch16_224 batch_size=1024";
  const auto micro_batch = [&](int side, const DeviceFacts& device) {
    return planned(fmt::format("{} image_size={}", kVit, side), {}, device).micro_batch_size;
  };
  EXPECT_EQ(micro_batch(256, {}), 16);
  EXPECT_EQ(micro_batch(512, {}), 4);
  EXPECT_EQ(micro_batch(256, {.is_accelerator = true}), 128);
  EXPECT_EQ(micro_batch(512, {.is_accelerator = true}), 16);
}

TEST(Resolve, BatchNormIsNeverTrainedOnOneImage) {
  const auto refusal = [](const char* asked, int replicas = 1) {
    return error_of([&] { planned(asked, {}, {.replicas = replicas}); });
  };
  EXPECT_THAT(refusal("batch_size=1"), HasSubstr("raise --batch_size to 2"));
  EXPECT_THAT(refusal("batch_size=4", 4), HasSubstr("to 8 or more, since 4 devices"));
  EXPECT_THAT(refusal("batch_size=8 micro_batch_size=1"), HasSubstr("raise --micro_batch_size"));
  // Only four such images are comfortable, and seven has no divisor from two to four.
  EXPECT_EQ(planned("model=resnet50 image_size=640 batch_size=7").micro_batch_size, 7);
}

TEST(Resolve, OneImageAtATimeSuitsANetworkThatTakesNoBatchStatistics) {
  const Origin weights = origin_of(planned(""), Origin::Kind::Pretrained);
  for (const char* asked : {"batch_norm_statistics=held", "batch_norm_statistics=batch fine_tune=true",
                            "batch_norm_statistics=batch freeze=stem,1,2,3"})
    EXPECT_EQ(planned(fmt::format("pretrained=earlier batch_size=1 {}", asked), weights).micro_batch_size, 1);
  EXPECT_EQ(planned("model=test_vit batch_size=1").micro_batch_size, 1);
}

TEST(Resolve, ContradictionsAreRefusedAndUselessSettingsNoted) {
  const std::pair<const char*, const char*> cases[] = {
      {"fine_tune=true", "needs weights to start from"},
      {"model=resnet19", "no network 'resnet19'"},
      {"model=resnet18 width=2", "--width contradicts"},
      {"dropblock_groups=4", "stages from 1 to 3"},
      {"freeze=9", "choose among stem,stage1,stage2,stage3,classifier"},
      {"mode=train stop_threshold=0.5", "need validation data"},
      {"batch_size=8 micro_batch_size=3", "does not divide"}};
  for (const auto& entry : cases)
    EXPECT_THAT(error_of([&] { planned(entry.first); }), HasSubstr(entry.second));
  EXPECT_THAT(planned("format=onnx").notes,
              testing::ElementsAre("--format has no effect without --export_dir."));
  EXPECT_THAT(planned("").notes, testing::IsEmpty());
}

}  // namespace
}  // namespace resnet
