#include "data/sources/bigtable/table.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "bigtable.pb.h"
#include "core/environment.h"
#include "core/error.h"
#include "io/file.h"
#include "io/google/backoff.h"
#include "io/google/credentials.h"
#include "io/text.h"
#include "io/url.h"

namespace resnet::bigtable {
namespace {

namespace wire = bigtable_wire;

// The INTERNAL errors that Google's own clients try again.
bool is_broken_stream(const std::string& message) {
  constexpr std::string_view kSigns[] = {"rst_stream", "rst stream",
                                         "received unexpected eos on data frame from server"};
  const std::string text = lower_ascii(message);
  return std::ranges::any_of(kSigns,
                             [&](std::string_view sign) { return text.find(sign) != std::string::npos; });
}

// Joins the chunks of a stream into rows. The filter leaves each row one cell.
class RowAssembler {
 public:
  explicit RowAssembler(std::vector<Row>& rows) : rows_(rows) {}

  // False if the chunk breaks the protocol.
  bool add(const wire::ReadReply::Chunk& chunk) {
    if (chunk.reset_row()) return !std::exchange(row_, {}).key.empty();
    if (row_.key.empty()) {
      if (chunk.row_key().empty() || (!rows_.empty() && chunk.row_key() <= rows_.back().key)) return false;
      row_ = {chunk.row_key(), chunk.timestamp()};
    } else if (!cell_goes_on_ || (!chunk.row_key().empty() && chunk.row_key() != row_.key)) {
      return false;
    }
    row_.value += chunk.value();
    cell_goes_on_ = chunk.value_size() > 0;
    if (chunk.commit_row() && cell_goes_on_) return false;
    if (chunk.commit_row()) rows_.push_back(std::exchange(row_, {}));
    return true;
  }

  bool between_rows() const { return row_.key.empty(); }

 private:
  std::vector<Row>& rows_;
  Row row_;
  bool cell_goes_on_ = false;
};

class GrpcTable : public Table {
 public:
  GrpcTable(BigtableOptions options, std::string name)
      : options_(std::move(options)),
        name_(std::move(name)),
        path_(fmt::format("projects/{}/instances/{}/tables/{}", options_.project, options_.instance,
                          options_.table)) {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(256 << 20);  // the limit of a row
    if (emulator_.empty()) {
      channel_ =
          grpc::CreateCustomChannel("bigtable.googleapis.com:443", grpc::SslCredentials({}), arguments);
    } else {
      arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
      channel_ = grpc::CreateCustomChannel(emulator_, grpc::InsecureChannelCredentials(), arguments);
    }
  }

  std::vector<Row> read(const KeyRange& range, bool with_values) override {
    wire::ReadRequest request = read_request(range, with_values);
    std::vector<Row> rows;
    for (cloud::Backoff backoff;;) {
      const size_t had = rows.size();
      RowAssembler assembler(rows);
      bool sound = true;
      const grpc::Status status =
          call<wire::ReadReply>("/google.bigtable.v2.Bigtable/ReadRows", request, [&](const auto& reply) {
            for (const wire::ReadReply::Chunk& chunk : reply.chunks()) sound = sound && assembler.add(chunk);
          });
      if (!sound || (status.ok() && !assembler.between_rows()))
        throw IoError(name_ + ": the rows arrive in an order that Bigtable never sends; check any proxy");
      // After the range's last possible key, the rest would be an empty range, which Bigtable refuses.
      if (status.ok() || (!rows.empty() && rows.back().key + '\0' == range.end)) return rows;
      if (rows.size() > had) {
        wire::ReadRequest::Range& rest = *request.mutable_rows()->mutable_ranges(0);
        rest.clear_first();
        rest.set_after(rows.back().key);
        backoff = {};
      }
      pause_or_fail(status, "read", backoff);
    }
  }

  std::vector<std::string> sample_keys() override {
    wire::SampleRequest request;
    request.set_table(path_);
    for (cloud::Backoff backoff;;) {
      std::vector<std::string> keys;
      const grpc::Status status =
          call<wire::SampleReply>("/google.bigtable.v2.Bigtable/SampleRowKeys", request,
                                  [&](const auto& reply) { keys.push_back(reply.row_key()); });
      if (status.ok()) return keys;
      pause_or_fail(status, "read", backoff);
    }
  }

