#pragma once

#include <string>
#include <string_view>

#include "serve/budget.h"

namespace resnet::serve {

/// Counts memory that a reply is about to take. Throws Refusal if there is no room. A few kilobytes are not
/// counted, so that small replies always go out.
void hold_for_reply(Budget::Share& memory, int64_t bytes);

/// The bytes of a reply, which count in `memory` before they are allocated. Its calls throw Refusal.
class ReplyBuffer {
 public:
  explicit ReplyBuffer(Budget::Share& memory) : memory_(memory) {}

  size_t size() const { return bytes_.size(); }
  void reserve(size_t size);
  void append(std::string_view bytes);
  std::string ending_with(std::string_view bytes) &&;

 private:
  Budget::Share& memory_;
  std::string bytes_;
  int64_t held_ = 0;
};

}  // namespace resnet::serve
