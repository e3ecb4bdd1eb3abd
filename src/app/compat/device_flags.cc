#include "app/compat/device_flags.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "runtime/device.h"

namespace resnet {
namespace {

void imply_device(std::string& device, const std::string& implied, const std::string& flag) {
  if (device != "auto" && device != implied)
    fail_usage("{} means the device {}, but other flags ask for {}; leave one out", flag, implied, device);
  device = implied;
}

// Safe to paste into a shell.
std::string shell_word(const std::string& text, const std::string& placeholder) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ':';
  };
  return !text.empty() && text[0] != '-' && std::ranges::all_of(text, plain) ? text : placeholder;
}

}  // namespace

void DeviceFlags::add_to(Flags& flags) {
  flags.heading("Device");
  flags.add("num_gpus", num_gpus_, "GPUs that share each batch; 0 means the cpu device, and -1 all of them.")
      .range(-1, 4096)
      .alias("ng");
  flags.add("use_tpu", use_tpu_, "Use this machine's TPU; with --nouse_tpu, a GPU or the processor.");
  flags.add("tpu", tpu_, "Use this machine's TPU, or print the steps to get one of this name.");
  flags.add("tpu_zone", tpu_zone_, "The zone in those steps.").alias("zone");
  flags
      .add("gcp_project", gcp_project_,
           "The Google Cloud project in those steps, and of a Bigtable instance.")
      .alias("project");
}

bool DeviceFlags::names_a_tpu() const { return !tpu_.empty() || !tpu_zone_.empty(); }

void DeviceFlags::require_local_tpu() const {
  if (machine_has_tpu()) {
    if (names_a_tpu() && tpu_ != "local")
      notice("using this machine's TPU; its name, zone and project are not looked up");
    return;
  }
  const std::string which =
      fmt::format("{} --zone {} --project {}", shell_word(tpu_ == "local" ? "" : tpu_, "NAME"),
                  shell_word(tpu_zone_, "ZONE"), shell_word(gcp_project_, "PROJECT"));
  notice("resnet runs on the TPU's own virtual machine. To get one:");
  notice(
      "  gcloud compute tpus tpu-vm create {} --accelerator-type v5litepod-8 --version v2-alpha-tpuv5-lite",
      which);
  notice("  gcloud compute tpus tpu-vm ssh {}", which);
  notice("and there, in a checkout of resnet:");
  notice("  scripts/build --xla && pip install libtpu");
  fail(
      "this machine has no TPU; run the command again on one, or leave out the TPU's flags and pass --device "
      "cpu");
}

std::string DeviceFlags::chosen_device(std::string device) const {
  if (lower_ascii(tpu_).starts_with("grpc://")) {
    fail_usage(
        "--tpu {}: TPU nodes, which had grpc:// addresses, are retired; run resnet on a TPU VM itself, with "
        "--device tpu",
        tpu_);
  }
  if (use_tpu_ == true) imply_device(device, "tpu", "--use_tpu");
  if (use_tpu_ == false && device == "tpu") fail_usage("--nouse_tpu contradicts --device tpu; leave one out");
  if (use_tpu_ != false && !tpu_.empty()) imply_device(device, "tpu", "--tpu");
  // On xla-cpu, virtual devices stand in for GPUs.
  if (num_gpus_ && device != "xla-cpu") {
    const bool beside_a_tpu = *num_gpus_ == 0 && device == "tpu";
    if (!beside_a_tpu)
      imply_device(device, *num_gpus_ == 0 ? "cpu" : "gpu", fmt::format("--num_gpus {}", *num_gpus_));
  }
  if (device == "auto" && use_tpu_ != false && names_a_tpu()) device = "tpu";
  if (device == "auto" && use_tpu_ == false && machine_has_tpu()) device = "cpu";
  if (device != "tpu" && names_a_tpu()) notice("--tpu and --tpu_zone have no effect without a TPU");
  return device;
}

void DeviceFlags::apply(DeviceConfig& config) const {
  config.device = chosen_device(config.device.value_or("auto"));
  if (num_gpus_ > 0) {
    if (config.num_cores && config.num_cores != num_gpus_) {
      fail_usage("--num_gpus {} and --num_cores {} both count the devices; leave one out", num_gpus_.value(),
                 *config.num_cores);
    }
    config.num_cores = num_gpus_;
  }
  if (config.device == "tpu") require_local_tpu();
}

void DeviceFlags::apply_project(DataConfig& config) const {
  const bool lacks_project =
      !config.bigtable_instance.value_or("").empty() && config.bigtable_project.value_or("").empty();
  if (lacks_project && !gcp_project_.empty()) config.bigtable_project = gcp_project_;
}

}  // namespace resnet
