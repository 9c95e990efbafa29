#pragma once

#include "client.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The client must outlive the result of each.
std::unique_ptr<Input> open_object(Client& client, const std::string& path, Access access);
std::unique_ptr<Output> create_object(Client& client, const std::string& path, uint64_t size,
                                      const UploadObserver& note_upload);

/// Drops the parts of an upload. One that has ended already is no failure.
void abort_object(Client& client, const std::string& path, const std::string& upload_id);

}  // namespace feedbench
