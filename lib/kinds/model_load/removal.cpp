#include "removal.hpp"

#include "base/files.hpp"
#include "record.hpp"

namespace feedbench::model_load {
namespace {

/// A model has few files, so rank 0 does all the work.
class RemovableModel final : public Removable {
 public:
  RemovableModel(Cluster& cluster, Storage& storage, std::string folder)
      : cluster_(cluster),
        storage_(storage),
        folder_(std::move(folder)),
        record_files_(files_of_record(join_path(folder_, kRecordName))) {
    on_rank_zero(cluster_, [&] { read_record(); });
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
      if (record_) examine_files(*record_, foreign, findings);
    });
    return findings;
  }

  /// The record needs no mark, which a full file system would refuse: every job looks for each of its files.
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
  void read_record() {
    // Most folders have no model, and are spared the listing.
    if (measure_files(storage_, record_files_, {}).files == 0) return;
    has_records_ = has_own_record(storage_, record_files_, non_files_in(storage_, folder_));
    if (!has_records_) return;
    try {
      record_ = read_model_record(storage_, folder_);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kUnsupported) throw;
      unreadable_ = error;
    }
    if (!record_) return;
    model_ = GeneratedModel::of(record_->shape);
    for (const GeneratedFile& file : model_.files) claimed_.insert(join_path(folder_, file.name));
  }

  void examine_files(const ModelRecord& record, const PathSet& foreign, Findings& findings) {
    findings.description = record.complete ? "a model" : "an incomplete model";
    for (const GeneratedFile& file : model_.files) {
      const std::string path = join_path(folder_, file.name);
      if (is_at_or_below(foreign, path)) continue;
      const FileState state = examine_file(storage_, folder_, file, record);
      if (state == FileState::kForeign) findings.replaced.push_back(path);
      if (state == FileState::kWhole || state == FileState::kFlawed) own_files_.push_back(path);
    }
    findings.files = measure_files(storage_, own_files_, {});
  }

  Cluster& cluster_;
  Storage& storage_;
  std::string folder_;
  Strings record_files_;

  // Only rank 0 has these.
  bool has_records_ = false;
  std::optional<ModelRecord> record_;  ///< Nothing where there is only a draft, or it cannot be read.
  std::optional<Error> unreadable_;
  GeneratedModel model_;
  PathSet claimed_;
  Strings own_files_;  ///< Filled by `examine`.
};

}  // namespace

std::unique_ptr<Removable> removable_model(RankContext& context, const std::string& key) {
  return std::make_unique<RemovableModel>(context.cluster(), context.storage(key),
                                          context.job().folder(key).path);
}

}  // namespace feedbench::model_load
