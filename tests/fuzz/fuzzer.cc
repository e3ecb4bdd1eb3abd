// libFuzzer's entry. RESNET_FUZZ_TARGET names the parser.
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"
#include "resnet/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const resnet::FuzzTarget target = resnet::fuzz_targets().at(std::getenv("RESNET_FUZZ_TARGET"));
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const resnet::Error&) {
    return 0;
  }
  return 0;
}
