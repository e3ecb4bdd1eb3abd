#include "backends/cpu/simd/target.h"

#include <hwy/targets.h>

#include "core/error.h"

#if HWY_ARCH_X86
#include <xmmintrin.h>
#endif

namespace resnet::cpu {
namespace {

std::string target_name(int64_t target) {
  if (target == HWY_AVX3) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  if (target == HWY_SSE4) return "sse4";
  if (target == HWY_NEON) return "neon";
#ifdef HWY_NEON_WITHOUT_AES
  if (target == HWY_NEON_WITHOUT_AES) return "neon";
#endif
  return "portable";
}

// Asked once, before any limit is set. A lower bit is a better target.
const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

int64_t chosen_target = 0;

int64_t target_in_use() { return chosen_target != 0 ? chosen_target : usable_targets()[0]; }

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (int64_t target : usable_targets()) names.push_back(target_name(target));
  return names;
}

void use_instruction_set(const std::string& name) {
  std::string known;
  for (int64_t target : usable_targets()) {
    known += (known.empty() ? "" : ", ") + target_name(target);
    if (target_name(target) != name) continue;
    chosen_target = target;
    hwy::DisableTargets(target - 1);
    // Asking for the supported targets again would otherwise undo the choice in some Highway releases.
    hwy::GetChosenTarget().Update(target);
    return;
  }
  fail_usage("the instruction set '{}' is not available on this processor; choose from {}", name, known);
}

std::string instruction_set_in_use() { return target_name(target_in_use()); }

bool has_avx2() { return target_in_use() == HWY_AVX2 || target_in_use() == HWY_AVX3; }

#if HWY_ARCH_X86
bool has_vnni() {
  if (target_in_use() == HWY_AVX3) return __builtin_cpu_supports("avx512vnni");
  return target_in_use() == HWY_AVX2 && __builtin_cpu_supports("avxvnni");
}

bool has_bf16_instructions() { return target_in_use() == HWY_AVX3 && __builtin_cpu_supports("avx512bf16"); }
bool is_made_by_amd() { return __builtin_cpu_is("amd"); }

FlushSubnormals::FlushSubnormals() : saved_(_mm_getcsr()) {
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  _mm_setcsr(saved_ | kFlushResultsAndInputs);
}
FlushSubnormals::~FlushSubnormals() { _mm_setcsr(saved_); }
#else
bool has_vnni() { return false; }
bool has_bf16_instructions() { return false; }
bool is_made_by_amd() { return false; }

// Other processors handle subnormals at full speed.
FlushSubnormals::FlushSubnormals() = default;
FlushSubnormals::~FlushSubnormals() = default;
#endif

}  // namespace resnet::cpu
