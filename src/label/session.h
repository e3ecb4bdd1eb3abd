#pragma once

#include <functional>

#include "core/json.h"
#include "label/config.h"
#include "runtime/host.h"

/// The two forms of `resnet label`.
namespace resnet::label {

/// Serves the page on loopback until the host asks it to stop. A `port` of 0 means any free one. `ready` gets
/// the page's address. Returns the sheet's path if there is one by then. Throws Error.
std::optional<std::string> serve_page(const Config& config, int port, const Host& host,
                                      const std::function<void(const std::string& address)>& ready);

/// The "files" to label next, with their "guesses" and the "score" so far. It writes no sheet. Throws Error,
/// and Interrupted.
OrderedJson next_to_label(const Config& config, int64_t count, const Host& host);

}  // namespace resnet::label
