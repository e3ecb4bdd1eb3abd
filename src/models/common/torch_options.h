#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "models/common/activation.h"
#include "models/import/torch_config.h"

namespace resnet {

/// The options that a network was made with: timm's "model_args", or all of transformers' config.
/// Each `read` leaves its field alone unless the option is there, and throws if it is of another type.
class TorchOptions {
 public:
  explicit TorchOptions(const TorchConfig& config);

  bool has(const char* key) const;
  void read(const char* key, bool& field);
  void read(const char* key, int& field);
  void read(const char* key, double& field);
  void read(const char* key, std::string& field);
  void read(const char* key, Activation& field);
  /// For a layer scale, which null turns off.
  void read_or_zero(const char* key, double& field);
  /// Refuses an image size of two sides that differ.
  void require_square(const char* key);

  /// timm's pooling, which is `usual` unless an option changes it.
  std::string global_pool(const std::string& usual);
  /// For timm's convolutional networks: refuses any pooling but the mean.
  void require_average_pool();

  /// Refuses any of timm's options that was not read, unless it is about training alone or is one of `sizes`,
  /// which the weights show.
  void refuse_unread(std::initializer_list<std::string_view> sizes) const;
  [[noreturn]] void refuse(const std::string& key) const;

 private:
  template <class T>
  void read_value(const char* key, T& field);

  const TorchConfig& config_;
  const Json& options_;
  std::set<std::string> read_;
};

/// The Error for weights of `what`, such as "a ViT", that came without a config. `example` is a timm name.
[[noreturn]] void require_config(const std::string& path, std::string_view what, std::string_view example);

}  // namespace resnet
