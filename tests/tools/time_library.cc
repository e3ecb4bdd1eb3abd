// time_library MODEL FEATURE REPEATS FILE...: the median seconds that one call of Classifier takes for the
// files. FEATURE is classify, embeddings, tta, or decode, which only reads and preprocesses them on every
// core.
#include <fmt/core.h>

#include <algorithm>

#include "core/clock.h"
#include "core/dtype.h"
#include "core/thread_pool.h"
#include "io/file.h"
#include "resnet/classifier.h"
#include "runtime/open_model.h"

namespace resnet {
namespace {

double median_seconds(int repeats, const std::function<void()>& work) {
  std::vector<double> times(repeats);
  for (double& time : times) {
    const Clock::time_point began = Clock::now();
    work();
    time = seconds_since(began);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double time_decoding(const std::string& model, int repeats, const std::vector<std::string>& files) {
  const Preprocessing preprocessing = open_model({.model_dir = model}, Monitor(Host())).preprocessing;
  ThreadPool pool;
  const std::vector<std::byte> row(preprocessing.shape().values() * size_of(preprocessing.dtype()));
  std::vector rows(pool.size(), row);
  return median_seconds(repeats, [&] {
    pool.for_each(std::ssize(files), [&](int64_t index, int thread) {
      preprocess(read_file(files[index]), preprocessing, rows[thread]);
    });
  });
}

double time_feature(const std::string& model, const std::string& feature, int repeats,
                    const std::vector<std::string>& files) {
  const Classifier classifier(model);
  const PredictOptions options = {.tta = feature == "tta", .embeddings = feature == "embeddings"};
  std::vector<EncodedImage> images(files.size());
  for (size_t i = 0; i < files.size(); ++i) images[i].path = files[i];
  classifier.predict(
      {images.begin(), images.begin() + std::min<int64_t>(options.batch_size, std::ssize(images))}, options);
  return median_seconds(repeats, [&] {
    for (const Classification& result : classifier.predict(images, options)) {
      if (!result.error.empty()) throw Error(result.error);
    }
  });
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  using namespace resnet;
  constexpr int kFirstFile = 4;
  if (argc <= kFirstFile) return 2;
  const std::string model = argv[1], feature = argv[2];
  const int repeats = std::stoi(argv[3]);
  const std::vector<std::string> files(argv + kFirstFile, argv + argc);
  fmt::print("{}\n", feature == "decode" ? time_decoding(model, repeats, files)
                                         : time_feature(model, feature, repeats, files));
  return 0;
}
