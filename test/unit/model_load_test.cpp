// Safetensors files, the generated models, and whole loads on simulated storage.

#include <atomic>

#include "../../lib/kinds/model_load/record.hpp"
#include "../../lib/kinds/model_load/replicas.hpp"
#include "../../lib/kinds/model_load/settings.hpp"
#include "../../lib/kinds/model_load/slices.hpp"
#include "base/random.hpp"
#include "job_support.hpp"
#include "kinds/model_load.hpp"
#include "storage/faulty.hpp"
#include "storage/posix.hpp"

using namespace feedbench;

namespace {

/// Overrides for a model of three files, whose replicas have two ranks.
constexpr const char* kTinyLlama =
    "model.num_layers=2 model.transformer.vocab_size=33 model.transformer.hidden_size=32 "
    "model.transformer.ffn_hidden_size=45 model.transformer.num_attention_heads=4 "
    "model.transformer.num_kv_heads=2 model_load.file_size=14000 model.parallelism.tensor=2 ";

model_load::GeneratedModel model_of(const std::string& workload, const std::string& overrides = "") {
  const auto shape = model_load::shape_in(job_of(workload, overrides).values);
  return model_load::GeneratedModel::of(shape.value_or(model_load::ModelShape()));
}

model_load::Tensors tensors_in(const std::string& header, uint64_t data_bytes) {
  return model_load::parse_header(header, data_bytes, "f", "fix");
}

/// Simulated storage on which one of the calls that a fault applies to goes wrong.
class ModelSite {
 public:
  ModelSite()
      : registry_(shared_simulation([this](std::unique_ptr<Storage> inner, uint64_t /*rank*/) {
          return faulty_storage(std::move(inner),
                                [this](const StorageCall& call) { return fault_for(call); });
        })) {}

  Outcome run(const std::string& kind, const std::string& overrides = "", int ranks = 2) {
    const Settings settings = settings_of("load-llama3-8b", kTinyLlama + overrides, registry_);
    return run_in_process(registry_, {.kind = kind, .settings = settings}, ranks);
  }

  /// Runs a job with the fault at its call of that number, and returns whether there was such a call.
  bool run_with_fault(const std::string& kind, const std::string& overrides, const Fault& fault,
                      uint64_t number, Outcome& outcome) {
    fault_ = fault;
    faulty_call_ = number;
    calls_ = 0;
    outcome = run(kind, overrides);
    fault_.reset();
    return calls_ > number;
  }

 private:
  std::optional<Fault> fault_for(const StorageCall& call) {
    if (!fault_ || !applies_to(*fault_, call.kind) || contains(call.path, "lease")) return std::nullopt;
    return calls_.fetch_add(1) == faulty_call_ ? fault_ : std::nullopt;
  }

  std::optional<Fault> fault_;
  uint64_t faulty_call_ = 0;
  std::atomic<uint64_t> calls_{0};
  Registry registry_;
};

}  // namespace

