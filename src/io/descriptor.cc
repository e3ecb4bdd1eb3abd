#include "io/descriptor.h"

#include <fmt/core.h>

#include <system_error>

#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

std::string_view way_out(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR: return "; check the path";
    case EACCES:
    case EPERM:
    case EROFS: return "; change its permissions or use another place";
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return "; free some space or use another disk";
    case EMFILE:
    case ENFILE: return "; raise the limit with `ulimit -n`, or lower --loader_threads";
    case ENOMEM: return "; free some memory, or lower --loader_threads";
    default: return "";
  }
}

}  // namespace

void fail_io(const std::string& path, std::string_view action, int code) {
  const std::string message =
      fmt::format("{}: cannot {}: {}{}", path, action, std::generic_category().message(code), way_out(code));
  if (code == EMFILE || code == ENFILE || code == ENOMEM) throw OutOfResources(message);
  throw IoError(message);
}

void write_all(int descriptor, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail_io(path, "write");
    }
  }
}

}  // namespace resnet
