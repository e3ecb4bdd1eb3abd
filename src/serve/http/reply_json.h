#pragma once

#include <nlohmann/json.hpp>

#include "serve/reply_buffer.h"
#include "serve/service.h"

namespace resnet::serve {

/// JSON in the order given, whose fractions are floats: as a double, 0.1F would print as 0.10000000149011612.
using Reply =
    nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, float>;

std::string line_of(const Reply& reply);

/// One image's value, or its list of one for each class.
Reply output_of(const Predictions& predictions, const TaskOutput& output, size_t image);

/// Brackets around `count` texts, which are of much the same length.
void append_list(ReplyBuffer& reply, size_t count, FunctionRef<std::string(size_t index)> text_of);

}  // namespace resnet::serve
