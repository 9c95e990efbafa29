// Goodput, saves in the background, durations and stops, in whole jobs inside this process.

#include <atomic>
#include <cmath>
#include <csignal>
#include <thread>

#include "../../lib/kinds/train/job_time.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "checkpoint/replaceable.hpp"
#include "job_support.hpp"
#include "mlperf/dlio_summary.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"
#include "storage/faulty.hpp"

using namespace feedbench;

namespace {

/// Epochs of 6 steps on 2 ranks, with a save after every other step.
constexpr const char* kSavingJob =
    "dataset.format=npy dataset.num_files_train=12 dataset.record_length=1024 dataset.record_length_stdev=0 "
    "reader.batch_size=1 train.computation_time=0.002 metric.au=0 checkpoint.model_size=1000 "
    "checkpoint.steps_between_checkpoints=2 ";

/// Storage with the dataset of `kSavingJob`, which asks `plan` for the fault of each call.
class SavingSite {
 public:
  explicit SavingSite(const FaultPlan& plan = [](const StorageCall&) { return std::nullopt; })
      : registry_(shared_simulation(
            [plan](auto inner, uint64_t) { return faulty_storage(std::move(inner), plan); })) {
    REQUIRE(run_in_process(registry_, {.kind = kDatagenKind, .settings = settings("")}, 1).status == 0);
  }

  /// Returns the summary's `feedbench` object.
  Json train(const std::string& overrides, const Orders& orders = {}) {
    const Outcome outcome = run_in_process(registry_, {.kind = kTrainKind, .settings = settings(overrides)},
                                           2, results_.path, orders);
    summary = summary_to_json(outcome.summary);
    return summary["feedbench"];
  }

  /// What `bundle --check` finds wrong with the last run.
  [[nodiscard]] Strings audit(const std::string& overrides) const {
    const Job job = resolve_job(registry_, {.kind = kTrainKind, .settings = settings(overrides)});
    return registry_.kind(kTrainKind).audit(job, registry_, results_.path).faults;
  }

  /// From the start of the last run to its end.
  [[nodiscard]] double seconds() const {
    return parse_timestamp(summary.at("end")).value_or(NAN) -
           parse_timestamp(summary.at("start")).value_or(NAN);
  }

  void replace_summary() const { publish_file(join_path(results_.path, "summary.json"), text_of(summary)); }

  Json summary;

 private:
  [[nodiscard]] Settings settings(const std::string& overrides) const {
    return settings_of("unet3d", kSavingJob + overrides, registry_);
  }

  Registry registry_;
  TemporaryFolder results_;
};

bool is_of_checkpoint(const StorageCall& call, CallKind kind) {
  return call.kind == kind && call.path.ends_with(".pt");
}

FaultPlan delay_each(CallKind kind, int milliseconds) {
  return [=](const StorageCall& call) -> std::optional<Fault> {
    if (!is_of_checkpoint(call, kind)) return std::nullopt;
    return Delay{std::chrono::milliseconds(milliseconds)};
  };
}

Strings names_of_saves(const Json& own) {
  Strings names;
  for (const Json& save : own["checkpoints"]["saves"]) names.push_back(save["name"]);
  return names;
}

}  // namespace

TEST_CASE(
    "the job's time stands still while it is paused, and goodput's begins with the end of the first step") {
  const auto at = [](double seconds) { return Instant(from_seconds(seconds)); };
  JobTime time;
  time.resume(at(100));
  time.note_step_end(at(102));
  time.note_step_end(at(105));
  time.pause(at(106));
  CHECK(time.at(at(500)) == 6);
  time.resume(at(500));
  time.note_step_end(at(501));
  CHECK(time.seconds_after_first_step() == 5);
  time.note_work_until(6.5);
  CHECK(time.seconds_after_first_step() == 5);
  time.note_work_until(12);
  CHECK(time.seconds_after_first_step() == 10);
}

TEST_CASE(
    "a barrier gives every rank the flags of all, for one round, and the side cluster has rounds of its "
    "own") {
  std::atomic<int> right{0};
  run_on_threads(3, [&](Cluster& cluster) {
    Cluster& side = cluster.side_cluster();
    std::jthread beside([&] {
      for (int round = 0; round < 50; ++round)
        right += side.broadcast(std::to_string(side.rank())) == "0" ? 1 : 0;
    });
    for (int round = 0; round < 50; ++round) {
      right += cluster.barrier({}, false, 1U << static_cast<unsigned>(cluster.rank())).flags == 7 ? 1 : 0;
      right += cluster.barrier({}, false).flags == 0 ? 1 : 0;
    }
  });
  CHECK(right == 3 * 3 * 50);
}

