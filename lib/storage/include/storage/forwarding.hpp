#pragma once

// Wrappers that own another object and pass every call on to it. Derive from one, and override only the calls
// that should differ.

#include "storage/read_queue.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// Behaves as `inner` does, which must not be null.
class ForwardingInput : public Input {
 public:
  explicit ForwardingInput(std::unique_ptr<Input> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] uint64_t size() const override { return inner_->size(); }
  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    inner_->select(offset, length, piece_size);
  }
  Piece next() override { return inner_->next(); }
  void ignore_bytes() override { inner_->ignore_bytes(); }
  [[nodiscard]] uint64_t block_size() const override { return inner_->block_size(); }
  [[nodiscard]] bool is_shared() const override { return inner_->is_shared(); }

 private:
  std::unique_ptr<Input> inner_;
};

/// Behaves as `inner` does, which must not be null.
class ForwardingOutput : public Output {
 public:
  explicit ForwardingOutput(std::unique_ptr<Output> inner) : inner_(std::move(inner)) {}

  void append(Bytes bytes) override { inner_->append(bytes); }
  bool commit() override { return inner_->commit(); }

 private:
  std::unique_ptr<Output> inner_;
};

/// Behaves as `inner` does, which must not be null. The Inputs and Outputs that it returns are `inner`'s own.
class ForwardingStorage : public Storage {
 public:
  explicit ForwardingStorage(std::unique_ptr<Storage> inner)
      : owned_(std::move(inner)), inner_(owned_.get()) {}
  /// Borrows `inner` instead, which must outlive it.
  explicit ForwardingStorage(Storage* inner) : inner_(inner) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    return inner_->open(path, access);
  }
  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override {
    return inner_->open_queue(shape);
  }
  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    return inner_->create(path, file);
  }
  void extend(const std::string& path, uint64_t size) override { inner_->extend(path, size); }
  std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset) override {
    return inner_->write_into(path, offset);
  }
  [[nodiscard]] bool commits_atomically() const override { return inner_->commits_atomically(); }
  std::optional<uint64_t> size(const std::string& path) override { return inner_->size(path); }
  bool can_list(const std::string& folder) override { return inner_->can_list(folder); }
  void list(const std::string& folder, const Visitor& visit) override { inner_->list(folder, visit); }
  void list_non_files(const std::string& folder, const NonFileVisitor& visit) override {
    inner_->list_non_files(folder, visit);
  }
  void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) override {
    inner_->walk(folder, visit, enters);
  }
  void publish(const std::string& path, Bytes text) override { inner_->publish(path, text); }
  bool publish_if_absent(const std::string& path, Bytes text) override {
    return inner_->publish_if_absent(path, text);
  }
  void rename(const std::string& from, const std::string& to) override { inner_->rename(from, to); }
  void remove(const std::string& path) override { inner_->remove(path); }
  void remove_folder(const std::string& path) override { inner_->remove_folder(path); }
  void abort_upload(const std::string& path, const std::string& id) override {
    inner_->abort_upload(path, id);
  }
  bool sync_names(const std::string& folder) override { return inner_->sync_names(folder); }
  bool sync_file(const std::string& path) override { return inner_->sync_file(path); }
  void evict(const std::string& path) override { inner_->evict(path); }
  Requests take_requests() override { return inner_->take_requests(); }

 private:
  std::unique_ptr<Storage> owned_;
  Storage* inner_;
};

}  // namespace feedbench
