#include "builtin/tables.hpp"

#include "kinds/checkpoint.hpp"
#include "kinds/clean.hpp"
#include "kinds/datagen.hpp"
#include "kinds/kvcache.hpp"
#include "kinds/model_load.hpp"
#include "kinds/survey.hpp"
#include "kinds/train.hpp"
#include "kinds/vector_search.hpp"
#include "kinds/verify.hpp"
#include "s3/backend.hpp"
#include "storage/local_backends.hpp"

namespace feedbench {

Tables builtin_tables() {
  return {.kinds = {train_kind(), checkpoint_kind(), datagen_kind(), verify_kind(), clean_kind(),
                    kvcache_kind(), model_load_kind(), model_datagen_kind(), model_verify_kind(),
                    vector_search_kind(), index_datagen_kind(), index_verify_kind(), survey_kind()},
          .backends = {posix_backend(), s3_backend(), simulated_backend()},
          .formats = builtin_formats(),
          .loaders = builtin_loaders()};
}

}  // namespace feedbench
