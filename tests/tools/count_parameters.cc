// count_parameters IMAGE_SIZE CLASSES NAME...: prints each name that --model takes, with its number of
// parameters. No weights are made.
#include <iostream>

#include "models/family.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "resnet/error.h"

int main(int argc, char** argv) try {
  using namespace resnet;
  if (argc < 4) return 2;
  const int size = std::stoi(argv[1]);
  const int classes = std::stoi(argv[2]);
  for (const char* name : std::span(argv, argc).subspan(3)) {
    try {
      const ArchitecturePtr architecture =
          create_architecture({.settings = {.model = name}, .image_size = size, .classes = classes});
      const Graph graph = inference_graph(
          {architecture->function({}), {.classes = classes}, {DType::U8, {kBatch, size, size, 3}}});
      std::cout << name << ' ' << parameter_count(graph) << '\n';
    } catch (const UsageError& refusal) {
      std::cerr << refusal.what() << '\n';
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
