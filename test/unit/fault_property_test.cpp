// Each kind of job, with one fault at a random call on storage. Whatever it then says is complete must be so.

#include <atomic>

#include "base/json.hpp"
#include "base/random.hpp"
#include "dataset/manifest.hpp"
#include "job_support.hpp"
#include "mlperf/dlio_summary.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"
#include "storage/faulty.hpp"

using namespace feedbench;

namespace {

constexpr const char* kSixFiles =
    "dataset.data_folder=/data dataset.num_files_train=6 dataset.record_length=4096 "
    "dataset.record_length_stdev=0 "
    "reader.batch_size=1 reader.read_threads=2 train.epochs=1 train.computation_time=0.0001 metric.au=0 "
    "workflow.checkpoint=false checkpoint.checkpoint_folder=/saved ";
constexpr const char* kSmallModel =
    "model.num_layers=1 model.transformer.vocab_size=32 model.transformer.hidden_size=32 "
    "model.transformer.ffn_hidden_size=32 checkpoint.time_between_checkpoints=0 "
    "checkpoint.checkpoint_folder=/saved "
    "checkpoint.num_checkpoints_write=2 checkpoint.num_checkpoints_read=1 ";

/// Storage of its own, on which one call can be made to go wrong.
class FaultySite {
 public:
  FaultySite()
      : registry_(shared_simulation([this](auto inner, uint64_t) { return wrap(std::move(inner)); })) {}

  Outcome run(const std::string& kind, const std::string& overrides = "", const JobOptions& options = {}) {
    const Settings settings = kind == kCheckpointKind
                                  ? settings_of("llama3-8b", kSmallModel + overrides, registry_)
                                  : settings_of("unet3d", kSixFiles + overrides, registry_);
    return run_in_process(registry_, {.kind = kind, .settings = settings, .options = options}, 2);
  }

  /// Gives the fault to the call with that number among those that it applies to.
  void arm(const Fault& fault, uint64_t number) {
    fault_ = fault;
    number_ = number;
    calls_ = 0;
  }
  /// Returns the number of such calls since `arm`.
  uint64_t disarm() {
    fault_.reset();
    return calls_;
  }

  std::unique_ptr<Storage> storage() const {
    return registry_.backends.front().open(Settings(registry_.keys()).values("/"), {});
  }

 private:
  std::unique_ptr<Storage> wrap(std::unique_ptr<Storage> inner) {
    return faulty_storage(std::move(inner), [this](const StorageCall& call) {
      const bool due = fault_ && applies_to(*fault_, call.kind) && calls_++ == number_;
      return due ? fault_ : std::nullopt;
    });
  }

