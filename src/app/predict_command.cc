#include <unistd.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "app/commands.h"
#include "app/console.h"
#include "app/device_flags.h"
#include "app/model_flags.h"
#include "app/predict_output.h"
#include "core/error.h"
#include "core/notice.h"
#include "core/thread_pool.h"
#include "data/dataset.h"
#include "formats/npy.h"
#include "io/file.h"
#include "io/text.h"
#include "runtime/predictor.h"

namespace resnet {
namespace {

struct PredictFlags {
  ModelFlags model;
  DeviceFlags device;
  std::vector<std::string> paths;
  int top_k = 5;
  bool csv = false;
  std::string embeddings;
  std::string labels_file;
  int batch_size = 16;
  int loader_threads = 0;

  void add_to(Flags& flags) {
    flags.positional("PATH...", paths);
    model.add_to(flags);
    flags.add("top_k", top_k, "How many classes to show for each image.").range(1, 1e9).prominent();
    flags.add("csv", csv, "Print CSV, with a row for each image.").prominent();
    flags
        .add("embeddings", embeddings,
             "A .npy file for what the classifier reads: a row for each image, in order.")
        .path()
        .prominent();
    flags.add("labels_file", labels_file, "Class names to show in place of the model's, one a line.").path();
    flags.add("batch_size", batch_size, "Images that run at once.").alias("bs").range(1, 1 << 16);
    flags.add("loader_threads", loader_threads, "Threads that decode; 0 means one for each core.")
        .range(0, 1024);
    device.add_to(flags);
  }

  PredictionFormat::Kind format(bool json) const {
    if (json && csv) fail_usage("choose one of --json and --csv");
    if (json) return PredictionFormat::Kind::Json;
    return csv ? PredictionFormat::Kind::Csv : PredictionFormat::Kind::Table;
  }
};

std::vector<std::string> images_to_classify(const std::vector<std::string>& paths) {
  if (paths.empty() || std::ranges::count(paths, "") > 0) {
    fail_usage(
        "name the image files or folders to classify, as in `resnet predict --model_dir run photo.jpg`");
  }
  std::vector<std::string> files = find_images(paths);
  if (files.empty()) fail("{}: holds no image files; check the path", paths[0]);
  return files;
}

std::vector<std::string> labels_to_show(const std::string& labels_file,
                                        const std::vector<std::string>& classes) {
  if (labels_file.empty()) return classes;
  std::vector<std::string> labels;
  const std::string text = decode_text(read_file(labels_file));
  for (std::string_view line : split_lines(text)) {
    if (!trim(line).empty()) labels.emplace_back(trim(line));
  }
  if (labels.size() != classes.size()) {
    fail("{}: has {} names, but the model has {} classes; give one name a line for each{}", labels_file,
         labels.size(), classes.size(),
         labels.size() + 1 == classes.size() ? " (TensorFlow's models have an unused first class)" : "");
  }
  return labels;
}

/// An array with a row for each file, which appears only once it is whole.
class EmbeddingsFile {
 public:
  EmbeddingsFile(const std::string& path, int64_t rows, int64_t width) : writer_(path), width_(width) {
    writer_.write(npy_header(rows, width));
  }

  /// A file that failed gets a row of NaN, so that the rows stay in step with the printed ones.
  void add(const std::vector<Prediction>& predictions, Tensor& features) {
    const std::vector<float> missing(width_, std::numeric_limits<float>::quiet_NaN());
    for (int64_t i = 0; i < std::ssize(predictions); ++i) {
      writer_.write(predictions[i].ranked.empty() ? std::as_bytes(std::span(missing))
                                                  : example_bytes(features, i));
    }
  }

  void commit() { writer_.commit(); }

