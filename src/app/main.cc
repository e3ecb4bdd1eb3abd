#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>
#include <thread>

#include "app/cli/console.h"
#include "app/commands/commands.h"
#include "app/version.h"
#include "cluster/job.h"
#include "core/clock.h"
#include "core/context.h"
#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

struct Command {
  enum Trait {
    kUsesModel = 1,  ///< calls a custom model's functions, and so takes its options
    kJoinsJob = 2,   ///< shares its work among the ranks of a launcher
  };
  std::string_view name;
  std::string_view summary;
  int (*run)(Invocation& invocation);
  int traits = 0;
};

constexpr Command kCommands[] = {
    {"train", "Train a model on a folder, archive or list of images, or resume a run.", run_train,
     Command::kUsesModel | Command::kJoinsJob},
    {"eval", "Score a model on every validation image.", run_eval, Command::kUsesModel | Command::kJoinsJob},
    {"calibrate", "Fit a model's probabilities, thresholds and rule for unknown images.", run_calibrate,
     Command::kUsesModel},
    {"predict", "Classify image files and folders.", run_predict},
    {"export", "Write a model as a SavedModel, an ONNX file and our serving file.", run_export},
    {"serve", "Serve an export to TensorFlow Serving's clients, over REST and gRPC.", run_serve},
    {"check", "Count the images of a data set, and list every problem by file.", run_check,
     Command::kUsesModel},
    {"label", "Label images on a page, or name those to label next.", run_label},
    {"convert", "Write class folders or CSV lists as TFRecord shards or a Bigtable table.", run_convert,
     Command::kUsesModel | Command::kJoinsJob},
    {"download", "Fetch, verify and unpack a public data set.", run_download},
    {"bench", "Measure the speed and memory of a step.", run_bench, Command::kUsesModel | Command::kJoinsJob},
    {"info", "List the devices, summarise a model, or compare runs.", run_info},
    {"cache", "List what the caches hold, or clear them.", run_cache},
};

void print_commands(const std::string& program) {
  print_line(fmt::format("Usage: {} COMMAND [FLAGS]\n", program));
  for (const Command& command : kCommands)
    print_line(fmt::format("  {:11}{}", command.name, command.summary));
  print_line(fmt::format("\n`{} COMMAND --help` lists a command's flags.", program));
}

using Job = std::unique_ptr<LaunchedGroup>;

int run_command(const Command& command, Flags& flags, const Model& model, Job& job) {
  Invocation invocation = {flags, model};
  double rank_timeout = 300;
  if ((command.traits & Command::kJoinsJob) != 0) {
    flags.heading("Many hosts");
    flags
        .add("rank_timeout", rank_timeout,
             "Under mpirun or srun: seconds after which a silent or stalled rank ends the job.")
        .range(2);
    flags.after_parse([&] {
      job = join_job(rank_timeout);
      if (job) invocation.group = job.get();
      if (!invocation.group->leads()) mute_console();
      invocation.group->require_agreement({{"the release", fmt::format("{} {}", version(), commit())}});
    });
  }
  if ((command.traits & Command::kUsesModel) != 0) flags.add_options(model);
  const int status = command.run(invocation);
  if (job) job->leave();
  return status;
}

int dispatch(const std::string& program, std::vector<std::string> arguments, const Model& model, Job& job) {
  if (arguments.empty()) fail_usage("no command given; see `{} --help`", program);
  if (arguments[0] == "help" && arguments.size() > 1) arguments = {arguments[1], "--help"};
  const std::string name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") {
    print_commands(program);
    return 0;
  }
  if (name == "--version") {
    print_line(describe_release());
    return 0;
  }
  for (const Command& command : kCommands) {
    if (command.name != name) continue;
    Flags flags(program + " " + name, std::string(command.summary), {arguments.begin() + 1, arguments.end()});
    return run_command(command, flags, model, job);
  }
  if (name.starts_with('-'))
    fail_usage("a command comes before its flags, as in `{} train {}`", program, name);
  fail_usage("unknown command '{}'; see `{} --help`", name, program);
}

// A file opened later must not take the number of a closed standard stream and receive its text.
void occupy_closed_streams() {
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) == -1) open("/dev/null", O_RDONLY);
  }
}

int run_command_line(int argc, const char* const* argv, const Model& model) {
  occupy_closed_streams();
  // A closed pipe or a limit on file size then gives an error that can be reported, rather than death.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string program = argc > 0 ? base_name(argv[0]) : "resnet";
  const ContextScope context(console_context());
  Job job;
  const auto report = [&](std::string_view message, int status) {
    // Where all ranks fail alike, the first says so and ends the others.
    if (job && !job->leads()) std::this_thread::sleep_for(Seconds(1));
    print_status(fmt::format("{}: {}{}", program, job ? fmt::format("rank {}: ", job->rank()) : "", message));
    if (job) job->abort(status);
    return status;
  };
  int status = 0;
  try {
    status = dispatch(program, {argv + std::min(argc, 1), argv + argc}, model, job);
  } catch (const HelpShown&) {
    status = 0;
  } catch (const UsageError& error) {
    status = report(error.what(), 2);
  } catch (const OutOfResources& error) {
    status = report(error.what(), 1);
  } catch (const std::bad_alloc&) {
    status = report("out of memory; lower --micro_batch_size, --batch_size or --image_size", 1);
  } catch (const std::exception& error) {
    status = report(error.what(), 1);
  }
  return status;
}

}  // namespace

int main(int argc, const char* const* argv) { return run_command_line(argc, argv, Model()); }

int main(int argc, const char* const* argv, const Model& model) {
  return run_command_line(argc, argv, model);
}

}  // namespace resnet
