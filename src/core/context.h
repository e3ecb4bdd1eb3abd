#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace resnet {

enum class Severity {
  Notice,   ///< every rank of a job says the same
  Warning,  ///< no other rank may have seen it
};

/// What one call of the library hands down to all the code that works for it. Each thread has its own, so
/// two calls in one process share nothing.
struct Context {
  /// Hears the lines of core/notice.h, from any thread. Without it they are dropped.
  std::function<void(Severity severity, std::string_view line)> on_notice;
  /// The folder for all caches. Empty means the user's usual one.
  std::string cache_dir;
};

/// This thread's. Empty outside any `ContextScope`.
Context current_context();

/// Makes a context this thread's for as long as it lives.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context context_;
  const Context* outer_;
};

/// `work`, bound to the caller's context. Every thread that the library starts runs such a function.
template <class Work>
auto in_current_context(Work work) {
  return [context = current_context(), work = std::move(work)](auto&&... arguments) mutable {
    const ContextScope scope(context);
    return work(std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace resnet
