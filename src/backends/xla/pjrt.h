#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/group.h"
#include "graph/node.h"

struct PJRT_Api;
struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_Event;
struct PJRT_LoadedExecutable;

/// PJRT's C interface with ownership and exceptions. Every failure is an Error with the plugin's message.
namespace resnet::xla {

/// Each of these keeps its client alive.
using Buffer = std::shared_ptr<PJRT_Buffer>;
using Event = std::shared_ptr<PJRT_Event>;
using Executable = std::shared_ptr<PJRT_LoadedExecutable>;

using PluginOptions = std::map<std::string, std::variant<bool, int64_t, float, std::string, Shape>>;

/// Loads and initialises a plugin, once for each file. It stays loaded.
const PJRT_Api* load_plugin(const std::string& path);

/// What the compiler says that a program needs on each device, in bytes.
struct MemoryNeed {
  int64_t arguments = 0;
  int64_t results = 0;  ///< beside those that take an argument's place
  int64_t temporaries = 0;
  int64_t code = 0;

  int64_t total() const { return arguments + results + temporaries + code; }
};

/// `options` is a serialised CompileOptionsProto.
struct Source {
  std::string_view stablehlo, options;
};

/// Compiles for devices that need not be here, such as "v4:2x2x1". Nothing can be run.
MemoryNeed compile_for_topology(const PJRT_Api* api, const std::string& topology,
                                const PluginOptions& options, const Source& source);

/// Elements in host memory. With no `byte_strides` they are row-major.
struct HostView {
  const std::byte* data = nullptr;
  Type type;
  Shape byte_strides;
};

/// A plugin's devices on this machine. A replica's number is that of its device.
class Client {
 public:
  /// With several ranks, the plugins find each other through `group`'s store.
  Client(const PJRT_Api* api, const PluginOptions& options, Group& group = solo());

  /// Such as "cpu", "cuda" or "tpu".
  std::string platform() const;
  std::string platform_version() const;
  int device_count() const { return static_cast<int>(devices_.size()); }
  int device_id(int device) const;
  /// Such as "NVIDIA H100 80GB HBM3".
  std::string device_kind() const;
  /// A text attribute of the first device, such as "compute_capability". Empty if it has none of that name.
  std::string device_attribute(std::string_view name) const;
  /// Of the first device, if the plugin says.
  std::optional<int64_t> memory_limit() const;

  struct Upload {
    Buffer buffer;
    Event done;  ///< the host's elements must stay as they are until then
  };
  Upload upload(const HostView& view, int device) const;
  /// Starts to copy a buffer out in row-major order. `out` must last until the event.
  Event download(const Buffer& buffer, size_t rank, std::span<std::byte> out) const;
  void wait(const Event& event) const;

  Executable compile(const Source& source) const;
  std::string serialize(const Executable& executable) const;
  Executable deserialize(std::string_view bytes) const;
  std::optional<MemoryNeed> memory_need(const Executable& executable) const;

  struct Launch {
    std::vector<std::vector<Buffer>> results;  ///< by replica
    std::vector<Event> done;
  };
  /// Returns at once. `arguments` are by replica, and the donated ones among them become unusable.
  Launch launch(const Executable& executable, const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                size_t result_count) const;

 private:
  Buffer own(PJRT_Buffer* buffer) const;
  Event own(PJRT_Event* event) const;
  Executable own(PJRT_LoadedExecutable* executable) const;

  const PJRT_Api* api_;
  std::shared_ptr<PJRT_Client> client_;
  std::vector<PJRT_Device*> devices_;
};

}  // namespace resnet::xla
