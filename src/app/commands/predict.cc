#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "app/cli/console_observer.h"
#include "app/commands/commands.h"
#include "app/commands/predict_output.h"
#include "app/commands/predict_sorting.h"
#include "app/compat/device_flags.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/cache/unpacked.h"
#include "data/classes.h"
#include "data/dataset.h"
#include "data/sources/layout.h"
#include "data/unlabelled.h"
#include "features/stored_prediction.h"
#include "formats/archive.h"
#include "formats/npy.h"
#include "io/output.h"
#include "io/text.h"
#include "models/family.h"
#include "runtime/open_model.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/run/default_folder.h"

namespace resnet {
namespace {

struct PredictFlags {
  ModelName model;
  DeviceConfig device;
  DeviceFlags original_device;
  BatchOptions batches;
  std::optional<int> batch_size;
  std::vector<std::string> paths;
  bool csv = false;
  std::optional<bool> tta;
  std::optional<DType> dtype;
  std::string embeddings;
  std::string heatmaps;
  std::string explained_class;
  std::string sort_into;
  double sure = 0.8;
  std::string labels_file;
  std::optional<std::string> cache_dir;

  void add_to(Flags& flags) {
    flags.positional("PATH...", paths);
    add_model_settings(flags, model.model_dir, model.pretrained, model.checkpoint, model.test_input_size);
    add_classes_setting(flags, model.classes);
    flags.heading("Prediction");
    flags.add("top_k", batches.top_k, "How many classes to show for each image.").range(1, 1e9).prominent();
    flags.add("csv", csv, "Print CSV, with a row for each image.").prominent();
    flags
        .add("embeddings", embeddings,
             "A .npy file for what the classifier reads: a row for each image, in order.")
        .path()
        .prominent();
    flags.add("heatmaps", heatmaps, "A folder for a copy of each image that shows where the evidence lies.")
        .path()
        .prominent();
    flags.add("class", explained_class,
              "The class whose evidence --heatmaps shows, in place of the answer's.");
    flags.add("sort_into", sort_into, "A folder in which to link or copy each image under its answer.")
        .path()
        .prominent();
    flags.add("sure", sure, "--sort_into puts answers below this probability apart.").range(0, 1);
    add_tta_setting(flags, tta);
    add_dtype_setting(flags, dtype);
    flags.add("labels_file", labels_file, "Class names to show in place of the model's, one a line.").path();
    flags
        .add("batch_size", batch_size,
             "Images that run at once; by default 16, and up to 32 with --embeddings.")
        .alias("bs")
        .range(1, 1 << 16);
    flags.add("loader_threads", batches.threads, "Threads that decode; 0 means one for each core.")
        .range(0, 1024);
    flags
        .add("cache_dir", cache_dir,
             "A local folder for all caches; by default $RESNET_CACHE_DIR, or ~/.cache/resnet.")
        .path();
    add_device_settings(flags, device);
    original_device.add_to(flags);
  }

