#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                      \
  do {                                                                   \
    if (absl::Status status = (expression); !status.ok()) return status; \
  } while (false)

// Declares `name` as the value of an absl::StatusOr, or returns its error.
#define ASSIGN_OR_RETURN(name, expression)        \
  auto name##_or = (expression);                  \
  if (!name##_or.ok()) return name##_or.status(); \
  auto& name = *name##_or /* NOLINT(bugprone-macro-parentheses) */
