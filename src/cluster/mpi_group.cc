// No call to MPI here blocks. Waits poll, so they can time out, and a thread of our own keeps transfers
// moving, takes in the store's values, and listens for the previous rank's heartbeat.
#include <algorithm>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "cluster/job.h"
#include "cluster/mpi_library.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"

namespace resnet {
namespace {

constexpr int kHeartbeatTag = 1, kStoreTag = 2;

void check(int code) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  RESNET_MPI(Error_string)(code, text, &length);
  fail("MPI failed: {}; another rank may have died, and the same command resumes the job", text);
}

struct Transfer {
  MPI_Request request = MPI_REQUEST_NULL;
  std::shared_ptr<const std::string> sent;
  std::atomic<bool> done = false;
};

class MpiGroup : public LaunchedGroup {
 public:
  explicit MpiGroup(double timeout_seconds) : timeout_(timeout_seconds) {
    int threading = 0;
    check(RESNET_MPI(Init_thread)(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
    if (threading < MPI_THREAD_SERIALIZED)
      fail("this MPI takes no calls from threads; use Open MPI or MPICH");
    check(RESNET_MPI(Comm_set_errhandler)(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    check(RESNET_MPI(Comm_rank)(MPI_COMM_WORLD, &rank_));
    check(RESNET_MPI(Comm_size)(MPI_COMM_WORLD, &size_));
    MPI_Comm host = MPI_COMM_NULL;
    check(RESNET_MPI(Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host));
    check(RESNET_MPI(Comm_rank)(host, &local_rank_));
    check(RESNET_MPI(Comm_size)(host, &local_size_));
    check(RESNET_MPI(Comm_free)(&host));
    hosts_ = gather_bytes(host_name(), Patience::Limited);
    heard_at_ = Clock::now();
    attendant_ = std::thread(in_current_context([this] { attend(); }));
  }
  ~MpiGroup() override { stop_attending(); }
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  std::vector<std::string> gather(std::string_view mine, Patience patience) override {
    return gather_bytes(mine, patience);
  }

  bool any(bool mine) override {
    int flag = mine ? 1 : 0;
    wait(*start([&](MPI_Request* request) {
      return RESNET_MPI(Iallreduce)(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, request);
    }),
         Patience::Limited);
    return flag != 0;
  }

  std::function<void()> start_sum(std::span<float> values) override {
    if (values.size() > INT_MAX)
      fail("a variable of {} values is more than MPI can sum at once", values.size());
    const std::shared_ptr<Transfer> sum = start([&](MPI_Request* request) {
      return RESNET_MPI(Iallreduce)(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT,
                                    MPI_SUM, MPI_COMM_WORLD, request);
    });
    woken_.notify_all();
    return [this, sum] { wait(*sum, Patience::Limited); };
  }

  void put(const std::string& key, const std::string& value) override {
    const auto message = std::make_shared<std::string>(fmt::format("{}:{}{}", key.size(), key, value));
    const std::scoped_lock lock(mutex_);
    store_[key] = value;
    for (int other = 0; other < size_; ++other) {
      if (other != rank_) send(other, kStoreTag, message);
    }
  }

  std::optional<std::string> get(const std::string& key, double wait_seconds) override {
    for (const Clock::time_point began = Clock::now();; std::this_thread::sleep_for(Seconds(0.002))) {
      const std::scoped_lock lock(mutex_);
      advance_transfers();
      receive();
      if (store_.contains(key)) return store_[key];
      if (seconds_since(began) >= wait_seconds) return std::nullopt;
    }
  }

  void leave() override {
    meet();
    stop_attending();
    RESNET_MPI(Finalize)();
  }

  [[noreturn]] void abort(int status) override {
    mutex_.lock();
    end_job(status);
  }

 private:
  [[noreturn]] static void end_job(int status) {
    RESNET_MPI(Abort)(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

  std::vector<std::string> gather_bytes(std::string_view mine, Patience patience) {
    std::vector<int64_t> lengths(size_);
    lengths[rank_] = std::ssize(mine);
    wait(*start([&](MPI_Request* request) {
      return RESNET_MPI(Iallgather)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, lengths.data(), 1, MPI_INT64_T,
                                    MPI_COMM_WORLD, request);
    }),
         patience);
    const int64_t longest = std::ranges::max(lengths);
    if (longest > INT_MAX)
      fail("a rank has {} to share at once; lower --eval_batch_size", format_bytes(longest));
    std::string all(longest * size_, '\0');
    mine.copy(all.data() + longest * rank_, mine.size());
    wait(*start([&](MPI_Request* request) {
      return RESNET_MPI(Iallgather)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), static_cast<int>(longest),
                                    MPI_BYTE, MPI_COMM_WORLD, request);
    }),
         Patience::Limited);
    std::vector<std::string> parts(size_);
    for (int rank = 0; rank < size_; ++rank) parts[rank] = all.substr(longest * rank, lengths[rank]);
    return parts;
  }

  std::shared_ptr<Transfer> start(const std::function<int(MPI_Request*)>& begin) {
    const auto transfer = std::make_shared<Transfer>();
    const std::scoped_lock lock(mutex_);
    check(begin(&transfer->request));
    return transfers_.emplace_back(transfer);
  }

  // A wait that fails ends the job on the spot, since MPI still holds the buffers that unwinding would free.
  void wait(const Transfer& transfer, Patience patience) {
    for (const Clock::time_point began = Clock::now(); !transfer.done;) {
      const double waited = seconds_since(began);
      or_end_job([&] {
        advance_transfers();
        // A little after the heartbeat's limit, which can say who is at fault.
        if (patience == Patience::Limited && waited > timeout_ + 2)
          fail("another rank has kept it waiting for {:g} s (--rank_timeout)", timeout_);
      });
      if (transfer.done) return;
      waited < 0.02 ? std::this_thread::yield()
                    : std::this_thread::sleep_for(Seconds(std::min(waited / 100, 0.01)));
    }
  }

  void or_end_job(const std::function<void()>& action) {
    const std::scoped_lock lock(mutex_);
    try {
      action();
    } catch (const Error& error) {
      warn(
          "rank {} is ending the job: {}. The last checkpoint is whole, and the same command resumes from "
          "it.",
          rank_, error.what());
      end_job(1);
    }
  }

  // The next four are called with the mutex held.
  void send(int to, int tag, const std::shared_ptr<const std::string>& message) {
    Transfer& transfer = *transfers_.emplace_back(std::make_shared<Transfer>());
    transfer.sent = message;
    check(RESNET_MPI(Isend)(message->data(), static_cast<int>(message->size()), MPI_BYTE, to, tag,
                            MPI_COMM_WORLD, &transfer.request));
  }

  void advance_transfers() {
    transfers_.remove_if([](const std::shared_ptr<Transfer>& transfer) {
      int done = 0;
      check(RESNET_MPI(Test)(&transfer->request, &done, MPI_STATUS_IGNORE));
      return transfer->done = done != 0;
    });
  }

  void receive() {
    for (;;) {
      int arrived = 0, length = 0;
      MPI_Status status;
      check(RESNET_MPI(Iprobe)(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, &status));
      if (arrived == 0) return;
      check(RESNET_MPI(Get_count)(&status, MPI_BYTE, &length));
      std::string message(length, '\0');
      check(RESNET_MPI(Recv)(message.data(), length, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE));
      if (status.MPI_TAG == kHeartbeatTag) {
        heard_at_ = Clock::now();
      } else {
        const size_t key = message.find(':') + 1, key_size = std::stoul(message);
        store_[message.substr(key, key_size)] = message.substr(key + key_size);
      }
    }
  }

  void keep_in_touch() {
    if (seconds_since(beat_at_) > 0.5) {
      // After a pause of this process, as when the whole job was suspended, the others get time to be heard.
      if (seconds_since(beat_at_) > timeout_ / 2) heard_at_ = Clock::now();
      beat_at_ = Clock::now();
      send((rank_ + 1) % size_, kHeartbeatTag, std::make_shared<std::string>());
    }
    const int previous = (rank_ + size_ - 1) % size_;
    if (seconds_since(heard_at_) > timeout_)
      fail("rank {} on {} has been silent for {:g} s (--rank_timeout)", previous, hosts_[previous], timeout_);
  }

  void attend() {
    for (;;) {
      or_end_job([this] {
        advance_transfers();
        receive();
        keep_in_touch();
      });
      std::unique_lock lock(mutex_);
      if (leaving_) return;
      woken_.wait_for(lock, Seconds(transfers_.empty() ? 0.05 : 0.001));
    }
  }

  void stop_attending() {
    {
      const std::scoped_lock lock(mutex_);
      leaving_ = true;
    }
    woken_.notify_all();
    if (attendant_.joinable()) attendant_.join();
  }

  const double timeout_;
  int rank_ = 0, size_ = 1, local_rank_ = 0, local_size_ = 1;
  std::vector<std::string> hosts_;

  std::mutex mutex_;
  std::condition_variable woken_;
  std::list<std::shared_ptr<Transfer>> transfers_;
  std::map<std::string, std::string> store_;
  Clock::time_point heard_at_, beat_at_;
  bool leaving_ = false;
  std::thread attendant_;
};

}  // namespace

std::unique_ptr<LaunchedGroup> start_mpi(double timeout_seconds) {
  return std::make_unique<MpiGroup>(timeout_seconds);
}

}  // namespace resnet
