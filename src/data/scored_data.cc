#include "data/scored_data.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/class_spelling.h"
#include "data/classes.h"
#include "data/leaks.h"
#include "data/public_record.h"
#include "data/sources/contents.h"
#include "data/sources/hold_out.h"

namespace resnet {
namespace {

/// What a run would find in the data today. Nothing if it could not train on it.
std::optional<Dataset> reopen_quietly(DataOptions options, const Provenance& record,
                                      double validation_fraction, const StartingRecord& start) {
  options.config.validation_fraction = validation_fraction;
  options.config.label_offset = record.label_offset;
  const ContextScope quiet({.cache_dir = current_context().cache_dir});
  try {
    return open_training_data(options, start);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Where a record lists only a sample of the training images, the run's fingerprint can still show that they
/// are those in the data. `record` then gets them all.
void complete_from_data(Provenance& record, const DataOptions& options, const ScoredModel& model) {
  const bool lists_only_sample =
      !record.trained.keys.empty() && record.trained.keys.size() == record.trained.sample().size();
  if (!lists_only_sample || model.training_fingerprint.empty() || options.is_remote()) return;
  const std::optional<Dataset> data =
      reopen_quietly(options, record, record.validation_fraction, {model.record, /*is_resumed=*/true});
  if (!data) return;
  const auto is_listed = [&](uint64_t key) { return record.trained.has(key); };
  if (data->fingerprint == model.training_fingerprint) {
    record.trained = TrainedImages::of(data->train.keys, record.validation_fraction);
  } else if (model.is_on_own_data || std::ranges::any_of(data->train.keys, is_listed)) {
    notice("The training data has changed since the run: it has other images, labels or splits.");
  }
}

/// An export lists no training images, so the data's own training split stands in for them. A user who states
/// a hold-out has said which images are new.
void presume_training_split(Provenance& record, const DataOptions& options) {
  if (!are_withheld(record.trained) || options.config.validation_fraction || options.is_remote()) return;
  const std::optional<Dataset> data = reopen_quietly(options, record, /*validation_fraction=*/0, {});
  if (data) record.replaced.push_back(TrainedImages::of(data->train.keys, /*held_out=*/0));
}

DataSplit with_classes_of(const ScoredModel& model, DataSplit split, const std::vector<std::string>& found) {
  try {
    return relabel(std::move(split), found, spelled_as_in(found, model.class_names));
  } catch (const Error& error) {
    if (!model.is_from_names) throw;
    fail("{}. Or give --classes the data's names, each with its words as in 'NAME: DESCRIPTION'",
         error.what());
  }
}

/// Opens one of the splits that a model was not trained on.
class HeldOutData {
 public:
  HeldOutData(const DataOptions& options, const ScoredModel& model)
      : options_(options), model_(model), record_(parse_provenance(model.record)) {
    complete_from_data(record_, options, model);
    presume_training_split(record_, options);
  }

  /// Without `was_asked_for`, a test split that has no validation split beside it comes before a hold-out.
  DataSplit validation(bool was_asked_for) {
    Contents contents = open(Split::Validation);
    const bool spares_test = contents.validates_on_test && was_asked_for;
    if (spares_test || (record_.replaces_copies && model_.is_on_own_data)) {
      if (std::optional<DataSplit> held = hold_out()) return marked(std::move(*held), /*validated_run=*/true);
    }
    const bool was_spared = contents.validates_on_test && record_.validation_fraction > 0;
    return marked(required(fair_part(contents, Split::Validation), contents), /*validated_run=*/!was_spared);
  }

  DataSplit test(bool is_required) {
    Contents contents = open(Split::Test);
    const bool validated_run = contents.validates_on_test && record_.validation_fraction == 0;
    const bool has_own_validation = !contents.validates_on_test;
    restore_test_split(contents);
    if (is_required && contents.dataset.test.empty())
      fail("{}: has no test split with labels; name a list with --test_csv, or leave --split out",
           contents.origin);
    DataSplit test = fair_part(contents, Split::Test);
    if (!is_required && test.empty()) return {};
    test = marked(required(std::move(test), contents), validated_run);
    if (has_own_validation && !model_.deciding_splits.empty()) leave_out_shared(test, deciding_validation());
    return test;
  }

 private:
  Contents open(Split split) const {
    // Names that we gave to imported weights must not change how the data is read.
    const std::vector<std::string> classes =
        model_.record.empty() ? spelled_as_in({}, model_.class_names) : model_.class_names;
    DataRequest request = {
        .options = options_, .model_classes = &classes, .scored = split, .earlier = record_.earlier};
    if (!model_.record.empty()) request.trained_on = record_;
    if (model_.is_on_own_data) request.own_record = record_;
    Contents contents = open_contents(request);
    refuse_fatal_problems(contents);
    return contents;
  }

  /// The validation split, if this is the data by which the model was chosen or calibrated.
  DataSplit deciding_validation() const {
    if (!model_.is_on_own_data) return {};
    const ContextScope quiet({.cache_dir = current_context().cache_dir});
    return open(Split::Validation).dataset.validation;
  }

  /// Part of the training split, if the model is known not to have been trained on it.
  std::optional<DataSplit> hold_out() const {
    const bool held_out = record_.validation_fraction > 0;
    if (!held_out && record_.trained.keys.empty()) return std::nullopt;
    const double fraction = options_.config.validation_fraction.value_or(
        held_out ? record_.validation_fraction : kDefaultHoldOut);
    // As for a run that begins from this model, the hold-out then takes nothing that the model was trained
    // on.
    std::optional<Dataset> data =
        reopen_quietly(options_, record_, fraction, {model_.record, /*is_resumed=*/false});
    if (!data || data->validation.empty() || data->validation.role != Split::Validation) return std::nullopt;
    const bool can_tell_images_apart = !data->train.keys.empty();
    if (!can_tell_images_apart && data->fingerprint != model_.training_fingerprint) return std::nullopt;
    notice("Taking the {} images of the training split that are held out from training.",
           data->validation.size());
    return with_classes_of(model_, std::move(data->validation), data->class_names);
  }

  DataSplit fair_part(const Contents& contents, Split which) const {
    DataSplit split = contents.dataset[which];
    if (split.empty()) return split;
    leave_out_pretraining(split, record_.earlier);
    leave_out_trained(split, record_.own_stages(), model_.is_on_own_data);
    split.cache = make_pixel_cache(options_);
    return with_classes_of(model_, std::move(split), contents.dataset.class_names);
  }

  static DataSplit required(DataSplit split, const Contents& contents) {
    if (!split.empty()) return split;
    if (split.leaked == 0)
      fail("{}: has no {} image; score other images", contents.origin, name_of(split.role));
    fail(
        "{}: the model was trained on all {} of these images, so their score would flatter it; score other "
        "images, or pass --split train",
        contents.origin, split.leaked);
  }

  /// `validated_run` says that this split would be the validation split of the model's run.
  DataSplit marked(DataSplit split, bool validated_run) const {
    const std::string fingerprint = unordered_fingerprint(split);
    const std::string& in_run = model_.validation_fingerprint;
    const bool is_runs_own = validated_run && model_.is_on_own_data;
    if (is_runs_own && !in_run.empty() && fingerprint != in_run)
      notice(
          "The validation data has changed since the run, so this score cannot be compared with the run's.");
    split.helped_choose = model_.deciding_splits.contains(fingerprint) ||
                          (is_runs_own && model_.deciding_splits.contains(in_run));
    return split;
  }

  const DataOptions& options_;
  const ScoredModel& model_;
  Provenance record_;
};

}  // namespace

DataSplit open_evaluation_data(const DataOptions& options, const ScoredModel& model,
                               std::optional<Split> split) {
  if (split == Split::Test) return HeldOutData(options, model).test(/*is_required=*/true);
  if (split != Split::Train)
    return HeldOutData(options, model).validation(/*was_asked_for=*/split.has_value());
  Dataset dataset =
      open_training_data(options, {model.is_on_own_data ? model.record : "", /*is_resumed=*/true});
  return with_classes_of(model, std::move(dataset.train), dataset.class_names);
}

DataSplit open_any_test_data(const DataOptions& options, const ScoredModel& model) {
  return HeldOutData(options, model).test(/*is_required=*/false);
}

}  // namespace resnet
