#include "app/device_flags.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"

namespace resnet {
namespace {

void imply_device(DeviceOptions& options, const std::string& device, const std::string& flag) {
  if (options.device != "auto" && options.device != device) {
    fail_usage("{} means the device {}, but other flags ask for {}; leave one out", flag, device,
               options.device);
  }
  options.device = device;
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
  flags.add("device", options_.device, "Where to compute; auto takes a TPU or GPU whose plugin is installed.")
      .choices({"auto", "cpu", "gpu", "tpu", "xla-cpu"})
      .prominent();
  flags.add("threads", options_.threads, "Threads of the cpu and xla-cpu devices; 0 means every core.")
      .range(0, 4096)
      .alias("intra_op_parallelism_threads")
      .alias("intra");
  flags.add("num_gpus", num_gpus_, "GPUs that share each batch; 0 means the cpu device, and -1 all of them.")
      .range(-1, 4096)
      .alias("ng");
  flags.add("num_cores", num_cores_, "TPU cores, or other devices, that share each batch; by default all.")
      .range(1, 4096);
  flags.add("use_tpu", use_tpu_, "Use this machine's TPU; with --nouse_tpu, a GPU or the processor.");
  flags.add("tpu", tpu_, "Use this machine's TPU, or print the steps to get one of this name.");
  flags.add("tpu_zone", tpu_zone_, "The zone in those steps.").alias("zone");
  flags
      .add("gcp_project", gcp_project_,
           "The Google Cloud project in those steps, and of a Bigtable instance.")
      .alias("project");
  flags
      .add("pjrt_plugin", options_.pjrt_plugin,
           "The device's PJRT plugin; by default the one that pip installed.")
      .path();
  flags.add("dump_stablehlo", options_.dump_stablehlo, "A folder for the StableHLO text of each program.")
      .path();
  flags.add("transpose_input", options_.transpose_input,
            "Send images to the device batch-last; by default on a TPU.");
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

DeviceOptions DeviceFlags::options(Group& group) const {
  DeviceOptions options = options_;
  options.group = &group;
  if (lower_ascii(tpu_).starts_with("grpc://")) {
    fail_usage(
        "--tpu {}: TPU nodes, which had grpc:// addresses, are retired; run resnet on a TPU VM itself, with "
        "--device tpu",
        tpu_);
  }
  if (use_tpu_ == true) imply_device(options, "tpu", "--use_tpu");
  if (use_tpu_ == false && options.device == "tpu")
    fail_usage("--nouse_tpu contradicts --device tpu; leave one out");
  if (use_tpu_ != false && !tpu_.empty()) imply_device(options, "tpu", "--tpu");
  // On xla-cpu, virtual devices stand in for GPUs.
  if (num_gpus_ && options.device != "xla-cpu") {
    const bool beside_a_tpu = *num_gpus_ == 0 && options.device == "tpu";
    if (!beside_a_tpu)
      imply_device(options, *num_gpus_ == 0 ? "cpu" : "gpu", fmt::format("--num_gpus {}", *num_gpus_));
  }
  if (options.device == "auto" && use_tpu_ != false && names_a_tpu()) options.device = "tpu";
  if (options.device == "auto" && use_tpu_ == false && machine_has_tpu()) options.device = "cpu";
  if (options.device != "tpu" && names_a_tpu()) notice("--tpu and --tpu_zone have no effect without a TPU");

  const int gpus = std::max(num_gpus_.value_or(0), 0);
  options.replicas = num_cores_.value_or(gpus);
  if (gpus > 0 && options.replicas != gpus) {
    fail_usage("--num_gpus {} and --num_cores {} both count the devices; leave one out", gpus,
               options.replicas);
  }
  if (options.device == "tpu") require_local_tpu();
  return options;
}

}  // namespace resnet
