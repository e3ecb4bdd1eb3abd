#include "serve/reply_buffer.h"

#include "serve/refusal.h"

namespace resnet::serve {

void hold_for_reply(Budget::Share& memory, int64_t bytes) {
  constexpr int64_t kFreeBytes = 8 << 10;
  if (bytes <= kFreeBytes || memory.try_add(bytes)) return;
  if (memory.could_add(bytes))
    refuse(Code::ResourceExhausted,
           "the bodies and replies in hand have reached --max_buffered_bytes; try again soon");
  refuse(Code::InvalidArgument,
         "the reply would pass --max_buffered_bytes; send fewer images, or ask for fewer classes");
}

// The old and the new memory are both there for a moment.
void ReplyBuffer::reserve(size_t size) {
  if (size <= bytes_.capacity()) return;
  const int64_t before = memory_.held();
  hold_for_reply(memory_, static_cast<int64_t>(size));
  std::string larger;
  larger.reserve(size);
  bytes_.swap(larger.append(bytes_));
  const int64_t added = memory_.held() - before;
  memory_.keep_at_most(memory_.held() - std::exchange(held_, added));
}

void ReplyBuffer::append(std::string_view bytes) {
  if (const size_t needed = size() + bytes.size(); needed > bytes_.capacity())
    reserve(std::max(needed, size() + size() / 2));
  bytes_ += bytes;
}

std::string ReplyBuffer::ending_with(std::string_view bytes) && {
  append(bytes);
  return std::move(bytes_);
}

}  // namespace resnet::serve
