#pragma once

#include <algorithm>

#include "resnet/config.h"

namespace resnet {

/// Images of 8x8 pixels: even ones dark and of class 0, odd ones bright and of class 1.
inline Examples grey_examples(int count) {
  Examples examples;
  for (int index = 0; index < count; ++index) examples.labels.push_back(index % 2);
  examples.read = [](int64_t index) {
    Tensor pixels(DType::U8, {8, 8, 1});
    std::ranges::fill(pixels.values<uint8_t>(), index % 2 * 150 + index % 50);
    return InputImage{.pixels = pixels};
  };
  return examples;
}

/// A small ResNet that learns those within a fraction of a second.
inline TrainConfig tiny_run(const std::string& model_dir) {
  TrainConfig config;
  config.model_dir = model_dir;
  config.custom.input = [](const InputContext&) {
    return Input{{"dark", "bright"}, grey_examples(64), grey_examples(10)};
  };
  config.device = "cpu";
  config.resnet_size = 8;
  config.width = 0.25;
  config.batch_size = 8;
  config.train_steps = 24;
  return config;
}

}  // namespace resnet
