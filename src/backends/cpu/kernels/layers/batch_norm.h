#pragma once

#include "backends/cpu/simd/rows.h"

// Batch norm's arithmetic on channels. Its work on pixels is done by Sources and Sinks.
namespace resnet::cpu {

struct Norm {
  Buffer* gamma = nullptr;
  Buffer* beta = nullptr;
  Buffer* mean = nullptr;
  Buffer* variance = nullptr;
  double epsilon = 0;
};

/// Fills `norm`'s mean and variance from the moments that `sink` gathered, and returns an Affine Source's
/// coefficients.
Buffer* add_batch_statistics(Plan& plan, const Sink& sink, const Norm& norm);

/// Returns an Affine Source's coefficients for given statistics, and the shift alone in `shift`.
Buffer* add_norm_coefficients(Plan& plan, const Norm& norm, Buffer* shift);

enum class Statistics { OfBatch, Held };

/// Fills `dgamma` and `dbeta` from the sums that `sink` gathered, and returns a NormGrad Source's
/// coefficients. Under held statistics they are an Affine Source's too.
Buffer* add_norm_gradients(Plan& plan, const Sink& sink, const Norm& norm, Statistics statistics,
                           Buffer* dgamma, Buffer* dbeta);

}  // namespace resnet::cpu
