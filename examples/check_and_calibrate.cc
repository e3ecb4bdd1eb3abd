// Checks and converts a data set, calibrates a run, and then asks it about an image:
// check_and_calibrate PHOTOS SHARDS RUN CLASS IMAGE
#include <resnet/calibrate.h>
#include <resnet/check.h>
#include <resnet/classifier.h>
#include <resnet/convert.h>

#include <iostream>

namespace {

void check_and_convert(const std::string& photos, const std::string& shards) {
  resnet::CheckConfig checking;
  checking.data_dir = photos;
  for (const resnet::Problem& problem : resnet::check(checking).problems)
    std::cout << problem.file << ": " << problem.message << '\n';

  resnet::ConvertConfig converting = {.output_dir = shards, .max_side = 512};
  converting.data_dir = photos;
  std::cout << resnet::convert(converting).train << " training images are in shards\n";
}

void calibrate_and_predict(const std::string& run, const std::string& defect, const std::string& photo) {
  resnet::calibrate({.model_dir = run, .recall = {{defect, 0.95}}, .unknown = 0.05});

  const resnet::Classifier model({.model_dir = run});
  for (const resnet::Classification& result : model.predict({{.path = photo}}, {.embeddings = true})) {
    if (!result.error.empty()) throw resnet::Error(photo + ": " + result.error);
    std::cout << (result.unknown ? "unknown" : result.predictions.at(0).label) << '\n';
    std::cout << result.embedding.size() << " values in its embedding\n";
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw resnet::UsageError("usage: check_and_calibrate PHOTOS SHARDS RUN CLASS IMAGE");
  check_and_convert(argv[1], argv[2]);
  calibrate_and_predict(argv[3], argv[4], argv[5]);
} catch (const resnet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
