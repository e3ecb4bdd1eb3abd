#pragma once

#include "backends/cpu/plan.h"
#include "backends/cpu/simd/rows.h"

namespace resnet::cpu {

/// Notes in `step` what reading `source` touches.
void declare(Step& step, const Source& source);

/// Notes in `step` what `sink` touches, and gives it room for the sums of `parts` runs of rows.
/// Call it after declaring the sources.
void declare(Plan& plan, Step& step, Sink& sink, int64_t parts);

/// Each task calls this before it first finishes rows of `part`.
void clear_sums(const Sink& sink, int64_t part, Range channels);

/// Passes `source` straight to `sink`.
void add_row_copy(Plan& plan, const Source& source, Sink& sink);

/// Gathers `sink`'s sums over what `sink.out` already holds.
void add_row_sums(Plan& plan, Sink& sink);

}  // namespace resnet::cpu
