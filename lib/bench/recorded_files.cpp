#include "bench/recorded_files.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

class RemovableFiles final : public Removable {
 public:
  RemovableFiles(Cluster& cluster, Storage& storage, std::string folder, const std::string& record_name,
                 ReadRecordedFiles read)
      : cluster_(cluster),
        storage_(storage),
        folder_(std::move(folder)),
        record_files_(files_of_record(join_path(folder_, record_name))) {
    on_rank_zero(cluster_, [&] { read_record(read); });
  }

  [[nodiscard]] bool has_records() const override { return has_records_; }

  [[nodiscard]] Claim claim(const std::string& path) const override {
    if (has_records_ && !unreadable_ && has(record_files_, path)) return Claim::kRecord;
    return claimed_.contains(path) ? Claim::kFile : Claim::kNone;
  }

  Findings examine(const PathSet& foreign, const ShareDone& /*progress*/) override {
    Findings findings;
    on_rank_zero(cluster_, [&] {
      if (unreadable_) findings.unreadable.push_back(*unreadable_);
      if (unreadable_ || !has_records_) return;
      findings.records = measure_files(storage_, record_files_, {});
      if (recorded_) examine_files(*recorded_, foreign, findings);
    });
    return findings;
  }

  void remove(const ShareDone& progress) override {
    on_rank_zero(cluster_, [&] {
      if (unreadable_ || !has_records_) return;
      for (size_t done = 0; done < own_files_.size(); ++done) {
        progress(static_cast<double>(done) / static_cast<double>(own_files_.size()));
        remove_and_check(storage_, own_files_[done]);
      }
      // After a crash, no file may be back without the record that accounts for it.
      storage_.sync_names(folder_);
      remove_files(storage_, record_files_, {});
    });
  }

 private:
  void read_record(ReadRecordedFiles read) {
    // Most folders have no such record, and are spared the listing.
    if (measure_files(storage_, record_files_, {}).files == 0) return;
    has_records_ = has_own_record(storage_, record_files_, non_files_in(storage_, folder_));
    if (!has_records_) return;
    try {
      recorded_ = read(storage_, folder_);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kUnsupported) throw;
      unreadable_ = error;
    }
    if (!recorded_) return;
    for (const std::string& name : recorded_->names) claimed_.insert(join_path(folder_, name));
  }

  void examine_files(const RecordedFiles& recorded, const PathSet& foreign, Findings& findings) {
    findings.description = recorded.description;
    for (size_t position = 0; position < recorded.names.size(); ++position) {
      const std::string path = join_path(folder_, recorded.names[position]);
      if (is_at_or_below(foreign, path) || !storage_.size(path)) continue;
      if (recorded.is_own(position)) {
        own_files_.push_back(path);
      } else {
        findings.replaced.push_back(path);
      }
    }
    findings.files = measure_files(storage_, own_files_, {});
  }

  Cluster& cluster_;
  Storage& storage_;
  std::string folder_;
  Strings record_files_;

  // Only rank 0 has these.
  bool has_records_ = false;
  std::optional<RecordedFiles> recorded_;  ///< Nothing where there is only a draft, or it cannot be read.
  std::optional<Error> unreadable_;
  PathSet claimed_;
  Strings own_files_;  ///< Filled by `examine`.
};

}  // namespace

bool read_versioned_record(Storage& storage, const std::string& path, uint64_t newest_format,
                           const std::string& fix, const std::function<std::string(const Json&)>& take) {
  const std::optional<std::string> text = read_published(storage, path);
  if (!text) return false;
  const Json json = parse_json(*text, path, fix);
  std::string fault;
  try {
    const auto format = json.at("format_version").get<uint64_t>();
    if (format > newest_format) {
      throw failure(
          ErrorCode::kUnsupported,
          fmt::format("{} has the format {}, and this feedbench knows only {}", path, format, newest_format),
          "use the newer feedbench that wrote it");
    }
    fault = take(json);
    if (fault.empty()) return true;
  } catch (const Json::exception&) {
    fault = "a member is missing, or of the wrong type";
  }
  throw failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, fault), fix);
}

Error holds_another(const std::string& folder, std::string_view noun, const Strings& settings) {
  return usage_error(
      fmt::format("{} holds another {}, with {}", folder, noun, join(settings, " ")),
      fmt::format("choose another dataset.data_folder, or {} to delete that one",
                  by_program("add --replace", "run " + feedbench_command("datagen", "--replace"))));
}

std::unique_ptr<Removable> removable_files(RankContext& context, const std::string& key,
                                           const std::string& record_name, ReadRecordedFiles read) {
  return std::make_unique<RemovableFiles>(context.cluster(), context.storage(key),
                                          context.job().folder(key).path, record_name, read);
}

}  // namespace feedbench
