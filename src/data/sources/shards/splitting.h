#pragma once

#include "core/function_ref.h"
#include "data/sources/contents.h"

/// What all kinds of shards do with their splits. Each split must have its `keys`.
namespace resnet {

/// Takes the examples that miss their target for this reason out of `split`, and counts them.
int64_t remove_examples(DataSplit& split, Missing why);

/// For data with no validation split: moves a share of the training split there, chosen by content as with
/// class folders. For evaluation, that is the run's hold-out if the run trained on this data, and else all.
void hold_out(const DataRequest& request, Contents& contents);

/// Sets the test split to what `read` gives, less examples of an unknown class, if the request has a use for
/// it. Its faults are fatal only if it is to be scored.
void add_test_split(const DataRequest& request, Contents& contents, FunctionRef<DataSplit()> read);

void note_unlabelled(const Contents& contents);

}  // namespace resnet