TEST_CASE("the built-in models have the tensors, bytes and files of the published ones") {
  struct Published {
    const char* workload;
    uint64_t tensors;
    uint64_t bytes;
    uint64_t files;
  };
  for (const Published& published : {Published{"load-llama3-8b", 291, 16'060'522'496, 4},
                                     Published{"load-llama3-70b", 723, 141'107'412'992, 30},
                                     Published{"load-llama3-405b", 1137, 811'706'777'600, 191}}) {
    const model_load::GeneratedModel model = model_of(published.workload);
    CHECK(model.tensors == published.tensors);
    CHECK(model.tensor_bytes == published.bytes);
    CHECK(model.weight_files == published.files);
  }
  const model_load::GeneratedModel smallest = model_of("load-llama3-8b");
  CHECK(smallest.files[0].size == 4'976'698'672);
  CHECK(smallest.files[3].size == 1'168'138'808);
  const model_load::GeneratedModel model = model_of("load-llama3-70b");
  auto files = model_load::parse_index(model.find(model_load::kIndexName)->head, "index", "");
  CHECK(has(files["model-00001-of-00030.safetensors"], "model.layers.1.mlp.gate_proj.weight"));
  CHECK(has(files["model-00002-of-00030.safetensors"], "model.layers.1.mlp.up_proj.weight"));
  CHECK(files["model-00030-of-00030.safetensors"] == Strings{"lm_head.weight"});
}

TEST_CASE("a header is accepted only if its tensors fill the file") {
  const auto entry = [](const char* name, const char* dtype, const char* shape, const char* offsets) {
    return std::string("\"") + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape +
           R"(,"data_offsets":)" + offsets + "}";
  };
  const std::string first = "{" + entry("z", "F32", "[2]", "[0,8]") + ",";
  const auto with = [&](const char* dtype, const char* shape, const char* offsets) {
    return first + entry("a", dtype, shape, offsets) + "}";
  };
  CHECK(tensors_in(with("BF16", "[2,2]", "[8,16]"), 16).front().offset == 8);
  CHECK(tensors_in(with("I64", "[]", "[8,16]"), 16).size() == 2);
  CHECK(tensors_in(with("F4", "[16]", "[8,16]"), 16).size() == 2);
  CHECK(tensors_in(with("NEW", "[3]", "[8,16]"), 16).size() == 2);
  CHECK(tensors_in(with("U8", "[0,5]", "[0,0]"), 8).size() == 2);
  check_error([&] { tensors_in(with("U8", "[9]", "[8,17]"), 16); }, "may be cut short");
  check_error([&] { tensors_in(with("U8", "[8]", "[4,12]"), 16); }, "begins at offset 4");
  check_error([&] { tensors_in(with("U8", "[7]", "[9,16]"), 16); }, "begins at offset 9");
  check_error([&] { tensors_in(with("U8", "[7]", "[8,15]"), 16); }, "1 byte after its last tensor");
  check_error([&] { tensors_in(with("U8", "[8]", "[16,8]"), 16); }, "ends before it begins");
  check_error([&] { tensors_in(with("U8", "[8]", "[-8,16]"), 16); }, "lacks a valid");
  check_error([&] { tensors_in(with("F32", "[8]", "[8,16]"), 16); }, "dtype and shape");
  check_error([&] { tensors_in(with("U8", "[2305843009213693953,8]", "[8,16]"), 16); }, "dtype and shape");
  check_error([&] { tensors_in("[]", 0); }, "no JSON object");
  check_error([&] { tensors_in(R"({"a":1})", 0); }, "lacks a valid");
}

TEST_CASE("a changed header is refused, or gives slices that lie inside the file") {
  const model_load::GeneratedFile file = model_of("load-llama3-8b", kTinyLlama).files.front();
  const uint64_t data_bytes = file.size - file.head.size();
  constexpr std::string_view kReplacements = "0123456789,[]{}\"-.e ";
  Random random(20240818);
  uint64_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string header = file.head.substr(model_load::kLengthFieldBytes);
    header[random() % header.size()] = kReplacements[random() % kReplacements.size()];
    model_load::Tensors tensors;
    if (code_of([&] { tensors = tensors_in(header, data_bytes); }) == ErrorCode::kDamaged) ++refused;
    for (const model_load::Tensor& tensor : tensors) {
      const model_load::Slice last = slice_of(tensor, {.index = 2, .count = 3});
      REQUIRE(last.offset + ((last.runs - 1) * last.stride) + last.run_bytes <= data_bytes);
    }
  }
  CHECK(refused > 100);
}

TEST_CASE("an index may name only files in its own folder") {
  const auto files_in = [](const std::string& name) {
    return model_load::parse_index(R"({"weight_map":{"a":"sub/x","b":")" + name + "\"}}", "index", "fix");
  };
  CHECK(files_in("./sub//x") == model_load::WeightMap{{"sub/x", {"a", "b"}}});
  for (const char* outside : {"../x", "sub/../../x", "/x", "file:///x", "", "x\\u0000y"})
    check_error([&] { files_in(outside); }, "outside the model's folder");
  for (const char* text : {"[]", "{}", R"({"weight_map":{}})", R"({"weight_map":[1]})"})
    check_error([&] { model_load::parse_index(text, "index", "fix"); }, "no weight_map");
}

TEST_CASE("the slices of a replica's ranks cover each byte of a matrix once, and a vector once each") {
  const auto times_read = [](const model_load::Tensor& tensor, uint64_t ranks) {
    std::vector<uint64_t> times(tensor.bytes);
    for (uint64_t rank = 0; rank < ranks; ++rank) {
      const model_load::Slice slice = slice_of(tensor, {.index = rank, .count = ranks});
      for (uint64_t byte = 0; byte < slice.runs * slice.run_bytes; ++byte)
        ++times.at(slice.offset - tensor.offset + (byte / slice.run_bytes * slice.stride) +
                   (byte % slice.run_bytes));
    }
    return times;
  };
  const model_load::Tensor by_rows{.name = "mlp.up_proj.weight", .shape = {5, 6}, .offset = 100, .bytes = 60};
  const model_load::Tensor by_columns{
      .name = "mlp.down_proj.weight", .shape = {5, 6}, .offset = 100, .bytes = 60};
  const model_load::Tensor norm{.name = "norm.weight", .shape = {30}, .offset = 100, .bytes = 60};
  for (uint64_t ranks = 1; ranks <= 8; ++ranks) {
    CHECK(times_read(by_rows, ranks) == std::vector<uint64_t>(60, 1));
    CHECK(times_read(by_columns, ranks) == std::vector<uint64_t>(60, 1));
    CHECK(times_read(norm, ranks) == std::vector<uint64_t>(60, ranks));
  }
  const model_load::Slice rows = slice_of(by_rows, {.index = 1, .count = 2});
  CHECK(std::array{rows.offset, rows.run_bytes, rows.runs} == std::array<uint64_t, 3>{136, 24, 1});
  const model_load::Slice columns = slice_of(by_columns, {.index = 1, .count = 2});
  CHECK(std::array{columns.offset, columns.run_bytes, columns.runs} == std::array<uint64_t, 3>{106, 6, 5});
}

TEST_CASE("replicas follow the hosts, and a host needs each byte from storage once") {
  const Topology round_robin{.hostnames = {"a", "b"}, .host_of = {0, 1, 0, 1, 0, 1}};
  std::vector<uint64_t> replicas;
  std::array<uint64_t, 2> unshared{};
  for (int rank = 0; rank < 6; ++rank) {
    replicas.push_back(model_load::role_of(round_robin, rank, 2).replica);
    // Each rank reads 10 common bytes, and half of 200 others.
    unshared.at(rank % 2) += 110 - model_load::bytes_shared_on_host(round_robin.placement(rank), 2, 10, 110);
  }
  CHECK(replicas == std::vector<uint64_t>{0, 1, 0, 2, 1, 2});
  CHECK(unshared == std::array<uint64_t, 2>{210, 210});
}

TEST_CASE("a file is feedbench's only if its bytes agree with the record") {
  using enum model_load::FileState;
  const TemporaryFolder folder;
  const auto storage = posix_storage();
  const model_load::GeneratedFile file = model_of("load-llama3-8b", kTinyLlama).files.front();
  std::string whole(file.size, '\0');
  file.image().fill(0, whole);
  const auto state_of = [&](const std::string& bytes, bool complete = true) {
    storage->publish(join_path(folder.path, file.name), bytes);
    return examine_file(*storage, folder.path, file, {.complete = complete});
  };
  const auto flipped_at = [&](size_t offset) {
    std::string bytes = whole;
    bytes[offset] ^= 1;
    return bytes;
  };
  CHECK(examine_file(*storage, folder.path, file, {}) == kMissing);
  CHECK(state_of(whole) == kWhole);
  for (const size_t offset : {size_t{20}, file.head.size(), whole.size() - 1})
    CHECK(state_of(flipped_at(offset)) == kFlawed);
  for (const size_t length : {size_t{20}, whole.size() - 1})
    CHECK(state_of(whole.substr(0, length)) == kFlawed);
  CHECK(state_of("") == kForeign);
  CHECK(state_of("", /*complete=*/false) == kFlawed);
  // The real model has the same header and size, and other weights.
  CHECK(state_of(file.head + std::string(file.size - file.head.size(), 'w')) == kForeign);
  CHECK(state_of(std::string(file.size, '\0')) == kForeign);
  CHECK(state_of(std::string(file.size, '\0'), /*complete=*/false) == kFlawed);
  const std::string zeros(8 * kKiB, '\0');
  CHECK(state_of(zeros + whole.substr(zeros.size()), /*complete=*/false) == kFlawed);
  CHECK(state_of(zeros + "mine", /*complete=*/false) == kForeign);
  CHECK(state_of(zeros + "mine" + std::string(100, '\0'), /*complete=*/false) == kForeign);
}

TEST_CASE("a load takes as long as the storage's bandwidth says, or longer") {
  ModelSite site;
  REQUIRE(site.run(kModelDatagenKind).status == 0);
  const Outcome outcome =
      site.run(kModelLoadKind, "model_load.reader=eager storage.simulated.bandwidth=1MiB", 4);
  REQUIRE(outcome.status == 0);
  const auto figure = [&](const char* key) { return value_of(outcome.summary.figures, key).value_or(-1); };
  const model_load::GeneratedModel model = model_of("load-llama3-8b", kTinyLlama);
  CHECK(figure("bytes_read") == 4 * static_cast<double>(model.bytes() - model.find("config.json")->size));
  CHECK(figure("last_replica_ready_seconds") >= 0.9 * figure("bytes_read") / kMiB);
  CHECK(figure("first_replica_ready_seconds") <= figure("last_replica_ready_seconds"));
  CHECK(figure("replicas_per_minute") == 2 * 60 / figure("last_replica_ready_seconds"));
}

TEST_CASE("simulated storage charges a slice as one read, however many rows it has") {
  ModelSite site;
  REQUIRE(site.run(kModelDatagenKind).status == 0);
  const Outcome outcome = site.run(kModelLoadKind, "model_load.reader=mmap");
  REQUIRE(outcome.status == 0);
  const model_load::GeneratedModel model = model_of("load-llama3-8b", kTinyLlama);
  // Each of two ranks reads the index, each header's length and text, and each tensor.
  CHECK(outcome.summary.storage[Operation::kRead].calls ==
        2 * (1 + (2 * model.weight_files) + model.tensors));
  const model_load::Tensor by_columns{.name = "down_proj", .shape = {5, 6}, .offset = 100, .bytes = 60};
  const model_load::Slice second = joined_slice_of(by_columns, {.index = 1, .count = 2});
  CHECK(std::array{second.offset, second.run_bytes, second.runs} == std::array<uint64_t, 3>{130, 30, 1});
}

TEST_CASE("under any fault, a load with a wrong byte fails, and datagen of a model can be repeated") {
  const uint64_t step = environment("FEEDBENCH_FAULTS").empty() ? 7 : 1;
  Outcome outcome;
  for (const char* reader : {"mmap", "eager", "streamer model_load.threads=2"}) {
    const std::string overrides = std::string("model_load.reader=") + reader;
    ModelSite site;
    REQUIRE(site.run(kModelDatagenKind).status == 0);
    uint64_t found = 0;
    for (uint64_t call = 0; site.run_with_fault(kModelLoadKind, overrides, FlippedByte(), call, outcome);
         call += step) {
      if (contains(outcome.summary.error, "is not the one that datagen wrote")) ++found;
      CHECK(outcome.status == kExitFailed);
      CHECK(!value_of(outcome.summary.figures, "replicas"));
    }
    CHECK(found > 0);
  }
  for (const Fault& fault : {Fault(failure(ErrorCode::kNoSpace, "injected")), Fault(LostWrite())}) {
    for (uint64_t call = 0;; call += step) {
      INFO("fault " << fault.index() << " at call " << call);
      ModelSite site;
      if (!site.run_with_fault(kModelDatagenKind, "", fault, call, outcome)) break;
      if (outcome.status != 0) REQUIRE(site.run(kModelDatagenKind).status == 0);
      CHECK(site.run(kModelVerifyKind).status == 0);
    }
  }
}
