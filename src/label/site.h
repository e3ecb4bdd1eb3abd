#pragma once

#include "label/actions.h"
#include "serve/http/http.h"

namespace resnet::label {

/// The page, its pictures and its actions, all below a secret path. Another site in the same browser does not
/// know that path, and is refused by `Host` and `Origin` besides. The references must outlive it.
class Site : public serve::HttpHandler {
 public:
  Site(Actions& actions, const FeatureFeed& feed);

  /// "/TOKEN/"
  const std::string& root() const { return root_; }

  std::optional<serve::HttpResponse> screen(const serve::HttpRequest& request) override;
  serve::HttpResponse answer(serve::HttpRequest request, serve::Budget::Share& memory) override;
  serve::HttpResponse reject(int status, std::string_view cause) override;

 private:
  serve::HttpResponse get(std::string_view path);

  Actions& actions_;
  const FeatureFeed& feed_;
  std::string root_;
};

}  // namespace resnet::label
