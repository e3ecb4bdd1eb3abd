#include "backends/xla/plugins.h"

#include "backends/xla/scoped_variable.h"
#include "backends/xla/xla_backend.h"
#include "runtime/device.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet::xla {
namespace {

void add_google_device(const TempDir& root, const std::string& slot, const std::string& kind) {
  root.write("sys/bus/pci/devices/" + slot + "/vendor", "0x1ae0\n");
  root.write("sys/bus/pci/devices/" + slot + "/class", kind + "\n");
}

TEST(Hardware, ATpuNeedsBothADeviceFileAndGooglesChip) {
  for (const char* file : {"dev/accel0", "dev/vfio/12"}) {
    const TempDir chip_alone;
    add_google_device(chip_alone, "0000:00:04.0", "0xff0000");
    chip_alone.write("dev/accel/accel0", "");
    chip_alone.write("dev/vfio/vfio", "");
    EXPECT_FALSE(hardware_present(Platform::Tpu, chip_alone.path()));

    const TempDir root;
    root.write(file, "");
    add_google_device(root, "0000:00:03.0", "0x020000");  // a network card
    EXPECT_FALSE(hardware_present(Platform::Tpu, root.path()));
    add_google_device(root, "0000:00:04.0", "0xff0000");
    EXPECT_TRUE(hardware_present(Platform::Tpu, root.path()));
  }
}

TEST(Hardware, AGpuCountsUnlessCudaIsToldToSeeNone) {
  const ScopedVariable first("CUDA_VISIBLE_DEVICES", "0");
  const TempDir root;
  EXPECT_FALSE(hardware_present(Platform::Gpu, root.path()));
  root.write("dev/nvidia3", "");
  EXPECT_TRUE(hardware_present(Platform::Gpu, root.path()));
  for (const char* none : {"", "-1"}) {
    const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", none);
    EXPECT_FALSE(hardware_present(Platform::Gpu, root.path()));
  }
}

TEST(Hardware, RanksThatSlurmConfinesToAGpuEachDoNotSeeTheSame) {
  const ScopedVariable each_sees_the_first("CUDA_VISIBLE_DEVICES", "0");
  const auto view_allowed = [](const std::string& allowed, const std::string& denied) {
    const TempDir root;
    root.write("dev/" + allowed, "");
    std::filesystem::create_symlink("nowhere", root / ("dev/" + denied));
    return view_of_gpus(root.path());
  };
  EXPECT_NE(view_allowed("nvidia0", "nvidia1"), view_allowed("nvidia1", "nvidia0"));
  EXPECT_EQ(view_allowed("nvidia0", "nvidia1"), view_allowed("nvidia0", "nvidia2"));
}

TEST(Plugins, TheDriverChoosesBetweenCuda12And13) {
  const TempDir root;
  const std::string newer = root.write("first/jax_plugins/xla_cuda13/xla_cuda_plugin.so", "");
  const std::string older = root.write("second/jax_plugins/xla_cuda12/xla_cuda_plugin.so", "");
  const auto found = [&] {
    return find_plugin(Platform::Gpu, {root / "first", root / "second"}, root.path());
  };
  EXPECT_EQ(found(), newer);
  root.write("proc/driver/nvidia/version",
             "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5\n");
  EXPECT_EQ(found(), older);
  EXPECT_THAT(std::string(install_command(Platform::Gpu, root.path())), HasSubstr("cuda12"));
  root.write("proc/driver/nvidia/version",
             "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06\n");
  EXPECT_EQ(found(), newer);
  EXPECT_THAT(std::string(install_command(Platform::Gpu, root.path())), HasSubstr("cuda13"));
}

TEST(Plugins, AreFoundWherePipPutsThem) {
  const TempDir root;
  const std::string cuda = "lib/python3.12/site-packages/jax_plugins/xla_cuda13/xla_cuda_plugin.so";
  const std::string on_path = root.write("pyenv/versions/3.12.1/" + cuda, "");
  const std::string active = root.write("my env [1]/" + cuda, "");
  const std::string users = root.write("home/.local/lib/python3.10/site-packages/libtpu/libtpu.so", "");
  const ScopedVariable variables[] = {{"PATH", root / "pyenv/shims"},
                                      {"HOME", root / "home"},
                                      {"PYTHONPATH", ".::relative"},
                                      {"CONDA_PREFIX", ""},
                                      {"VIRTUAL_ENV", ""}};
  EXPECT_EQ(find_plugin(Platform::Gpu), on_path);
  EXPECT_EQ(find_plugin(Platform::Tpu), users);
  const ScopedVariable environment("VIRTUAL_ENV", root / "my env [1]");
  EXPECT_EQ(find_plugin(Platform::Gpu), active);
  EXPECT_THAT(package_folders(), testing::Each(testing::StartsWith("/")));
  EXPECT_EQ(find_plugin(Platform::Cpu, {root.path()}), std::nullopt);
}

// The file is no library, so any attempt to load it would end in another message.
TEST(Plugins, LibtpuIsNotLoadedWithoutATpu) {
  if (machine_has_tpu()) GTEST_SKIP() << "this machine has a TPU";
  const TempDir root;
  const std::string library = root.write("libtpu.so", "not a library");
  std::filesystem::create_symlink(library, root / "link.so");
  for (const std::string& plugin : {library, root / "link.so"}) {
    for (const char* device : {"auto", "tpu", "gpu", "xla-cpu"}) {
      const std::string message = error_of([&] { open_device({.device = device, .pjrt_plugin = plugin}); });
      EXPECT_THAT(message, testing::ContainsRegex("has no TPU|has none|has no XLA")) << device;
    }
  }
}

// This file is no library either, so "cannot load" shows that loading was tried.
TEST(Plugins, OneThatMightBeLibtpuIsLoadedOnlyOnceItsMetadataQueryIsOff) {
  if (machine_has_tpu() || !kBuiltWithXla) GTEST_SKIP() << "this needs XLA, and no TPU";
  const ScopedVariable unset("TPU_SKIP_MDS_QUERY", "");
  const TempDir root;
  DeviceOptions options = {.device = "gpu", .pjrt_plugin = root.write("renamed.so", "not a library")};
  const auto message = [&] { return error_of([&] { open_device(options); }); };
  EXPECT_THAT(message(), HasSubstr("set TPU_SKIP_MDS_QUERY=1"));
  options.set_environment = [](const std::string&, const std::string&) {};
  EXPECT_THAT(message(), HasSubstr("set TPU_SKIP_MDS_QUERY=1"));
  options.set_environment = [](const std::string& name, const std::string& value) {
    if (name == "TPU_SKIP_MDS_QUERY") setenv(name.c_str(), value.c_str(), 1);
  };
  EXPECT_THAT(message(), HasSubstr("cannot load"));
}

}  // namespace
}  // namespace resnet::xla
