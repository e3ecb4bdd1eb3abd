#pragma once

#include "serve/options.h"

namespace resnet::serve {

/// How many file descriptors the clients of each protocol may hold.
struct DescriptorShares {
  int64_t rest = 0;
  int64_t grpc = 0;
};

/// Raises the process's limit as far as it goes, and shares out what loading a model does not need. Throws
/// Error if that is too little.
DescriptorShares share_descriptors(const Options& options);

}  // namespace resnet::serve