  PredictionFormat::Kind format(bool json) const {
    if (json && csv) fail_usage("choose one of --json and --csv");
    if (json) return PredictionFormat::Kind::Json;
    return csv ? PredictionFormat::Kind::Csv : PredictionFormat::Kind::Table;
  }
};

/// A list that comes among other files, as with `photos/*`, is not read: its images would come twice.
std::vector<std::string> places_named_by(const std::vector<std::string>& paths) {
  if (paths.size() == 1 && may_be_list(base_name(paths[0])) && is_file(paths[0]))
    return images_listed_in(paths[0]);
  std::vector<std::string> places = paths;
  for (std::string& place : places) {
    if (has_archive_extension(place) && is_file(place)) place = unpacked_folder(place);
  }
  return places;
}

/// For a command line that names no model.
std::string only_run() {
  const std::vector<std::string> runs = runs_in_default_place();
  if (runs.empty())
    fail_usage(
        "name one model, with --model_dir or --pretrained; or make one, with `resnet train photos`; or name "
        "the classes, with --classes");
  if (runs.size() > 1)
    fail_usage("there are several runs; give --model_dir one of: {}", fmt::join(runs, ", "));
  notice("Taking {}, the only run in {}/.", runs[0], kRunsFolder);
  return runs[0];
}

std::vector<std::string> images_to_classify(const std::vector<std::string>& paths) {
  if (paths.empty() || std::ranges::count(paths, "") > 0) {
    fail_usage(
        "name the image files or folders to classify, as in `resnet predict --model_dir run photo.jpg`");
  }
  std::vector<std::string> files = find_images(places_named_by(paths));
  if (files.empty()) fail("{}: holds no image files; check the path", paths[0]);
  return files;
}

// The file names the classes by position, so the model's own names in other places would swap its answers.
void check_order(const std::string& path, const std::vector<std::string>& labels,
                 const std::vector<std::string>& classes) {
  const auto plain = [](std::vector<std::string> names) {
    for (std::string& name : names) name = lower_ascii(normalize_name(name));
    return names;
  };
  const std::vector<std::string> given = plain(labels), own = plain(classes);
  const bool same_names = std::ranges::is_permutation(given, own);
  for (size_t place = 0; place < given.size(); ++place) {
    const auto owner = std::ranges::find(own, given[place]);
    if (given[place] == own[place] || owner == own.end()) continue;
    // Two classes may share a name, and classes that are numbered from 0 may be shown from 1.
    const bool is_shared = given[owner - own.begin()] == given[place];
    const bool is_renumbered = !same_names && parse_integer(given[place]).has_value();
    if (is_shared || is_renumbered) continue;
    fail(
        "{}: gives the model's class '{}' the name '{}', which is another of its classes; leave "
        "--labels_file out, or put the names in the order of `resnet info`",
        path, classes[place], labels[place]);
  }
}

std::vector<std::string> labels_to_show(const std::string& labels_file,
                                        const std::vector<std::string>& classes) {
  if (labels_file.empty()) return classes;
  std::vector<std::string> labels = read_label_lines(labels_file);
  if (labels.size() != classes.size()) {
    fail("{}: has {} names, but the model has {} classes; give one name a line for each{}", labels_file,
         labels.size(), classes.size(),
         labels.size() + 1 == classes.size() ? " (TensorFlow's models have an unused first class)" : "");
  }
  check_order(labels_file, labels, classes);
  return labels;
}

/// By the name that is shown, or the model's own.
std::optional<int> class_to_explain(const std::string& name, const std::vector<std::string>& labels,
                                    const std::vector<std::string>& classes) {
  if (name.empty()) return std::nullopt;
  for (const std::vector<std::string>* names : {&labels, &classes}) {
    if (const int index = ClassPositions(*names).of(class_name(name)); index >= 0) return index;
  }
  fail_usage("--class: the model has no '{}'; choose among {}", printable(name), quote_some(labels));
}

const OutputKind kEmbeddings = {
    "a NumPy array", [](const FileReader& file) { return first_bytes(file, kNpyMagic.size()) == kNpyMagic; }};

/// An array with a row for each file, which appears only once it is whole.
class EmbeddingsFile {
 public:
  EmbeddingsFile(const std::string& path, int64_t rows, int64_t width)
      : writer_(path, kEmbeddings), missing_(width, std::numeric_limits<float>::quiet_NaN()) {
    writer_.write(npy_header(rows, width));
  }

  /// A file that failed gets a row of NaN, so that the rows stay in step with the printed ones.
  void add(const Answer& answer) {
    writer_.write(std::as_bytes(answer.error.empty() ? answer.features : std::span<const float>(missing_)));
  }

  void commit() { writer_.commit(); }

