#include "models/family.h"

namespace resnet {
namespace {

class CustomArchitecture : public Architecture {
 public:
  CustomArchitecture(std::string name, ModelFunction function)
      : name_(std::move(name)), function_(std::move(function)) {}

  std::string_view family() const override { return {}; }
  std::string describe() const override { return name_; }
  std::string to_json() const override { return {}; }
  ModelFunction function(const TrainConfig& /*settings*/) const override { return function_; }

  // The function sizes its classifier by `ModelContext::classes`.
  ArchitecturePtr with_new_classifier(int /*classes*/, ClassifierInit /*init*/) const override {
    return std::make_shared<CustomArchitecture>(*this);
  }

 private:
  std::string name_;
  ModelFunction function_;
};

}  // namespace

ArchitecturePtr custom_architecture(const Model& model) {
  return std::make_shared<CustomArchitecture>(model.name, model.function);
}

}  // namespace resnet
