#pragma once

#include "ops/terms.hpp"

namespace wgops::ops {

/// int32 (places): the last position in `targets`, an int32 list, that holds each place, or else -1.
Term last_writer(Term targets, std::int64_t places);
/// `data` is (places, width), and each row of `updates` goes to the row that `targets` names. One out of
/// range goes nowhere. `combine` is "Add" or its like, or empty to replace.
Term scatter_rows(Term data, Term targets, Term updates, std::string_view combine = {});

}  // namespace wgops::ops
