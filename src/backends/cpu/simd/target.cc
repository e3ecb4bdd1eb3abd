#include "backends/cpu/simd/target.h"

#include <hwy/targets.h>

#include "core/error.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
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

bool has_amx() {
  static const bool is_granted = [] {
    constexpr unsigned kBf16TileAndInt8 = 1U << 22 | 1U << 24 | 1U << 25;  // in EDX of leaf 7
    constexpr int kRequestPermission = 0x1023, kTileData = 18;             // of Linux's arch_prctl
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    return (edx & kBf16TileAndInt8) == kBf16TileAndInt8 &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return is_granted && target_in_use() == HWY_AVX3;
}

bool is_made_by_amd() { return __builtin_cpu_is("amd"); }

FlushSubnormals::FlushSubnormals() : saved_(_mm_getcsr()) {
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  _mm_setcsr(saved_ | kFlushResultsAndInputs);
}
FlushSubnormals::~FlushSubnormals() { _mm_setcsr(saved_); }
#else
bool has_vnni() { return false; }
bool has_bf16_instructions() { return false; }
bool has_amx() { return false; }
bool is_made_by_amd() { return false; }

// Other processors handle subnormals at full speed.
FlushSubnormals::FlushSubnormals() = default;
FlushSubnormals::~FlushSubnormals() = default;
#endif

#if HWY_ARCH_ARM_A64
bool has_sdot() { return instruction_set_in_use() == "neon" && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_usdot() { return has_sdot() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
bool has_bfmmla() { return has_sdot() && (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }
#else
bool has_sdot() { return false; }
bool has_usdot() { return false; }
bool has_bfmmla() { return false; }
#endif

}  // namespace resnet::cpu
