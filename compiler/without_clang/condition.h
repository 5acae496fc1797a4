// The value of an #if.
#pragma once

#include "compiler/without_clang/tokens.h"

namespace keel::compiler::without_clang {

// Macros and `defined` have been replaced in `tokens`, whose last one is a kEnd.
bool evaluate_condition(const Tokens& tokens);

}  // namespace keel::compiler::without_clang
