#include "runtime/precision.h"

#include "core/dtype.h"
#include "core/notice.h"
#include "graph/quantization.h"
#include "io/text.h"

namespace resnet {
namespace {

void notice_if_not_faster(DType dtype, const Backend& backend) {
  if (!is_half(dtype) || backend.accelerates(dtype)) return;
  notice("{} gives right results on {}, but is not expected to be faster than fp32.",
         compute_type_name(dtype), backend.description());
}

/// A calibration scores the model anew, and its thresholds suit the type that it did that in.
DType last_scored_in(const CheckpointInfo& model) {
  return model.calibration.is_empty() ? model.scored_dtype : model.calibration.dtype;
}

}  // namespace

std::string compute_type_name(DType dtype) {
  if (dtype == DType::F32) return "fp32";
  return dtype == DType::F16 ? "fp16" : lower_ascii(name_of(dtype));
}

DType fastest_dtype(const Backend& backend) {
  const bool some_rank_gains_nothing = backend.group().any(!backend.accelerates(DType::BF16));
  return some_rank_gains_nothing ? DType::F32 : DType::BF16;
}

DType choose_dtype(std::optional<DType> asked, const Backend& backend) {
  const DType fastest = fastest_dtype(backend);  // even if unused, since another rank may have other flags
  if (asked) {
    notice_if_not_faster(*asked, backend);
  } else if (fastest == DType::BF16) {
    notice("Computing in bf16, which is the faster type here; --dtype fp32 gives float32.");
  }
  return asked.value_or(fastest);
}

DType choose_dtype(std::optional<DType> asked, const CheckpointInfo& model, const Backend& backend) {
  // Beside int8's rounding, that of bf16 in the other layers is small.
  if (asked || is_quantized(model.inference)) return choose_dtype(asked, backend);
  const DType fastest = fastest_dtype(backend);
  const DType scored = last_scored_in(model);
  if (scored == DType::F32) return DType::F32;
  if (scored == fastest) {
    notice("Computing in bf16, which the model was scored in; --dtype fp32 gives float32.");
    return scored;
  }
  notice(
      "Computing in fp32, although the model was scored in {0}; --dtype {0} gives the answers of those "
      "scores.",
      compute_type_name(scored));
  return DType::F32;
}

}  // namespace resnet
