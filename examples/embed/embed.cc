// Classifies an image with an exported model: embed EXPORT IMAGE
#include <resnet/classifier.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw resnet::UsageError("usage: embed EXPORT IMAGE");
  const resnet::Classifier model(argv[1]);
  for (const resnet::Prediction& guess : model.classify_file(argv[2], 3))
    std::cout << guess.label << '\t' << guess.probability << '\n';
} catch (const resnet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
