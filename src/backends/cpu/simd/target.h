#pragma once

#include <string>
#include <vector>

namespace resnet::cpu {

/// The instruction sets that this build has kernels for and this processor runs, best first, such as
/// "avx512", "avx2", "sse4", "neon" and "portable".
std::vector<std::string> instruction_sets();

/// Makes every kernel in the process use one of `instruction_sets()`. Throws UsageError on another name.
void use_instruction_set(const std::string& name);

std::string instruction_set_in_use();

/// What the instruction set in use, and this processor, offer to products. All are false but on x86-64.
bool has_avx2();
bool has_vnni();
bool has_bf16_instructions();
/// For bf16 and for bytes, with the system's leave to use it.
bool has_amx();
bool is_made_by_amd();

/// The same on Arm.
bool has_sdot();
bool has_usdot();
bool has_bfmmla();

/// While one lives, this thread treats subnormal floats as zero. Weights that decay for ever reach them,
/// and some processors then take a hundred times as long.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  [[maybe_unused]] unsigned saved_ = 0;
};

}  // namespace resnet::cpu
