#include "serve/grpc/messages.h"

#include <google/protobuf/arena.h>
#include <google/protobuf/message_lite.h>

#include "serve/refusal.h"
#include "serve/reply_buffer.h"

namespace resnet::serve {
namespace {

// An arena's allocator takes no context.
thread_local int64_t bytes_left = 0;

void* allocate_within_limit(size_t bytes) {
  bytes_left -= static_cast<int64_t>(bytes);
  if (bytes_left < 0) refuse(Code::ResourceExhausted, "once parsed, the message passes --max_body_bytes");
  return ::operator new(bytes);
}

}  // namespace

// Two bytes on the wire can be a hundred in memory.
std::shared_ptr<const AnyMessage> parse_message(const std::string& bytes, const AnyMessage& model,
                                                const Limits& limits) {
  // A list that doubles leaves its earlier copies in the arena.
  constexpr int64_t kTimesTheBody = 4, kLeastBytes = 1 << 20;
  bytes_left = kTimesTheBody * limits.max_body_bytes + kLeastBytes;
  google::protobuf::ArenaOptions options;
  options.block_alloc = allocate_within_limit;
  options.block_dealloc = [](void* block, size_t /*bytes*/) { ::operator delete(block); };
  const auto arena = std::make_shared<google::protobuf::Arena>(options);
  AnyMessage* const message = model.New(arena.get());
  if (!message->ParseFromString(bytes)) refuse(Code::InvalidArgument, "the request cannot be parsed");
  return {arena, message};
}

std::string serialized(const AnyMessage& message, Budget::Share& memory) {
  hold_for_reply(memory, static_cast<int64_t>(message.ByteSizeLong()));
  return message.SerializeAsString();
}

}  // namespace resnet::serve