 private:
  OutputFile writer_;
  std::vector<float> missing_;
};

/// How many files got no answer, and how many an answer but no heat map.
struct Failures {
  int64_t answers = 0, heat_maps = 0;
};

/// Prints each file's row. No file's failure ends the others.
Failures classify(const std::vector<std::string>& files, const PredictFlags& options, Predictor& predictor,
                  const PredictionFormat& format, std::optional<EmbeddingsFile>& embeddings,
                  std::optional<SortedFolder>& sorted, const std::optional<HeatMapFolder>& heat_maps) {
  std::optional<ProgressBar> bar;
  if (isatty(STDOUT_FILENO) == 0)
    bar.emplace("Predicting", "images", std::ssize(files));  // else the rows show it
  Failures failed;
  const auto save_heat_maps = [&](const std::string& file,
                                  const Answer& answer) -> std::vector<SavedHeatMap> {
    if (!heat_maps || !answer.error.empty()) return {};
    try {
      return heat_maps->save(file, answer);
    } catch (const Error& error) {
      warn("{}: has no heat map: {}", file, error.what());
      ++failed.heat_maps;
      return {};
    }
  };
  const auto print = [&](int64_t index, const Answer& answer) {
    if (index == 0 && !format.header().empty()) print_line(format.header());
    print_line(format.row(files[index], answer, save_heat_maps(files[index], answer)));
    failed.answers += !answer.error.empty();
    if (embeddings) embeddings->add(answer);
    if (sorted && answer.error.empty()) sorted->add(files[index], answer);
    if (bar) bar->update(index + 1);
  };
  if (embeddings) {
    predict_through_store(predictor, std::ssize(files), file_reader(files), options.batches,
                          options.batch_size, print);
  } else {
    predict_each(predictor, std::ssize(files), decoding(file_reader(files), predictor), options.batches,
                 print);
  }
  return failed;
}

}  // namespace

int run_predict(Invocation& invocation) {
  PredictFlags options;
  options.add_to(invocation.flags);
  invocation.flags.parse();
  const ContextScope scope(console_context(options.cache_dir));
  if (options.batch_size) options.batches.batch_size = *options.batch_size;
  const PredictionFormat::Kind kind = options.format(invocation.flags.json());
  // Else `--embeddings photos/*.jpg` would overwrite the first photo.
  if (!options.embeddings.empty() && !options.embeddings.ends_with(".npy")) {
    fail_usage("--embeddings takes the name of a .npy file to write, not '{}'", options.embeddings);
  }
  if (!options.explained_class.empty() && options.heatmaps.empty())
    fail_usage(
        "--class chooses what --heatmaps shows; add that, or name the classes to tell apart with --classes");
  const std::vector<std::string> files = images_to_classify(options.paths);
  if (!options.sort_into.empty() && (is_remote(options.sort_into) || std::ranges::any_of(files, is_remote)))
    fail_usage("--sort_into works on this machine's files; copy the images here, and name a local folder");
  if (!options.embeddings.empty()) require_output(options.embeddings, kEmbeddings);

  if (!options.model.model_dir && !options.model.pretrained && !options.model.classes)
    options.model.model_dir = only_run();
  ConsoleObserver console;
  const Host host = invocation.host({&console});
  Checkpoint checkpoint = open_model(options.model, Monitor(host));
  if (options.embeddings.empty() || !options.heatmaps.empty() || !options.sort_into.empty())
    require_classifier(checkpoint);
  if (!options.embeddings.empty()) require_features(checkpoint, "--embeddings");
  const std::vector<std::string> labels = labels_to_show(options.labels_file, checkpoint.classes);
  const std::optional<int> explained = class_to_explain(options.explained_class, labels, checkpoint.classes);
  const PredictionFormat format(kind, checkpoint, labels, options.batches.top_k, files);
  options.original_device.apply(options.device);
  std::unique_ptr<Backend> backend = open_device(device_options(options.device, host));
  notice("Predicting with {} at step {} on {}.", describe_model(checkpoint), checkpoint.step,
         backend->description());
  if (options.tta.value_or(false)) options.batches.views = test_time_views(checkpoint);
  Predictor predictor(std::move(checkpoint), std::move(backend), options.dtype);

  std::optional<EmbeddingsFile> embeddings;
  if (!options.embeddings.empty())
    embeddings.emplace(options.embeddings, std::ssize(files), predictor.feature_count());
  std::optional<SortedFolder> sorted;
  if (!options.sort_into.empty()) sorted.emplace(options.sort_into, labels, predictor.task(), options.sure);
  std::optional<HeatMapFolder> heat_maps;
  if (!options.heatmaps.empty()) heat_maps.emplace(options.heatmaps, files, predictor, explained);
  const Failures failed = classify(files, options, predictor, format, embeddings, sorted, heat_maps);
  if (sorted) sorted->announce();
  if (embeddings) embeddings->commit();
  if (failed.answers > 0)
    fail("{} of {} files could not be classified; their rows say why", failed.answers, files.size());
  if (failed.heat_maps > 0)
    fail("{} of {} files have no heat map; the warnings above say why", failed.heat_maps, files.size());
  return 0;
}

}  // namespace resnet
