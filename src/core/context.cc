#include "core/context.h"

namespace resnet {
namespace {

thread_local const Context* innermost = nullptr;

}  // namespace

Context current_context() { return innermost != nullptr ? *innermost : Context(); }

ContextScope::ContextScope(Context context)
    : context_(std::move(context)), outer_(std::exchange(innermost, &context_)) {}

ContextScope::~ContextScope() { innermost = outer_; }

}  // namespace resnet
