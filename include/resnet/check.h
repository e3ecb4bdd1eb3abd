#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resnet/config.h"
#include "resnet/observer.h"
#include "resnet/problem.h"

/// What `resnet check` does, as a function in the manner of train.h.
namespace resnet {

struct CheckConfig : DataConfig, DeviceConfig {
  std::optional<std::string> pretrained;   ///< a network that finds wrong labels and near-duplicates
  std::optional<DType> dtype;              ///< that it runs in; empty means auto
  std::optional<std::string> resize_mode;  ///< by default the network's own
  std::optional<std::string> report;       ///< an HTML file to write, which shows what it finds
  Model custom;                            ///< only its `input` counts
};

struct ImageCounts {
  int64_t train = 0, validation = 0, test = 0;
};

/// A classifier that never saw the image gives another answer than its label.
struct SuspectImage : Problem {
  Split split = Split::Train;
  std::vector<std::string> labels, answer;
  /// Of all its labels together. With --task regression those are numbers, and this is the chance of so large
  /// a miss.
  double probability = 0;
};

/// The image seems to show the same thing as the file `other`.
struct NearDuplicate : Problem {
  Split split = Split::Train;
  std::string other;
  Split other_split = Split::Train;
  float similarity = 0;  ///< a cosine
};

struct CheckResult {
  std::string kind;  ///< of the data, for people: such as "CIFAR-10" or "class folders"
  std::vector<std::string> classes;
  std::vector<ImageCounts> counts;  ///< for each class
  ImageCounts total;
  int64_t unlabelled = 0;  ///< further images, which are in no split
  int64_t leaked = 0;      ///< validation and test images that no score counts, as copies of training images
  std::vector<Problem> problems;
  /// What `pretrained` has found. None of these is fatal.
  std::vector<SuspectImage> suspects;          ///< most doubtful first
  std::vector<NearDuplicate> near_duplicates;  ///< those across splits first
};

/// Decodes every image of a data set. What is wrong with the data is listed rather than thrown, as long as
/// the rest can be read. Progress may come from any thread. Throws Stopped if it is asked to stop.
CheckResult check(const CheckConfig& config, const Controls& controls = {});

}  // namespace resnet
