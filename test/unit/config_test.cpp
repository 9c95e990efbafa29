#include "config/keys.hpp"
#include "rules/assess.hpp"
#include "rules/datasize.hpp"
#include "support.hpp"

using namespace feedbench;

TEST_CASE("an unknown key is refused with the one that was meant") {
  check_error([] { workload_of("resnet50", "reader.read_thread=8"); }, "did you mean reader.read_threads?");
  check_error([] { workload_of("resnet50", "num_files_train=8"); }, "did you mean dataset.num_files_train?");
  check_error([] { Settings::from_yaml("train:\n  epoch: 2\n", "w.yaml"); }, "w.yaml:2: train.epoch is not");
}

TEST_CASE("an override in one spelling replaces a value in another") {
  Settings settings =
      Settings::from_yaml("dataset: {record_length: 10}\ndata_reader: {batch_size: 2}", "w.yaml");
  settings.apply("++workload.dataset.record_length_bytes=20");
  settings.apply("reader.batch_size=3");
  CHECK(settings.resolve("/").dataset.record_length == 20);
  CHECK(settings.to_yaml() ==
        "workload:\n  dataset:\n    record_length: 20\n  data_reader:\n    batch_size: 3\n");
  check_error([] { Settings::from_yaml("dataset:\n  record_length: 1\n  record_length_bytes: 2", "w"); },
              "given twice, first at w:2");
}

TEST_CASE("numbers may be typed in the usual ways, and ambiguous ones are refused") {
  const Workload w =
      workload_of("resnet50",
                  "dataset.num_files_train=1e3 reader.batch_size=1_000 reader.transfer_size=4MiB "
                  "train.computation_time=224ms reader.odirect=True dataset.format=NPZ");
  CHECK(w.dataset.train_files == 1000);
  CHECK(w.reader.batch_size == 1000);
  CHECK(w.reader.transfer_size == 4194304);
  CHECK(w.train.computation_time.mean == 0.224);
  CHECK(w.reader.direct);
  CHECK(w.dataset.format == "npz");
  for (const char* bad :
       {"train.computation_time=0,224", "train.computation_time=nan", "reader.batch_size=-1",
        "reader.batch_size=1.5", "dataset.num_files_train=1e18", "reader.transfer_size=4MB", "metric.au=90",
        "dataset.format=parquet", "dataset.file_prefix=a/b", "dataset.data_folder=gs://b"}) {
    check_error([&] { workload_of("resnet50", bad); }, bad);
  }
}

TEST_CASE("a key that is not honoured is listed or refused") {
  Settings settings = Settings::load("resnet50", "h100", true);
  settings.apply("reader.pin_memory=true");
  settings.apply("profiling.profiler=none");
  REQUIRE(settings.notes().size() == 1);
  CHECK(contains(settings.notes()[0], "reader.pin_memory, profiling.profiler"));
  check_error([&] { settings.apply("reader.reader_classname=a.B"); }, "Python plug-in");
  check_error([&] { settings.apply("logging.a: [b=1"); }, "is not a workload key");
  check_error([&] { settings.apply("storage.storage_type=aistore"); }, "outside what feedbench emulates");
  settings.apply("dataset.hdf5.chunk_dims=[8]");
  CHECK(contains(settings.notes().at(1), "dataset.hdf5.chunk_dims"));
}

TEST_CASE("a merged workload loads again as the same workload") {
  for (const auto& name : builtin_workloads()) {
    Settings settings = Settings::load(name, "", true);
    for (const char* assignment :
         {"model.type=cnn", "train.computation_time.stdev=1e-5", "reader.file_shuffle=off",
          "dataset.data_folder=a b: #c", "reader.preprocess_time={type:uniform,min:1,max:2}"}) {
      settings.apply(assignment);
    }
    const Settings again = Settings::from_yaml(settings.to_yaml(), "config.yaml");
    CHECK(again.to_yaml() == settings.to_yaml());
    CHECK(again.resolve("/x").dataset.folder == "/x/a b: #c");
    CHECK(again.resolve("/x").train.computation_time.mean ==
          settings.resolve("/x").train.computation_time.mean);
  }
}

TEST_CASE("drawn times have the mean of their distribution") {
  for (const std::string time :
       {"{mean:2,stdev:0.1}", "{type:uniform,min:1,max:3}", "{type:gamma,shape:4,scale:0.5}",
        "{type:exponential,scale:2}", "{type:poisson,lam:2}"}) {
    const TimeModel model = workload_of("resnet50", "train.computation_time=" + time).train.computation_time;
    Random random(3);
    double sum = 0;
    for (int i = 0; i < 20000; ++i) sum += model.draw(random);
    INFO(time);
    CHECK(sum / 20000 == Approx(2).margin(0.05));
    CHECK(model.expected() == 2);
  }
  check_error([] { workload_of("resnet50", "train.computation_time={type:gamma}"); }, "needs a shape");
}

TEST_CASE("a YAML file that expands without end is refused") {
  std::string yaml = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    const std::string before = "*a" + std::to_string(i - 1);
    yaml +=
        "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [" + join(Strings(9, before), ", ") + "]\n";
  }
  check_error([&] { Settings::from_yaml(yaml, "w"); }, "expands to more than");
}

TEST_CASE("datasize gives the figures of MLPerf Storage") {
  const auto check = [](const char* name, const char* accelerator, uint64_t ranks, double gib,
                        const std::vector<uint64_t>& expected) {
    const DatasetSize size =
        required_dataset(Settings::load(name, accelerator, true).resolve("/"), ranks, gib);
    CHECK(std::vector{size.files, size.gib, size.minutes} == expected);
  };
  check("unet3d", "h100", 8, 2 * 128, {28000, 3822, 13});
  check("resnet50", "h100", 32, 64, {5115, 683, 9});
  check("resnet50", "a100", 1, 8, {299, 39, 33});
  check("cosmoflow", "h100", 4, 2 * 256, {971819, 2559, 70});
}

TEST_CASE("a category allows only its own overrides") {
  Settings settings = Settings::load("unet3d", "a100", true);
  settings.apply("reader.read_threads=96");
  CHECK_NOTHROW(check_category(find_edition("v1.0", ""), settings, "closed"));
  settings.apply("dataset.format=tfrecord");
  check_error([&] { check_category(find_edition("v1.0", ""), settings, "closed"); },
              "does not allow overriding dataset.format");
  CHECK_NOTHROW(check_category(find_edition("v1.0", ""), settings, "open"));
  settings.apply("train.epochs=1");
  check_error([&] { check_category(find_edition("v1.0", ""), settings, "open"); }, "train.epochs");
}
