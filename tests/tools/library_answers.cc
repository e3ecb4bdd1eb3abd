// Prints what the public library gives, for a test to compare with the command.
//   MODEL FILE...                   for each file whether it is unknown, and then the classes that are
//   present
//   --predict WEIGHTS FOLDER        with views: each file, its likeliest class and its embedding
//   --check DATA WEIGHTS REPORT     the counts, and then the problems
//   --convert DATA OUTPUT           the counts
//   --calibrate RUN CLASS           the temperature, the threshold and the least familiarity
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "resnet/calibrate.h"
#include "resnet/check.h"
#include "resnet/classifier.h"
#include "resnet/convert.h"

namespace {

using namespace resnet;
using Arguments = std::vector<std::string>;

template <class First, class... Rest>
void print_row(const First& first, const Rest&... rest) {
  std::cout << std::setprecision(17) << first;
  ((std::cout << '\t' << rest), ...);
  std::cout << '\n';
}

void print_decisions(const Arguments& arguments) {
  const Classifier classifier(arguments.front());
  std::vector<Classification> results =
      classifier.classify_files({arguments.begin() + 1, arguments.end() - 1}, 1);
  std::ostringstream last;
  last << std::ifstream(arguments.back(), std::ios::binary).rdbuf();
  results.push_back(classifier.decide(last.str(), 1));
  for (const Classification& result : results) {
    std::cout << result.unknown;
    for (const int index : result.answer) std::cout << ' ' << index;
    std::cout << '\n';
  }
}

void print_predictions(const std::string& weights, const std::string& folder) {
  std::vector<EncodedImage> images;
  for (const std::string& path : images_at(folder)) images.push_back({.path = path});
  const std::vector<Classification> results =
      Classifier({.pretrained = weights}).predict(images, {.tta = true, .embeddings = true});
  for (size_t i = 0; i < images.size(); ++i) {
    std::ostringstream embedding;
    for (const float value : results[i].embedding) embedding << std::setprecision(9) << value << ' ';
    const Prediction& best = results[i].predictions.at(0);
    print_row(images[i].path.value(), best.label, best.probability, embedding.str());
  }
}

void print_check(const std::string& data, const std::string& weights, const std::string& report) {
  CheckConfig config = {.pretrained = weights, .report = report};
  config.data_dir = data;
  const CheckResult result = check(config);
  for (size_t c = 0; c < result.classes.size(); ++c)
    print_row(result.classes[c], result.counts[c].train, result.counts[c].validation, result.counts[c].test);
  const auto print_problems = [](const auto& problems) {
    for (const Problem& problem : problems) print_row(problem.file, problem.kind, problem.message);
  };
  print_problems(result.problems);
  print_problems(result.suspects);
  print_problems(result.near_duplicates);
}

void print_conversion(const std::string& data, const std::string& output) {
  ConvertConfig config = {.output_dir = output, .max_side = 16, .train_shards = 2};
  config.data_dir = data;
  const ConvertCounts counts = convert(config);
  print_row(counts.train, counts.validation, counts.skipped);
}

void print_calibration(const std::string& run, const std::string& name) {
  const Calibration fitted =
      calibrate({.model_dir = run, .recall = {{name, 0.5}}, .precision = {{name, 0.9}}, .unknown = 0.1})
          .calibration;
  print_row(fitted.temperature, fitted.thresholds.at(0).probability,
            fitted.unknown.value().least_familiarity);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const Arguments arguments(argv + 1, argv + argc);
  if (arguments[0] == "--predict") {
    print_predictions(arguments.at(1), arguments.at(2));
  } else if (arguments[0] == "--check") {
    print_check(arguments.at(1), arguments.at(2), arguments.at(3));
  } else if (arguments[0] == "--convert") {
    print_conversion(arguments.at(1), arguments.at(2));
  } else if (arguments[0] == "--calibrate") {
    print_calibration(arguments.at(1), arguments.at(2));
  } else {
    print_decisions(arguments);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
