#pragma once

#include "storage/backend.hpp"

namespace feedbench {

/// Object stores that speak S3, under URLs of the form s3://BUCKET/PREFIX.
Backend s3_backend();

}  // namespace feedbench