  // Rows carry their timestamps, so writing one again changes nothing.
  void write(const std::vector<Row>& rows) override {
    std::vector<const Row*> left(rows.size());
    std::ranges::transform(rows, left.begin(), [](const Row& row) { return &row; });
    for (cloud::Backoff backoff; !left.empty();) {
      grpc::Status failure(grpc::StatusCode::UNAVAILABLE, "some rows were not acknowledged");
      const grpc::Status status = call<wire::WriteReply>(
          "/google.bigtable.v2.Bigtable/MutateRows", write_request(left), [&](const auto& reply) {
            for (const wire::WriteReply::Entry& entry : reply.entries()) {
              if (entry.status().code() != 0) {
                failure = {static_cast<grpc::StatusCode>(entry.status().code()), entry.status().message()};
              } else if (entry.index() >= 0 && entry.index() < std::ssize(left)) {
                left[entry.index()] = nullptr;
              }
            }
          });
      std::erase(left, nullptr);
      if (!left.empty()) pause_or_fail(status.ok() ? failure : status, "write", backoff);
    }
  }

 private:
  wire::ReadRequest read_request(const KeyRange& range, bool with_values) const {
    wire::ReadRequest request;
    request.set_table(path_);
    wire::ReadRequest::Range& keys = *request.mutable_rows()->add_ranges();
    keys.set_first(range.first);
    if (!range.end.empty()) keys.set_end(range.end);
    wire::Filter::Chain& chain = *request.mutable_filter()->mutable_chain();
    wire::Filter::Columns& column = *chain.add_filters()->mutable_columns();
    column.set_family(options_.column_family);
    column.set_first(options_.column_qualifier);
    column.set_last(options_.column_qualifier);
    chain.add_filters()->set_newest_cells(1);
    if (!with_values) chain.add_filters()->set_strip_value(true);
    return request;
  }

  wire::WriteRequest write_request(const std::vector<const Row*>& rows) const {
    wire::WriteRequest request;
    request.set_table(path_);
    for (const Row* row : rows) {
      wire::WriteRequest::Entry& entry = *request.add_entries();
      entry.set_row_key(row->key);
      wire::WriteRequest::Cell& cell = *entry.add_mutations()->mutable_set_cell();
      cell.set_family(options_.column_family);
      cell.set_qualifier(options_.column_qualifier);
      cell.set_timestamp(row->timestamp);
      cell.set_value(row->value);
    }
    return request;
  }

  template <class Reply, class Request, class Visit>
  grpc::Status call(const char* method, const Request& request, const Visit& visit) {
    grpc::ClientContext context;
    // A stream that is only long goes on from where this cuts it.
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::seconds(std::lround(4 * cloud::timeout_seconds())));
    context.AddMetadata("x-goog-request-params", "table_name=" + url_escaped(path_));
    if (emulator_.empty()) {
      for (const auto& [name, value] : cloud::authorization_headers()) context.AddMetadata(name, value);
    }
    const grpc::internal::RpcMethod rpc(method, grpc::internal::RpcMethod::SERVER_STREAMING);
    const std::unique_ptr<grpc::ClientReader<Reply>> stream(
        grpc::internal::ClientReaderFactory<Reply>::Create(channel_.get(), rpc, &context, request));
    for (Reply reply; stream->Read(&reply); reached_ = true) visit(reply);
    return stream->Finish();
  }

  void pause_or_fail(const grpc::Status& status, std::string_view action, cloud::Backoff& backoff) const {
    using enum grpc::StatusCode;
    const grpc::StatusCode code = status.error_code();
    if (code == UNAUTHENTICATED) cloud::forget_access_token();
    const bool transient = code == UNAVAILABLE || code == DEADLINE_EXCEEDED || code == ABORTED ||
                           code == RESOURCE_EXHAUSTED ||
                           (code == INTERNAL && is_broken_stream(status.error_message())) ||
                           (code == UNAUTHENTICATED && backoff.attempts() == 0);
    if (transient && (reached_ || backoff.attempts() < 4) && backoff.pause(name_, status.error_message()))
      return;
    const std::string way_out =
        code == UNAUTHENTICATED || code == PERMISSION_DENIED
            ? "check your credentials, and that they may use the table"
        : transient
            ? "check the network, or try again later"
            : fmt::format("check that the table exists, with the column family '{}'", options_.column_family);
    throw IoError(fmt::format("{}: cannot {}: {}; {}", name_, action, status.error_message(), way_out));
  }

  const BigtableOptions options_;
  const std::string name_, path_;
  const std::string emulator_ = environment("BIGTABLE_EMULATOR_HOST");
  std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> reached_ = false;
};

}  // namespace

std::shared_ptr<Table> open_table(const BigtableOptions& options, const std::string& name) {
  return std::make_shared<GrpcTable>(options, name);
}

}  // namespace resnet::bigtable
