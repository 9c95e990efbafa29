#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "job_support.hpp"
#include "storage/simulated.hpp"

using namespace feedbench;

namespace {

/// The number by which /proc names the futex call, as seen on a thread that waits for a lock. It is not
/// SYS_futex under QEMU's user mode, where /proc shows the host's calls.
uint64_t find_futex_number() {
  std::mutex mutex;
  std::unique_lock held(mutex);
  std::atomic<pid_t> waiter_id = 0;
  const std::jthread waiter([&] {
    waiter_id = static_cast<pid_t>(syscall(SYS_gettid));
    const std::lock_guard lock(mutex);
  });
  std::optional<uint64_t> number;
  while (!number) {
    std::this_thread::yield();
    const std::string task = "/proc/self/task/" + std::to_string(waiter_id);
    const bool is_asleep = contains(read_file(task + "/status").value_or(""), "State:\tS");
    if (is_asleep) number = parse_digits(split(read_file(task + "/syscall").value_or("") + " gone").at(0));
  }
  held.unlock();
  return *number;
}

/// The counts of context switches of all other threads, as text, if each is waiting for a lock or a condition
/// variable. Otherwise nothing. A sanitizer's own thread, which sleeps and wakes by itself, is left out.
std::optional<std::string> waiting_threads() {
  static const uint64_t futex = find_futex_number();
  std::string switches;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(syscall(SYS_gettid))) continue;
    const auto file = [&](const char* name) { return read_file(task.path() / name).value_or(""); };
    const auto call = parse_digits(split(file("syscall") + " gone").at(0));
    if (call && *call != futex && trim(file("comm")) != "reader") continue;
    if (call != futex) return std::nullopt;
    // A woken thread still names its call until it gets a core, but its state has changed.
    const std::string status = file("status");
    if (!contains(status, "State:\tS")) return std::nullopt;
    switches += status.substr(std::min(status.find("voluntary_ctxt_switches"), status.size()));
  }
  return switches;
}

/// Returns once no thread can go on until this one acts: all were waiting twice in a row, and none ran in
/// between.
void wait_until_all_wait() {
  for (;;) {
    const auto first = waiting_threads();
    if (first && first == waiting_threads()) return;
    std::this_thread::yield();
  }
}

/// A loader over a simulated dataset that counts every open and read. With `transfer_size` 0, a read that is
/// as large as a sample is exactly one sample. In a dataset of 14 files, the last file is missing.
class ObservedLoader {
 public:
  ObservedLoader(const std::string& name, const std::string& overrides, uint64_t rank = 0, uint64_t ranks = 1)
      : job_(job_of(
            name,
            "dataset.record_length=16384 dataset.record_length_stdev=0 reader.transfer_size=0 " + overrides)),
        dataset_(Dataset::of(job_.values, builtin_registry().formats)),
        reader_(job_.values.get<ReaderSettings>()),
        storage_(simulated_storage({.files = [this](const std::string& path) { return open(path); }})),
        pass(Pass{
            .counts = dataset_.counts[kTrain],
            .batch_size = reader_.batch_size,
            .ranks = ranks,
            .workers =
                make_loader_model(builtin_registry().loaders, job_.values, {})->workers_with_own_batches()}
                 .with_steps()),
        loader(make_loader_model(builtin_registry().loaders, job_.values, {})
                   ->start({.storage = *storage_,
                            .format = dataset_.format(),
                            .files = dataset_.file_set(kTrain),
                            .shard = Shard(pass, rank, {}),
                            .reader = reader_})) {}

  /// Lets the readers get as far as they can, then checks how many files and samples they have touched.
  void check_settles_at(uint64_t opens, uint64_t samples) {
    wait_until_all_wait();
    CHECK(opens_ == opens);
    CHECK(samples_read() == samples);
  }

  uint64_t samples_read() { return large_reads_; }

  /// The offset and the length of each read so far.
  std::vector<std::pair<uint64_t, uint64_t>> reads() {
    const std::lock_guard lock(mutex_);
    return reads_;
  }

 private:
  std::optional<FileImage> open(const std::string& path) {
    ++opens_;
    if (contains(path, "img_13_of_14")) return std::nullopt;
    const FileImage image = dataset_.spec.image(*dataset_.formats, kTrain, 0, {.rows = 128, .columns = 128});
    return FileImage{image.size, [this, image](uint64_t at, Buffer out) {
                       image.fill(at, out);
                       if (out.size() >= 16384) ++large_reads_;
                       const std::lock_guard lock(mutex_);
                       reads_.emplace_back(at, out.size());
                     }};
  }

  Job job_;
  Dataset dataset_;
  ReaderSettings reader_;
  std::mutex mutex_;
  std::vector<std::pair<uint64_t, uint64_t>> reads_;
  std::atomic<uint64_t> opens_{0};
  std::atomic<uint64_t> large_reads_{0};

  std::unique_ptr<Storage> storage_;

 public:
  // Last, so that its threads stop before what they use goes.
  Pass pass;
  std::unique_ptr<Loader> loader;
};

}  // namespace

