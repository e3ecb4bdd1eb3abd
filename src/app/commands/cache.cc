#include "io/cache.h"

#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "app/commands/commands.h"
#include "core/machine.h"
#include "core/notice.h"

namespace resnet {
namespace {

int64_t total_bytes(const std::vector<CacheUsage>& caches) {
  int64_t bytes = 0;
  for (const CacheUsage& cache : caches) bytes += cache.bytes;
  return bytes;
}

void print_caches(const std::vector<CacheUsage>& caches, bool as_json) {
  if (as_json) {
    OrderedJson rows = OrderedJson::array();
    for (const CacheUsage& cache : caches)
      rows.push_back({{"name", cache.name}, {"entries", cache.entries}, {"bytes", cache.bytes}});
    return print_json({{"path", to_utf8(cache_root())}, {"bytes", total_bytes(caches)}, {"caches", rows}});
  }
  for (const CacheUsage& cache : caches) {
    if (cache.entries > 0)
      print_line(fmt::format("{:>10}  {:13}{}", format_bytes(cache.bytes), cache.name, cache.holds));
  }
  print_line(fmt::format("{:>10}  in {}", format_bytes(total_bytes(caches)), printable(cache_root())));
}

}  // namespace

int run_cache(Invocation& invocation) {
  Flags& flags = invocation.flags;
  std::optional<std::string> folder;
  bool clear = false;
  flags.heading("Caches");
  flags.add("clear", clear, "Remove all that no running command is using.").prominent();
  flags.add("cache_dir", folder, "Their folder; by default $RESNET_CACHE_DIR, or ~/.cache/resnet.")
      .path()
      .prominent();
  flags.parse();

  const ContextScope scope(console_context(folder));
  const int64_t before = clear ? total_bytes(list_caches()) : 0;
  if (clear) clear_caches();
  const std::vector<CacheUsage> caches = list_caches();
  if (clear) {
    const int64_t left = total_bytes(caches);
    notice("Freed {}.{}", format_bytes(std::max<int64_t>(before - left, 0)),
           left > 0 ? " The rest is in use, or on a file system that cannot tell." : "");
  }
  print_caches(caches, flags.json());
  return 0;
}

}  // namespace resnet
