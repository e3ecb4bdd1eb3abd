#pragma once

#include "core/json.h"

namespace resnet {

/// Brings a checkpoint's description of its data to the form that `serialize_provenance` writes today.
/// Throws Json::exception if it is damaged.
void upgrade_data_record(Json& record);

}  // namespace resnet
