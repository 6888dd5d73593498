// Includes the complete public interface.
#pragma once

#include <somite/build_info.hpp>
#include <somite/clusters.hpp>
#include <somite/control.hpp>
#include <somite/encoding.hpp>
#include <somite/grid.hpp>
#include <somite/options.hpp>
#include <somite/results.hpp>
#include <somite/rows.hpp>
#include <somite/som.hpp>
#include <somite/sums.hpp>
#include <somite/survey.hpp>
