// write_logits MODEL INPUT OUTPUT: runs a model on the tensor "images" of a safetensors file, past all
// decoding.
#include <iostream>

#include "formats/safetensors.h"
#include "models/import/pretrained.h"
#include "runtime/device.h"
#include "runtime/predictor.h"

int main(int argc, char** argv) try {
  using namespace resnet;
  if (argc != 4) return 2;
  Predictor predictor(load_pretrained(argv[1]), open_device({.device = "cpu"}), DType::F32);
  const Tensor logits = predictor.run(read_safetensors(argv[2]).tensors.at("images")).logits;
  write_safetensors(argv[3], {}, {{"logits", logits.dtype(), logits.shape()}},
                    [&](const std::string&) -> const Tensor& { return logits; });
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
