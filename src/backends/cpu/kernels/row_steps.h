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

/// A Plain source that holds all of `source`.
Source add_stored_copy(Plan& plan, const Source& source, Element element);

/// Gathers `sink`'s sums over what `sink.out` already holds.
void add_row_sums(Plan& plan, Sink& sink);

/// Adds up the Total sums that `sink` gathered.
void add_channel_totals(Plan& plan, const Sink& sink, Buffer* totals);

/// Sums `x`, times `factor` if there is one, over each image's rows. `sums` is [images, channels].
void add_image_sums(Plan& plan, const Source& x, const Source& factor, Buffer* sums);

}  // namespace resnet::cpu
