#pragma once

#include "backends/cpu/simd/products/product.h"

// Lets the assembler take instructions that only some Arm processors have. It holds for the rest of the file,
// so it also names what the compiler may have been told to use.
#define RESNET_NEWER_ARM ".arch armv8.6-a+crypto+sve2\n\t"

// The product with each instruction. micro_kernels.cc says where each may be called.
namespace resnet::cpu {

void multiply_floats(const Product& product, Lookahead& lookahead);

void multiply_bf16_tiles(const Product& product, Lookahead& lookahead);
void multiply_bf16_matrices(const Product& product, Lookahead& lookahead);
void multiply_bf16_pairs(const Product& product, Lookahead& lookahead);
void multiply_bf16_portably(const Product& product, Lookahead& lookahead);

void multiply_words_with_vnni(const Product& product, Lookahead& lookahead);
void multiply_word_pairs(const Product& product, Lookahead& lookahead);
void multiply_words_portably(const Product& product, Lookahead& lookahead);

void multiply_byte_tiles(const Product& product, Lookahead& lookahead);
void multiply_bytes_with_usdot(const Product& product, Lookahead& lookahead);
void multiply_bytes_with_sdot(const Product& product, Lookahead& lookahead);
void multiply_bytes_with_vnni(const Product& product, Lookahead& lookahead);
void multiply_byte_quads(const Product& product, Lookahead& lookahead);
void multiply_bytes_portably(const Product& product, Lookahead& lookahead);

/// Whether `multiply_byte_quads` is exact for a block of b: see graph/quantization.h.
bool is_within_quad_limit(const float* block, int64_t depth);

/// Runs nothing but independent multiply-adds of floats on one thread, and returns how many operations that
/// was.
double run_peak_arithmetic(int64_t rounds);

}  // namespace resnet::cpu