TEST_CASE("goodput counts all the time of saves that block or overrun, and AU none of it") {
  const std::string overrides = GENERATE("checkpoint.async=false", "checkpoint.async=true") +
                                std::string(" train.epochs=2 metric.goodput=0.5");
  SavingSite site(delay_each(CallKind::kCommit, 40));
  const Json own = site.train(overrides);

  REQUIRE(names_of_saves(own).size() == 6);
  for (const Json& save : own["checkpoints"]["saves"]) CHECK(save["drain_seconds"] >= 0.04);
  // 11 steps follow the first, and the 6 saves are written one after another.
  CHECK(std::abs(own["goodput"]["compute_seconds"].get<double>() - (11 * 0.002)) < 1e-9);
  CHECK(own["goodput"]["wall_seconds"] >= 6 * 0.04);
  CHECK(own["goodput_percentage"] <= 100 * 11 * 0.002 / (6 * 0.04));
  CHECK(own["goal"]["figure"] == kGoodputFigure);
  CHECK(own["goal"]["met"] == false);
  CHECK(site.audit(overrides).empty());
}

TEST_CASE("the audit finds a goodput or a goal that has been edited") {
  const std::string overrides =
      GENERATE("checkpoint.async=false", "checkpoint.async=true") +
      std::string(" train.epochs=1 checkpoint.steps_between_checkpoints=6 metric.goodput=0.5");
  SavingSite site(delay_each(CallKind::kCommit, 100));
  site.train(overrides);
  REQUIRE(site.audit(overrides).empty());
  Json& own = site.summary["feedbench"];

  std::string expected;
  SECTION("the only save is left out of the wall time") {
    const double seconds = 0.05;
    own["goodput"].update({{"wall_seconds", seconds}, {"final_drain_seconds", 0}});
    own["checkpoints"]["saves"][0].update({{"stall_seconds", 0}, {"drain_seconds", 0}});
    own["goodput_percentage"] = 100 * 5 * 0.002 / seconds;
    own["figures"][kGoodputFigure]["value"] = own["goodput_percentage"];
    expected = "the wall time of goodput";
  }
  SECTION("the target is lowered") {
    own["goal"]["threshold"] = 0.001;
    expected = "goal/threshold";
  }
  SECTION("the goal is called met") {
    own["goal"]["met"] = true;
    expected = "goal/met";
  }
  SECTION("AU is made the goal") {
    own["goal"]["figure"] = kAuFigure;
    expected = "goal/figure";
  }
  site.replace_summary();
  CHECK(contains(join(site.audit(overrides), "\n"), expected));
}

TEST_CASE("the steps go on while a background save is written") {
  // The save cannot end before the second epoch has opened a file.
  std::atomic<int> samples_opened{0};
  SavingSite site([&](const StorageCall& call) {
    if (call.kind == CallKind::kOpen && call.path.ends_with(".npy")) ++samples_opened;
    while (is_of_checkpoint(call, CallKind::kCommit) && samples_opened < 24) std::this_thread::yield();
    return std::nullopt;
  });
  const Json own = site.train(
      "checkpoint.async=true train.epochs=2 checkpoint.steps_between_checkpoints=6 "
      "checkpoint.snapshot_bandwidth=50000");
  CHECK(names_of_saves(own) == Strings{"global_epoch1_step6", "global_epoch2_step6"});
  // The snapshot is 1000 bytes at 50000 a second.
  CHECK(own["checkpoints"]["saves"][0]["stall_seconds"] >= 0.02);
  CHECK(own["goodput"]["final_drain_seconds"] > 0);
}

TEST_CASE("a save that fails in the background fails the run, even after the last step") {
  const std::string failing = GENERATE("step2/", "step6/");
  SavingSite site([&](const StorageCall& call) -> std::optional<Fault> {
    if (!is_of_checkpoint(call, CallKind::kCommit) || !contains(call.path, failing)) return std::nullopt;
    return failure(ErrorCode::kNoSpace, "no room");
  });
  const Json own = site.train("checkpoint.async=true train.epochs=1");
  CHECK(own["status"] == "failed");
  CHECK(contains(own["error"].get<std::string>(), "no room"));
  CHECK(site.summary["metric"]["train_au_meet_expectation"] == "fail");
}

TEST_CASE("saves by time count across epochs, and take the place of saves by epoch") {
  SavingSite site;
  const Json own = site.train(
      "train.epochs=4 checkpoint.steps_between_checkpoints=-1 checkpoint.checkpoint_after_epoch=1 "
      "checkpoint.interval=0.0195");
  // No more than 10 steps fit in an interval, and a busy machine makes that fewer.
  const Strings names = names_of_saves(own);
  REQUIRE(names.size() >= 2);
  CHECK(site.train("train.epochs=4 checkpoint.steps_between_checkpoints=-1 "
                   "checkpoint.checkpoint_after_epoch=1 checkpoint.interval=1h")["checkpoints"]["saves"]
            .empty());
}

TEST_CASE("a save by time replaces one earlier checkpoint, but at first not the one to restart from") {
  ReplaceableCheckpoints three({"a"}, {"b", "c"});
  CHECK(three.take_for("new", false) == "a");
  CHECK(!three.take_for("b", true));
  CHECK(three.take_for("newer", false) == "c");
  CHECK(!three.take_for("newest", false));

  ReplaceableCheckpoints one({}, {"a"});
  CHECK(!one.take_for("new", false));
  CHECK(one.take_for("newer", false) == "a");

  ReplaceableCheckpoints only_incomplete({"a"}, {});
  CHECK(only_incomplete.take_for("new", false) == "a");
}

