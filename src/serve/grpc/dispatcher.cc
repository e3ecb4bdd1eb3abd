// Calls are taken as bytes, since gRPC would inflate a message without a limit, and before we see the token.
#include "serve/grpc/dispatcher.h"

#include <algorithm>
#include <list>

#include "io/inflate.h"
#include "io/text.h"
#include "serve/grpc/methods.h"
#include "serve/refusal.h"
#include "serve/workers.h"

namespace resnet::serve {
namespace {

std::string_view authorization_of(const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) return {};
  return {header->second.data(), header->second.size()};
}

Deadline deadline_of(const grpc::ServerContext& context) {
  if (context.deadline() == std::chrono::system_clock::time_point::max()) return kNoDeadline;
  return deadline_in(Seconds(context.deadline() - std::chrono::system_clock::now()).count());
}

std::string take_bytes(grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) refuse(Code::InvalidArgument, "the call has no request");
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  buffer.Clear();
  return bytes;
}

void hold(Budget::Share& memory, int64_t bytes) {
  if (memory.try_add(bytes)) return;
  refuse(Code::ResourceExhausted, "the messages in hand have reached --max_buffered_bytes; try again soon");
}

// No request begins as gzip or zlib does: their first byte would be a field that it lacks.
std::string inflated(std::string message, const Limits& limits, Budget::Share& memory) {
  if (!looks_compressed(message)) return message;
  const int64_t size = inflated_size(message, limits.max_body_bytes);
  if (size > limits.max_body_bytes)
    refuse(Code::ResourceExhausted, "the message passes the {} bytes of --max_body_bytes",
           limits.max_body_bytes);
  hold(memory, std::max<int64_t>(size - memory.held(), 0));
  return inflate_bytes(message, size);
}

struct Call {
  explicit Call(Budget& buffered) : memory(buffered) {}

  enum class Stage { Awaited, Reading, Answering };
  Stage stage = Stage::Awaited;
  std::list<Call>::iterator place;
  std::atomic<Deadline> cancelled_at = kNoDeadline;  // while it waits for its client
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  const Method* method = nullptr;
  grpc::ByteBuffer request;
  Budget::Share memory;
};

// One thread moves each call on from stage to stage, and workers answer.
class Dispatcher {
 public:
  Dispatcher(Service& service, grpc::AsyncGenericService& source, grpc::ServerCompletionQueue& queue)
      : service_(service), source_(source), queue_(queue) {}

  void run() {
    constexpr std::chrono::milliseconds kSweepPeriod(200);
    await_call();
    for (auto next_sweep = std::chrono::system_clock::now(); !calls_.empty();) {
      void* call = nullptr;
      bool succeeded = false;
      if (queue_.AsyncNext(&call, &succeeded, next_sweep) == grpc::CompletionQueue::GOT_EVENT)
        move_on(*static_cast<Call*>(call), succeeded);
      if (std::chrono::system_clock::now() < next_sweep) continue;
      for (Call& each : calls_) {
        if (Clock::now() >= each.cancelled_at.load()) each.context.TryCancel();
      }
      next_sweep = std::chrono::system_clock::now() + kSweepPeriod;
    }
  }

 private:
  void await_call() {
    Call& call = calls_.emplace_front(buffered_);
    call.place = calls_.begin();
    source_.RequestCall(&call.context, &call.stream, &queue_, &queue_, &call);
  }

  void move_on(Call& call, bool succeeded) {
    if (call.stage == Call::Stage::Awaited && succeeded) {
      await_call();
      or_refuse(call, [&] { admit(call); });
    } else if (call.stage == Call::Stage::Reading) {
      call.stage = Call::Stage::Answering;
      call.cancelled_at = kNoDeadline;
      or_refuse(call, [&] { hand_to_worker(call); });
    } else {
      calls_.erase(call.place);
    }
  }

  void admit(Call& call) {
    call.method = &method_named(call.context.method());
    if (!call.method->is_probe) service_.authorize(authorization_of(call.context));
    if (std::ssize(calls_) - 1 > limits_.max_connections)
      refuse(Code::ResourceExhausted, "all --max_connections have calls in hand; try again soon");
    call.stage = Call::Stage::Reading;
    call.cancelled_at = deadline_in(limits_.request_timeout);
    call.stream.Read(&call.request, &call);
  }

  void hand_to_worker(Call& call) {
    hold(call.memory, static_cast<int64_t>(call.request.Length()));
    workers_.run([this, &call] { or_refuse(call, [&] { answer(call); }); });
  }

  void answer(Call& call) {
    if (!call.method->is_probe) service_.await_models(limits_.request_timeout);
    const grpc::Slice reply(call.method->answer(service_,
                                                inflated(take_bytes(call.request), limits_, call.memory),
                                                {call.memory, deadline_of(call.context)}));
    call.memory.keep_at_most(static_cast<int64_t>(reply.size()));
    service_.telemetry().count_request("grpc", grpc::OK);
    call.cancelled_at = deadline_in(limits_.request_timeout);
    call.stream.WriteAndFinish(grpc::ByteBuffer(&reply, 1), {}, grpc::Status::OK, &call);
  }

  void or_refuse(Call& call, FunctionRef<void()> work) {
    grpc::Status status;
    try {
      return work();
    } catch (const Refusal& refusal) {
      status = {static_cast<grpc::StatusCode>(refusal.code()), to_utf8(refusal.what())};
    } catch (const std::exception& error) {
      status = {grpc::INTERNAL, to_utf8(error.what())};
    }
    service_.telemetry().count_request("grpc", status.error_code());
    call.stage = Call::Stage::Answering;
    call.cancelled_at = deadline_in(limits_.request_timeout);
    call.stream.Finish(status, &call);
  }

  Service& service_;
  const Limits& limits_ = service_.options().limits;
  grpc::AsyncGenericService& source_;
  grpc::ServerCompletionQueue& queue_;
  Budget buffered_{limits_.buffered_bytes()};
  std::list<Call> calls_;  // the one that is awaited comes first
  Workers workers_{limits_};
};

}  // namespace

void dispatch_calls(Service& service, grpc::AsyncGenericService& calls, grpc::ServerCompletionQueue& queue) {
  Dispatcher(service, calls, queue).run();
  // gRPC aborts if anything is begun on a queue that has been shut down, so no other thread may do that.
  queue.Shutdown();
  void* call = nullptr;
  for (bool succeeded = false; queue.Next(&call, &succeeded);) continue;
}

}  // namespace resnet::serve
