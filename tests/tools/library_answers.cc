// library_answers MODEL FILE...: prints for each file whether it is unknown, and then the classes that are
// present.
#include <fstream>
#include <iostream>
#include <sstream>

#include "resnet/classifier.h"

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const resnet::Classifier classifier(argv[1]);
  std::vector<resnet::Classification> results = classifier.classify_files({argv + 2, argv + argc - 1}, 1);
  std::ostringstream last;
  last << std::ifstream(argv[argc - 1], std::ios::binary).rdbuf();
  results.push_back(classifier.decide(last.str(), 1));
  for (const resnet::Classification& result : results) {
    std::cout << result.unknown;
    for (const int index : result.answer) std::cout << ' ' << index;
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
