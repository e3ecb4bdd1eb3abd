#include "serve/http/reply_json.h"

#include "io/text.h"

namespace resnet::serve {
namespace {

Reply cell_of(double value, TaskOutput::Type type) {
  if (type == TaskOutput::Type::Flag) return value != 0;
  if (type == TaskOutput::Type::Class) return static_cast<int64_t>(value);
  return static_cast<float>(value);
}

}  // namespace

std::string line_of(const Reply& reply) { return reply.dump() + "\n"; }

Reply output_of(const Predictions& predictions, const TaskOutput& output, size_t image) {
  const OutputValues& values = predictions.images[image].values;
  Reply row = Reply::array();
  if (output.type == TaskOutput::Type::Name) {
    for (const std::string_view name : spelled(output, values, predictions.servable->model().classes))
      row.push_back(to_utf8(name));
  } else {
    for (const double value : values.at(output.name)) row.push_back(cell_of(value, output.type));
  }
  return output.for_each_class ? std::move(row) : std::move(row[0]);
}

void append_list(ReplyBuffer& reply, size_t count, FunctionRef<std::string(size_t index)> text_of) {
  constexpr size_t kSpareOneIn = 8;
  for (size_t index = 0; index < count; ++index) {
    const std::string text = (index == 0 ? "[" : ",") + text_of(index);
    // A reply that has no room is thus refused before the work, and one that has is seldom copied.
    if (index == 0) reply.reserve(reply.size() + count * text.size() + count * text.size() / kSpareOneIn);
    reply.append(text);
  }
  reply.append("]");
}

}  // namespace resnet::serve
