#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/calibration.h"
#include "checkpoint/readout.h"
#include "graph/graph.h"
#include "image/preprocessing.h"
#include "image/transforms/rearrangement.h"

namespace resnet {

/// The task of a model for which none was asked.
inline constexpr const char* kDefaultTask = "multiclass";

/// The logits that training images got from classifiers that were fitted without them.
struct OutOfFoldAnswers {
  std::string fingerprint;        ///< of the training split
  std::vector<int64_t> examples;  ///< each row's place in that
  Tensor logits;                  ///< F32 [examples, classes]
};

/// All that a checkpoint says about itself.
struct CheckpointInfo {
  int64_t step = 0;
  /// "resnet" for every built-in network, or the name of a custom model.
  std::string model = "resnet";
  /// A built-in network's family and architecture, as JSON. Empty for a custom model.
  std::string architecture;
  /// The hub's weights that it began from, as NAME@COMMIT. Empty if there were none.
  std::string hub_source;
  std::vector<std::string> classes;
  /// From an image file to the input of `inference`, which applies the normalisation itself.
  Preprocessing preprocessing;
  /// `Dataset::record` of the training data. Empty for imported weights.
  std::string data_record;
  /// See nn/network.h for its input and outputs.
  Graph inference;
  /// The run's resolved flags, by name, for the table in src/settings to parse; paths may hold any bytes.
  /// Empty for imported weights and in a serving file.
  std::map<std::string, std::string> settings;
  /// Those of `settings` that nobody asked for.
  std::set<std::string> derived_settings;
  /// The trainer's own counters and facts about the data. Empty for imported weights.
  std::map<std::string, std::string> progress;
  /// If scores had a say in which step became the model: the fingerprint of the images behind them.
  std::optional<std::string> chosen_on;
  /// Of a solved classifier whose data has no validation split. A serving file is without them.
  std::optional<OutOfFoldAnswers> out_of_fold;
  /// What the logits mean: see src/tasks.
  std::string task = kDefaultTask;
  Readout readout;
  /// Empty until `resnet calibrate` has run. `inference` is without it: see tasks/calibrated_graph.h.
  Calibration calibration;
  /// The type that its run scores it in. Imported weights, which nothing has scored, have F32.
  DType scored_dtype = DType::F32;
  /// The flips and turns of its training. Published weights were nearly all trained with horizontal flips.
  Symmetries symmetries = {.horizontal_flip = true};
  /// It was trained on random images, so its answers mean nothing.
  bool synthetic = false;
  /// In a serving file: the signature "predict" takes image files rather than a normalised tensor.
  bool predict_takes_bytes = false;
};

struct Checkpoint : CheckpointInfo {
  /// Where it came from, for messages.
  std::string path;
  /// Every variable of `inference`, and any state of training.
  TensorMap tensors;
  /// For imported weights that have a head and yet no `classes`: the cause, for messages. It is not stored.
  std::string why_no_classes;
};

/// The file is sound as far as this release can tell, but a later one wrote it.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

/// Reads a checkpoint file and checks its checksum, and that its tensors fit its graph.
/// Throws an Error that names the file if it is damaged, is no checkpoint, or needs a newer release.
Checkpoint read_checkpoint(const std::string& path);

/// What the header says, unchecked. Nothing if it cannot be read.
std::optional<CheckpointInfo> peek_at_checkpoint(const std::string& path);

/// True if the file has the header of one of our checkpoints, whatever follows it.
bool is_checkpoint_file(const std::string& path);

/// Writes a checkpoint whole or not at all. `fetch` is asked for each variable twice, so that no copy of the
/// state is held. Throws Error, and writes nothing, if a value is not finite.
void write_checkpoint(const std::string& path, const CheckpointInfo& info,
                      const std::vector<Variable>& variables,
                      const std::function<Tensor(const std::string& name)>& fetch);

/// Writes `checkpoint`, with all its tensors, in place of the file that it came from.
void rewrite_checkpoint(const Checkpoint& checkpoint);

/// SHA-256 in hex over the inference graph's variables in order of name: each one's name, a zero byte, and
/// its little-endian elements.
std::string weights_sha256(const Checkpoint& checkpoint);

/// The fingerprints of the splits that helped to choose the model or its calibration, and so flatter it.
std::set<std::string> deciding_splits(const CheckpointInfo& model);

inline bool trained_on_synthetic_data(const CheckpointInfo& checkpoint) { return checkpoint.synthetic; }

}  // namespace resnet
