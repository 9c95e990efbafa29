#include "guarded_storage.hpp"

#include "storage/forwarding.hpp"

namespace feedbench {
namespace {

class GuardedStorage final : public ForwardingStorage {
 public:
  GuardedStorage(std::unique_ptr<Storage> inner, std::function<void()> guard)
      : ForwardingStorage(std::move(inner)), guard_(std::move(guard)) {}

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    guard_();
    return ForwardingStorage::create(path, file);
  }
  void extend(const std::string& path, uint64_t size) override {
    guard_();
    ForwardingStorage::extend(path, size);
  }
  std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset) override {
    guard_();
    return ForwardingStorage::write_into(path, offset);
  }
  void publish(const std::string& path, Bytes text) override {
    guard_();
    ForwardingStorage::publish(path, text);
  }
  bool publish_if_absent(const std::string& path, Bytes text) override {
    guard_();
    return ForwardingStorage::publish_if_absent(path, text);
  }
  void rename(const std::string& from, const std::string& to) override {
    guard_();
    ForwardingStorage::rename(from, to);
  }
  void remove(const std::string& path) override {
    guard_();
    ForwardingStorage::remove(path);
  }

 private:
  std::function<void()> guard_;
};

}  // namespace

std::unique_ptr<Storage> guarded_storage(std::unique_ptr<Storage> inner, std::function<void()> guard) {
  return std::make_unique<GuardedStorage>(std::move(inner), std::move(guard));
}

}  // namespace feedbench
