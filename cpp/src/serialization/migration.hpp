// Converts the contents of an older model file to the current format.
#pragma once

#include "model/model.hpp"

namespace somite::detail {

/// Fills in the fields that version 1 lacks, so that the map behaves as it did when it was saved.
void migrate_from_version_1(Options& options, Model& model);

}  // namespace somite::detail
