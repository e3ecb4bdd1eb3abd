#pragma once

#include "resnet/scope.h"

/// Stochastic depth (Huang et al. 2016), which timm calls drop path.
namespace resnet {

/// The rate of block `index`, counted from 0. It rises in a straight line from 0 to `last_rate`.
double drop_path_rate(double last_rate, int index, int blocks);

/// While `scope.training()`, zeroes the residual `branch` of each example with the chance `rate`, and scales
/// the others so that the expected value stays.
Value drop_path(const Scope& scope, Value branch, double rate);

}  // namespace resnet
