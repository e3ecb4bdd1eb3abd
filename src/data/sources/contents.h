#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/provenance.h"
#include "data/sources/inventory.h"
#include "resnet/problem.h"

/// What the readers of each kind of data are asked, and what they answer.
namespace resnet {

struct DataRequest {
  DataOptions options;
  /// The model to be scored. When set, the training split is opened only as far as labels need it.
  const std::vector<std::string>* model_classes = nullptr;
  std::optional<Provenance> trained_on;
  /// With `model_classes`: the validation or the test split. The other may then be left empty.
  Split scored = Split::Validation;
  /// What pretrained weights have seen, and a hold-out must not take.
  std::vector<TrainedImages> earlier;
  /// If this is a run's own data: its record. The run has accounted for the data already.
  std::optional<Provenance> own_record;
  std::shared_ptr<Inventory> inventory = std::make_shared<Inventory>(options.config.ignore.value_or(""));

  const Folder& folder() const { return inventory->at(options.data_dir); }
  bool for_evaluation() const { return model_classes != nullptr; }
  /// It is to be trained on, or the model that is scored was.
  bool is_training_data() const { return !for_evaluation() || own_record; }
  /// Problems in the test split are fatal only in an evaluation. They must not stop or change a training run.
  bool is_unused_test(Split split) const { return split == Split::Test && !for_evaluation(); }
};

inline Problem fatal_problem(std::string file, std::string kind, std::string message) {
  return {std::move(file), std::move(kind), std::move(message), /*fatal=*/true};
}

/// Nothing in the data could be labels. Where something could, and is unclear, the Error is a plain one.
class NoLabels : public Error {
 public:
  using Error::Error;
};

/// Data as found. What is wrong with it is listed rather than thrown, as long as the rest can be read.
struct Contents {
  Dataset dataset;
  std::string origin;  ///< the path to name in a message about the whole
  Provenance provenance;
  std::vector<Problem> problems;
  /// What the data calls its test split serves as the validation split, since it has no other.
  bool validates_on_test = false;
  bool has_list = false;
};

/// None is fatal if the split `is_unused_test`.
void add_problems(Contents& contents, const DataRequest& request, Split split, std::vector<Problem> problems);

/// The number that numeric labels give the first of so many classes. Nothing if it cannot be told.
std::optional<int> label_offset_for(const DataRequest& request, const std::set<int64_t>& used,
                                    std::optional<int64_t> classes);

/// Recognises the data and opens it.
Contents open_contents(const DataRequest& request);
/// Where `validates_on_test`, makes that split the test split again, and leaves none for validation.
void restore_test_split(Contents& contents);
/// Throws the first fatal problem. If there is none, posts the others as notices.
void refuse_fatal_problems(const Contents& contents);

/// Finds out whether all of a series of images have one size.
class ShapeTally {
 public:
  void add(const ImageShape& shape) {
    if (shape_ && (shape_->height != shape.height || shape_->width != shape.width)) mixed_ = true;
    if (!shape_ || shape.channels > shape_->channels) shape_ = shape;
  }
  void add(const ShapeTally& other) {
    if (other.shape_) add(*other.shape_);
    mixed_ |= other.mixed_;
  }
  bool mixed() const { return mixed_; }
  /// Grey only if all are.
  std::optional<ImageShape> uniform() const { return mixed_ ? std::nullopt : shape_; }

 private:
  std::optional<ImageShape> shape_;
  bool mixed_ = false;
};

}  // namespace resnet
