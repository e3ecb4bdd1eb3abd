// The stand-in's one target.
#pragma once

#include <hwy/highway.h>

#include <vector>

namespace hwy {

struct StandInChoice {
  void Update(int64_t /*target*/) {}
};
inline StandInChoice GetChosenTarget() { return {}; }
inline void DisableTargets(int64_t /*targets*/) {}
inline std::vector<int64_t> SupportedAndGeneratedTargets() { return {HWY_TARGET}; }

}  // namespace hwy
