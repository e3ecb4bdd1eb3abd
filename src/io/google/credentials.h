#pragma once

#include <map>
#include <string>

namespace resnet::cloud {

/// The headers that authorise a request under Application Default Credentials, by lower-case name. Empty if
/// there are no credentials. The token is renewed before it expires. Safe from any thread; throws IoError.
std::map<std::string, std::string> authorization_headers();

/// Makes the next call get a new token, since a service has refused this one.
void forget_access_token();

}  // namespace resnet::cloud