  std::optional<Fault> fault_;
  uint64_t number_ = 0;
  std::atomic<uint64_t> calls_{0};
  Registry registry_;
};

struct Scenario {
  std::function<void(FaultySite&)> set_up = [](FaultySite&) {};
  std::function<Outcome(FaultySite&)> job;
  /// Gets the job's outcome, and that of the same job without a fault.
  std::function<void(FaultySite&, const Outcome& outcome, const Outcome& sound)> check;
};

/// FEEDBENCH_FAULTS sets how many calls are tried for each fault and scenario.
void try_faults(const Scenario& scenario) {
  const uint64_t tries = parse_digits(environment("FEEDBENCH_FAULTS")).value_or(4);
  Random random(20240818);
  uint64_t failed = 0;
  for (const Fault& fault : {Fault(failure(ErrorCode::kIo, "injected")), Fault(ShortRead()),
                             Fault(LostWrite()), Fault(Delay{std::chrono::milliseconds(5)})}) {
    const auto attempt = [&](FaultySite& site, uint64_t number) {
      scenario.set_up(site);
      site.arm(fault, number);
      return scenario.job(site);
    };
    FaultySite untouched;
    const Outcome sound = attempt(untouched, UINT64_MAX);
    const uint64_t calls = untouched.disarm();
    for (uint64_t tried = 0; tried < std::min(tries, calls); ++tried) {
      const uint64_t number = tries >= calls ? tried : random() % calls;
      INFO("fault " << fault.index() << " at call " << number << " of " << calls);
      FaultySite site;
      const Outcome outcome = attempt(site, number);
      site.disarm();
      INFO(outcome.summary.error);
      if (std::holds_alternative<Delay>(fault)) CHECK(outcome.status == sound.status);
      if (outcome.status != 0) ++failed;
      scenario.check(site, outcome, sound);
    }
  }
  CHECK(failed > 0);
}

void check_same_amounts(const Outcome& outcome, const Outcome& sound, const Strings& keys) {
  if (outcome.status != 0) {
    CHECK(member_text(summary_to_json(outcome.summary), "metric/train_au_meet_expectation") != "success");
    return;
  }
  for (const auto& key : keys) {
    INFO(key);
    REQUIRE(value_of(sound.summary.figures, key));
    CHECK(value_of(outcome.summary.figures, key) == value_of(sound.summary.figures, key));
  }
}

void check_records(FaultySite& site, uint64_t least_complete) {
  const auto storage = site.storage();
  uint64_t complete = 0;
  storage->list("/saved/.feedbench", [&](std::string_view name, bool) {
    const Json record =
        Json::parse(read_small_file(*storage, join_path("/saved/.feedbench", name)).value_or(""));
    if (record.at("complete") != true) return;
    ++complete;
    const std::string folder = join_path("/saved", name.substr(0, name.rfind('.')));
    for (const auto& file : record.at("files").items())
      CHECK(storage->size(join_path(folder, file.key())) == file.value().get<uint64_t>());
  });
  CHECK(complete >= least_complete);
}

void generate(FaultySite& site, const std::string& overrides = "") {
  REQUIRE(site.run(kDatagenKind, overrides).status == 0);
}

/// Writes other bytes of the same size over one file.
void damage(FaultySite& site) {
  const auto storage = site.storage();
  const std::string path = "/data/train/img_3_of_6.npz";
  storage->publish(path, std::string(storage->size(path).value_or(0), 'x'));
}

}  // namespace

TEST_CASE("under any fault, datagen leaves no manifest that is untrue, and can be repeated") {
  struct Start {
    std::string earlier;  ///< The overrides of the dataset that is there, if one is.
    bool replace = false;
  };
  // The last has files of the same names and sizes as the new ones, and other bytes.
  const Start start =
      GENERATE(Start{}, Start{"dataset.num_files_train=4"}, Start{"dataset.record_length=4097", true});
  try_faults({.set_up =
                  [&](FaultySite& site) {
                    if (!start.earlier.empty()) generate(site, start.earlier);
                  },
              .job = [&](FaultySite& site) { return site.run(kDatagenKind, "", {.replace = start.replace}); },
              .check =
                  [&](FaultySite& site, const Outcome& outcome, const Outcome&) {
                    const auto manifest = read_manifest(*site.storage(), "/data");
                    const bool complete = manifest && manifest->complete;
                    if (complete) CHECK(site.run("verify").status == 0);
                    if (outcome.status == 0) {
                      CHECK((complete && manifest->spec == dataset_of("unet3d", kSixFiles).spec));
                      return;
                    }
                    CHECK(site.run(kDatagenKind, "", {.replace = start.replace}).status == 0);
                    CHECK(site.run("verify").status == 0);
                  }});
}

TEST_CASE("under any fault, a repair that says so has repaired") {
  try_faults({.set_up =
                  [](FaultySite& site) {
                    generate(site);
                    damage(site);
                    REQUIRE(site.run("verify").status == kExitFailed);
                  },
              .job = [](FaultySite& site) { return site.run(kDatagenKind); },
              .check =
                  [](FaultySite& site, const Outcome& outcome, const Outcome&) {
                    if (outcome.status != 0) generate(site);
                    CHECK(site.run("verify").status == 0);
                  }});
}

