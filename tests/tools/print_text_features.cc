// Usage: print_text_features WEIGHTS CLASSES. Prints a line of numbers for each class.
#include <fmt/format.h>

#include "runtime/names/text_features.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const resnet::TextFeatures features =
      resnet::text_features(argv[1], resnet::parse_classes(argv[2]), resnet::Monitor());
  for (int64_t row = 0; row < features.rows.rows(); ++row)
    fmt::print("{}\n", fmt::join(features.rows[row], " "));
}