TEST_CASE("while the accelerator pauses, each pytorch worker runs its share of prefetch_size ahead") {
  for (const auto& [prefetch, batches] : {std::pair(2, 4), {0, 8}, {9, 12}}) {
    ObservedLoader observed("unet3d", "reader.prefetch_size=" + std::to_string(prefetch));
    observed.check_settles_at(batches * 7, batches * 7);
    observed.loader->next();
    observed.check_settles_at((batches + 1) * 7, (batches + 1) * 7);
  }
}

TEST_CASE("while the accelerator pauses, the tensorflow loader fills its batches and opens the next files") {
  ObservedLoader observed(
      "resnet50",
      "reader.batch_size=10 reader.read_threads=2 reader.computation_threads=3 reader.prefetch_size=2");
  // Five batches from the two current files, and two records from each of the next four.
  observed.check_settles_at(6, 50 + 8);
  observed.loader->next();
  observed.check_settles_at(6, 60 + 8);
}

TEST_CASE(
    "with one sample a file, three times read_threads files are read beyond the batches and the shuffle "
    "buffer") {
  ObservedLoader observed("cosmoflow", "");
  observed.check_settles_at(3 + 2 + 12, 3 + 2 + 12);
  observed.loader->next();
  observed.check_settles_at(18, 18);
}

TEST_CASE("with no reader threads nothing is read ahead") {
  ObservedLoader observed("unet3d", "reader.read_threads=0");
  observed.check_settles_at(0, 0);
  observed.loader->next();
  observed.check_settles_at(7, 7);
}

TEST_CASE("a shuffle buffer that starts small takes two samples for each that is used, until it is full") {
  ObservedLoader observed(
      "resnet50",
      "reader.data_loader=pytorch reader.iterable=true reader.read_threads=1 reader.prefetch_size=1 "
      "reader.batch_size=2 reader.sample_shuffle=seed reader.shuffle_size=9 reader.shuffle_initial=3 "
      "dataset.num_samples_per_file=50");
  for (const uint64_t samples : {7, 11, 15, 17}) {
    wait_until_all_wait();
    CHECK(observed.samples_read() == samples);
    observed.loader->next();
  }
}

TEST_CASE("an npz sample is read as NumPy reads it: the start, the end, then the array") {
  ObservedLoader observed("unet3d", "reader.read_threads=0 reader.batch_size=1");
  observed.loader->next();
  const auto reads = observed.reads();
  REQUIRE(reads.size() == 3);
  CHECK(reads[0] == std::pair<uint64_t, uint64_t>(0, 4096));
  CHECK(reads[1].first > 16000);
  CHECK(reads[2] == std::pair<uint64_t, uint64_t>(0, 55 + 128 + 16384));
}

TEST_CASE("every loader delivers every step and reads its shard once, for any counts") {
  Random random(13);
  for (int trial = 0; trial < 400; ++trial) {
    const auto pick = [&](const char* key, uint64_t lowest, uint64_t highest) {
      return std::string(key) + "=" + std::to_string(lowest + (random() % (highest - lowest + 1))) + " ";
    };
    const bool pytorch = trial % 4 == 0;
    std::string overrides;
    if (pytorch) overrides += "reader.data_loader=pytorch ";
    if (trial % 4 == 1) overrides += "reader.sample_shuffle=seed ";
    overrides += pick("dataset.num_files_train", 15, 40);
    overrides += pick("dataset.num_samples_per_file", 1, 9);
    overrides += pick("reader.batch_size", 1, 5);
    overrides += pick("reader.read_threads", 1, 6);
    overrides += pick("reader.computation_threads", 0, 2);
    overrides += pick("reader.prefetch_size", 0, 2);
    overrides += pick("reader.shuffle_size", 0, 30);
    ObservedLoader observed("resnet50", overrides, random() % 3, 3);
    INFO(overrides);
    for (uint64_t step = 1; step <= observed.pass.steps; ++step) {
      observed.loader->next();
      REQUIRE(observed.samples_read() >= step * observed.pass.batch_size);
    }
    observed.loader->finish();
    REQUIRE(observed.samples_read() ==
            (pytorch ? observed.pass.steps * observed.pass.batch_size : observed.pass.samples_per_rank));
  }
}

TEST_CASE("a reader's error reaches the training thread") {
  for (const char* name : {"unet3d", "cosmoflow"}) {
    ObservedLoader observed(name, "dataset.num_files_train=14");
    check_error(
        [&] {
          for (uint64_t step = 0; step < observed.pass.steps; ++step) observed.loader->next();
        },
        "img_13_of_14");
  }
}

TEST_CASE("a pytorch worker with a window reads that many files past its batches, and each once") {
  ObservedLoader observed(
      "unet3d",
      "dataset.num_files_train=60 reader.batch_size=3 reader.read_threads=2 reader.odirect=true "
      "reader.loader_version=v3.0 storage.storage_options.prefetch_window=5");
  observed.check_settles_at(14, 14);
  observed.loader->next();
  observed.check_settles_at(17, 17);
  for (uint64_t step = 1; step < observed.pass.steps; ++step) observed.loader->next();
  observed.loader->finish();
  CHECK(observed.reads().size() == 60);
}