TEST_CASE("under any fault, verify passes no damage and counts what it has read") {
  const bool damaged = GENERATE(false, true);
  try_faults({.set_up =
                  [&](FaultySite& site) {
                    generate(site);
                    if (damaged) damage(site);
                  },
              .job = [](FaultySite& site) { return site.run("verify"); },
              .check =
                  [&](FaultySite&, const Outcome& outcome, const Outcome& sound) {
                    if (damaged) CHECK(outcome.status != 0);
                    check_same_amounts(outcome, sound, {"files", "bytes", "bad_files"});
                  }});
}

TEST_CASE("under any fault, training says success only for every sample and byte") {
  const std::string dataset =
      GENERATE("dataset.record_length_stdev=900",
               "dataset.format=tfrecord dataset.num_samples_per_file=2 reader.data_loader=tensorflow",
               "dataset.format=npy");
  const std::string read =
      dataset == "dataset.format=npy" ? "dataset.format=raw dataset.data_folder=/data/train" : dataset;
  try_faults({.set_up = [&](FaultySite& site) { generate(site, dataset); },
              .job =
                  [&](FaultySite& site) {
                    return site.run(kTrainKind,
                                    read +
                                        " workflow.checkpoint=true checkpoint.checkpoint_after_epoch=1 "
                                        "checkpoint.model_size=999");
                  },
              .check =
                  [](FaultySite& site, const Outcome& outcome, const Outcome& sound) {
                    CHECK(sound.summary.met_goal);
                    check_same_amounts(outcome, sound, {"samples_read", "bytes_read", "bytes_written"});
                    check_records(site, outcome.status == 0 ? 1 : 0);
                  }});
}

TEST_CASE("under any fault, a run that saves in the background passes only with every save") {
  const std::string saves =
      "workflow.checkpoint=true checkpoint.async=true checkpoint.steps_between_checkpoints=1 "
      "checkpoint.keep_last=2 "
      "checkpoint.layout=dcp model.parallelism.zero_stage=3 model.num_layers=1 "
      "model.transformer.vocab_size=32 "
      "model.transformer.hidden_size=32 model.transformer.ffn_hidden_size=32 "
      "model.transformer.num_attention_heads=2 "
      "model.transformer.num_kv_heads=2 ";
  try_faults({.set_up = [](FaultySite& site) { generate(site); },
              .job = [&](FaultySite& site) { return site.run(kTrainKind, saves); },
              .check =
                  [&](FaultySite& site, const Outcome& outcome, const Outcome& sound) {
                    check_same_amounts(outcome, sound, {"samples_read", "bytes_written"});
                    check_records(site, outcome.status == 0 ? 2 : 0);
                    if (outcome.status == 0)
                      CHECK(site.run(kTrainKind, saves + "checkpoint.restart=true").status == 0);
                  }});
}

TEST_CASE("under any fault, no checkpoint is complete without all its bytes") {
  const std::string overrides = GENERATE("checkpoint.num_checkpoints_read=0", "checkpoint.keep_last=1");
  try_faults({.set_up =
                  [](FaultySite& site) {
                    REQUIRE(site.run(kCheckpointKind, "checkpoint.num_checkpoints_write=1").status == 0);
                  },
              .job = [&](FaultySite& site) { return site.run(kCheckpointKind, overrides); },
              .check =
                  [](FaultySite& site, const Outcome& outcome, const Outcome& sound) {
                    check_same_amounts(outcome, sound, {"bytes_written", kCheckpointSizeFigure});
                    check_records(site, outcome.status == 0 ? 1 : 0);
                    if (outcome.status == 0)
                      CHECK(site.run(kCheckpointKind, "checkpoint.num_checkpoints_write=0").status == 0);
                  }});
}
