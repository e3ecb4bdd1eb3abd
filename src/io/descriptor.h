#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

/// Local files by their descriptors, for the rest of this folder.
namespace resnet {

/// Throws an IoError such as "PATH: cannot ACTION: No space left on device; free some space", or
/// OutOfResources if the fault is the process's own.
[[noreturn]] void fail_io(const std::string& path, std::string_view action, int code = errno);

void write_all(int descriptor, std::string_view bytes, const std::string& path);

/// An open file that closes with its scope, unless released.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, std::string_view action)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) fail_io(path, action);
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace resnet
