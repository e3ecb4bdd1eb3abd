#include "app/cli/data_argument.h"

#include "core/error.h"
#include "data/sources/layout.h"
#include "io/file.h"

namespace resnet {

DataArgument::DataArgument(Flags& flags) {
  flags.positional("[DATA]", words_);
  flags.after_arguments([this, &flags] { give_to(flags); });
}

void DataArgument::give_to(Flags& flags) const {
  if (words_.empty()) return;
  const std::string& data = words_[0];
  if (words_.size() > 1) {
    fail_usage(
        "unexpected argument '{}' after '{}'; name one folder, archive or list, quote a path with spaces or "
        "a *, "
        "and turn a flag off as in --clean=false",
        words_[1], data);
  }
  const bool is_pattern = data.find_first_of("*?{") != std::string::npos && !file_info(data);
  const char* name = is_pattern ? "train_data_path" : "data_dir";
  const bool is_list = is_among(extension_of(data), kListExtensions);
  for (const char* rival : {name, is_list ? "train_csv" : "data_dir"}) {
    if (flags[rival].given())
      fail_usage("unexpected argument '{}': --{} names the data already; give one of the two", data, rival);
  }
  flags.give(name, data);
}

}  // namespace resnet
