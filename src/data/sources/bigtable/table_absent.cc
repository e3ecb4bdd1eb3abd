#include "core/error.h"
#include "data/sources/bigtable/table.h"

namespace resnet::bigtable {

std::shared_ptr<Table> open_table(const BigtableOptions& /*options*/, const std::string& name) {
  fail("{}: this build has no gRPC; install libgrpc++-dev, and build again", name);
}

}  // namespace resnet::bigtable