 private:
  AtomicWriter writer_;
  int64_t width_;
};

/// Fills `images`. A file that cannot be used gets its `error`.
std::vector<Prediction> load_images(std::span<const std::string> files, const Preprocessing& preprocessing,
                                    ThreadPool& pool, Tensor& images) {
  std::vector<Prediction> predictions(files.size());
  pool.for_each(std::ssize(files), [&](int64_t i, int) {
    predictions[i].file = files[i];
    try {
      preprocess(read_file(files[i]), preprocessing, example_bytes(images, i));
    } catch (const Error& error) {
      const std::string_view message = error.what();
      predictions[i].error = message.substr(message.starts_with(files[i] + ": ") ? files[i].size() + 2 : 0);
    }
  });
  return predictions;
}

void rank_each(std::vector<Prediction>& predictions, const Tensor& logits, int top_k) {
  const int64_t classes = logits.shape()[1];
  for (int64_t i = 0; i < std::ssize(predictions); ++i) {
    if (!predictions[i].error.empty()) continue;
    try {
      predictions[i].ranked = rank_classes(logits.values<float>().subspan(i * classes, classes), top_k);
    } catch (const Error& error) {
      predictions[i].error = error.what();
    }
  }
}

/// Prints each file's row, and returns how many failed.
int64_t classify(const std::vector<std::string>& files, const PredictFlags& options, Predictor& predictor,
                 const PredictionFormat& format, std::optional<EmbeddingsFile>& embeddings) {
  ThreadPool pool(options.loader_threads);
  std::optional<ProgressBar> bar;
  if (isatty(STDOUT_FILENO) == 0)
    bar.emplace("Predicting", "images", std::ssize(files));  // else the rows show it
  // Every batch has one size, so that one program is compiled.
  const size_t batch_size = std::min<size_t>(options.batch_size, files.size());
  int64_t failed = 0;
  for (size_t done = 0; done < files.size();) {
    const auto batch = std::span(files).subspan(done, std::min(batch_size, files.size() - done));
    Tensor images = predictor.make_batch(static_cast<int64_t>(batch_size));
    std::vector<Prediction> predictions = load_images(batch, predictor.model().preprocessing, pool, images);
    Predictor::Outputs outputs = predictor.run(images);
    rank_each(predictions, outputs.logits, options.top_k);
    if (done == 0 && !format.header().empty()) print_line(format.header());
    for (const Prediction& prediction : predictions) {
      print_line(format.row(prediction));
      failed += prediction.ranked.empty();
    }
    if (embeddings) embeddings->add(predictions, outputs.features);
    done += batch.size();
    if (bar) bar->update(static_cast<int64_t>(done));
  }
  return failed;
}

}  // namespace

int run_predict(Invocation& invocation) {
  PredictFlags options;
  options.add_to(invocation.flags);
  invocation.flags.parse();
  const PredictionFormat::Kind kind = options.format(invocation.flags.json());
  // Else `--embeddings photos/*.jpg` would overwrite the first photo.
  if (!options.embeddings.empty() && !options.embeddings.ends_with(".npy")) {
    fail_usage("--embeddings takes the name of a .npy file to write, not '{}'", options.embeddings);
  }
  const std::vector<std::string> files = images_to_classify(options.paths);

  Checkpoint checkpoint = options.model.open();
  const PredictionFormat format(kind, labels_to_show(options.labels_file, checkpoint.classes), options.top_k,
                                files);
  std::unique_ptr<Backend> backend = open_device(options.device.options());
  notice("Predicting with {} at step {} on {}.", describe_model(checkpoint), checkpoint.step,
         backend->description());
  Predictor predictor(std::move(checkpoint), std::move(backend));

  std::optional<EmbeddingsFile> embeddings;
  if (!options.embeddings.empty()) {
    if (predictor.feature_count() == 0) {
      fail(
          "this model names no features, so it has no embeddings; set ModelOutputs::features in its "
          "function");
    }
    make_folders(parent_path(options.embeddings));
    embeddings.emplace(options.embeddings, std::ssize(files), predictor.feature_count());
  }
  const int64_t failed = classify(files, options, predictor, format, embeddings);
  if (embeddings) embeddings->commit();
  if (failed > 0) fail("{} of {} files could not be classified; their rows say why", failed, files.size());
  return 0;
}

}  // namespace resnet
