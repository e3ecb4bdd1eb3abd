#include "backends/cpu/simd/products/micro_kernels.h"

#include <algorithm>

#include "backends/cpu/simd/products/amx_product.h"
#include "backends/cpu/simd/products/instructions.h"
#include "backends/cpu/simd/products/kernel_trials.h"
#include "backends/cpu/simd/target.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

using enum Element;

bool anywhere() { return true; }

constexpr MicroKernel untried(MicroKernel kernel) {
  kernel.is_untried = true;
  return kernel;
}

// The costs of those that are untried come from the makers' figures, with room for what feeds them.
constexpr MicroKernel kMicroKernels[] = {
    // name, operand, depth unit, tile rows, cost, where it runs, product
    {"float32", F32, 1, kTileRows, 1, anywhere, multiply_floats},

    untried({"tdpbf16ps", BF16, 2, kAmxRows, 0.125, has_amx, multiply_bf16_tiles}),
    untried({"bfmmla", BF16, 2, kTileRows, 0.4, has_bfmmla, multiply_bf16_matrices}),
    {"vdpbf16ps", BF16, 2, kTileRows, 0.5, has_bf16_instructions, multiply_bf16_pairs},
    {"portable bf16", BF16, 2, kTileRows, 0.5, anywhere, multiply_bf16_portably},

    {"vpdpwssd", I16, 2, kTileRows, 0.5, has_vnni, multiply_words_with_vnni},
    {"vpmaddwd", I16, 2, kTileRows, 0.55, has_avx2, multiply_word_pairs},
    {"portable int16", I16, 2, kTileRows, 0.55, anywhere, multiply_words_portably},

    untried({"tdpbusd", U8, kQuadSpan, kAmxRows, 0.0625, has_amx, multiply_byte_tiles}),
    untried({"usdot", U8, kQuadSpan, kTileRows, 0.25, has_usdot, multiply_bytes_with_usdot}),
    untried({"sdot", U8, kQuadSpan, kTileRows - 1, 0.3, has_sdot, multiply_bytes_with_sdot}),
    {"vpdpbusd", U8, kQuadSpan, kTileRows, 0.25, has_vnni, multiply_bytes_with_vnni},
    {"vpmaddubsw", U8, kQuadSpan, 4, 0.5, has_avx2, multiply_byte_quads, is_within_quad_limit},
    {"portable int8", U8, kQuadSpan, 4, 0.5, anywhere, multiply_bytes_portably},
};

}  // namespace

std::span<const MicroKernel> micro_kernels() { return kMicroKernels; }

const MicroKernel& micro_kernel(Element operand) {
  static KernelTrials trials;
  return *std::ranges::find_if(kMicroKernels, [&](const MicroKernel& row) {
    return row.operand == operand && row.runs_here() && trials.allow(row, portable_twin(operand));
  });
}

const MicroKernel& portable_twin(Element operand) {
  return *std::ranges::find(std::rbegin(kMicroKernels), std::rend(kMicroKernels), operand,
                            &MicroKernel::operand);
}

// Intel's processors start one vdpbf16ps in the time of four multiply-adds of floats, and AMD's in that of
// one.
bool bf16_products_are_faster() {
  const MicroKernel& best = micro_kernel(BF16);
  return best.multiply == multiply_bf16_pairs ? is_made_by_amd() : &best != &portable_twin(BF16);
}

}  // namespace resnet::cpu
