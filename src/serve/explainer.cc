#include "serve/explainer.h"

#include <malloc.h>

#include "io/file.h"
#include "runtime/heat_maps.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

uint64_t version_of(const std::string& path) { return file_info(path).value_or(FileInfo()).version; }

}  // namespace

Explainer::Explainer(std::string path, DeviceOptions device)
    : path_(std::move(path)), device_(std::move(device)), file_version_(version_of(path_)) {}

std::string Explainer::draw(const Example& example, int index) {
  constexpr double kKeptSeconds = 60;
  constexpr int kLongestSide = 1024;
  const std::scoped_lock lock(turn_);
  if (!predictor_ && version_of(path_) != file_version_)
    refuse(Code::FailedPrecondition,
           "the model's file has changed since it was loaded; restart the server for heat maps");
  try {
    if (!predictor_)
      predictor_ = std::make_unique<Predictor>(read_checkpoint(path_), open_device(device_), DType::F32);
    kept_until_ = deadline_in(kKeptSeconds);
    return make_heat_map(*predictor_, example, index, kLongestSide).jpeg;
  } catch (const Error& error) {
    refuse(Code::FailedPrecondition, "{}", error.what());
  }
}

void Explainer::free_if_unused() {
  const std::unique_lock lock(turn_, std::try_to_lock);
  if (!lock || !predictor_ || Clock::now() < kept_until_) return;
  predictor_.reset();
  malloc_trim(0);
}

}  // namespace resnet::serve