TEST_CASE("the stall of a blocking save includes the deletes of checkpoint.keep_last") {
  SavingSite site(delay_each(CallKind::kRemove, 50));
  CHECK(site.train("train.epochs=1 checkpoint.keep_last=2")["checkpoints"]["saves"][2]["stall_seconds"] >=
        0.05);
}

TEST_CASE("neither goodput nor the verdict counts the deletes of an earlier run's checkpoints") {
  SavingSite site(delay_each(CallKind::kRemove, 300));
  site.train("train.epochs=1");
  const Json own = site.train("train.epochs=1");
  double stalls = 0;
  for (const Json& save : own["checkpoints"]["saves"]) stalls += save["stall_seconds"].get<double>();
  CHECK(stalls < site.seconds() - (3 * 0.3));
  CHECK(
      contains(own["verdict"]["evidence"].get<std::string>(), "stood still for " + format_duration(stalls)));
}

TEST_CASE("goodput does not count the search for an earlier run's checkpoints") {
  SavingSite site([](const StorageCall& call) -> std::optional<Fault> {
    if (call.kind != CallKind::kList || !contains(call.path, "checkpoints")) return std::nullopt;
    return Delay{std::chrono::milliseconds(300)};
  });
  const Json own = site.train("train.epochs=1 checkpoint.steps_between_checkpoints=6 checkpoint.interval=1h");
  CHECK(own["checkpoints"]["saves"][0]["stall_seconds"] < site.seconds() - 0.3);
}

TEST_CASE("goodput cannot pass in a run that has ended before its first save") {
  SavingSite site;
  const Json own =
      site.train("train.epochs=1 checkpoint.steps_between_checkpoints=7 metric.goodput=0.000001");
  CHECK(own["goodput_percentage"] > 0.0001);
  CHECK(own["goal"]["met"] == false);
}

TEST_CASE("a duration ends all ranks at one step, and the epoch that it cuts counts by its steps") {
  SavingSite site;
  const std::string overrides = "train.computation_time=0.01 run.duration=0.001 checkpoint.async=true";
  const Json own = site.train(overrides);
  CHECK(own["status"] == "complete");
  // AU needs two steps.
  CHECK(own["partial_epoch"] == Json{{"epoch", 1}, {"steps", 2}});
  CHECK(own["samples_read"] == 4);
  CHECK(names_of_saves(own) == Strings{"global_epoch1_step2"});
  CHECK(site.audit(overrides).empty());
  CHECK(spread_of(std::vector{90.0, 100.0}, 0.25).mean == 92);
}

TEST_CASE("a duration takes the place of the workload's epochs, but not of an override's") {
  SavingSite site;
  // The workload has 5 epochs, which take 0.06 s.
  const std::string overrides = "workflow.checkpoint=false run.duration=0.3";
  site.train(overrides);
  CHECK(site.seconds() >= 0.3);
  CHECK(site.audit(overrides).empty());
  site.train("workflow.checkpoint=false run.duration=1h train.epochs=2");
  CHECK(site.summary["epochs"] == 2);
}

TEST_CASE("a stop keeps the steps before it, without waiting for a long step or a save") {
  std::atomic<int> signal{0};
  const Orders orders{.stop_signal = [&] { return signal.load(); }};

  SECTION("in a blocking save") {
    SavingSite site([&](const StorageCall& call) -> std::optional<Fault> {
      if (!is_of_checkpoint(call, CallKind::kAppend)) return std::nullopt;
      signal = SIGINT;
      return Delay{std::chrono::milliseconds(20)};
    });
    const Json own = site.train("checkpoint.model_size=1TiB", orders);
    CHECK(own["status"] == "interrupted");
    CHECK(own["partial_epoch"] == Json{{"epoch", 1}, {"steps", 2}});
    CHECK(names_of_saves(own).empty());
  }
  SECTION("with the time for which a save has held them up") {
    std::atomic<int> writes{0};
    SavingSite site([&](const StorageCall& call) -> std::optional<Fault> {
      if (!is_of_checkpoint(call, CallKind::kAppend)) return std::nullopt;
      if (++writes == 40) signal = SIGINT;
      return Delay{std::chrono::milliseconds(10)};
    });
    const std::string manner = GENERATE("checkpoint.async=false", "checkpoint.async=true");
    const Json own =
        site.train("checkpoint.model_size=1TiB checkpoint.snapshot_bandwidth=0 " + manner, orders);
    // The stop has come after 19 writes of each of two ranks, or more of one.
    CHECK(own["goodput"]["wall_seconds"] >= 0.15);
  }
  SECTION("in the first step") {
    SavingSite site;
    signal = SIGINT;
    CHECK(site.train("train.computation_time=10000", orders)["status"] == "interrupted");
    CHECK(site.summary["epochs"] == 0);
  }
}
