#pragma once

#include <memory>
#include <string>
#include <utility>

#include "serve/budget.h"
#include "serve/options.h"

namespace google::protobuf {
class MessageLite;
}

/// These throw Refusal.
namespace resnet::serve {

using AnyMessage = google::protobuf::MessageLite;

/// A message of the type of `model`, in at most a few times --max_body_bytes of memory.
std::shared_ptr<const AnyMessage> parse_message(const std::string& bytes, const AnyMessage& model,
                                                const Limits& limits);

/// Also frees the bytes.
template <class Message>
std::shared_ptr<const Message> take_message(std::string& bytes, const Limits& limits) {
  return std::static_pointer_cast<const Message>(
      parse_message(std::exchange(bytes, {}), Message::default_instance(), limits));
}

/// Its bytes count in `memory`.
std::string serialized(const AnyMessage& message, Budget::Share& memory);

}  // namespace resnet::serve
