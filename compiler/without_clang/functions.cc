#include "compiler/without_clang/functions.h"

#include <algorithm>

namespace keel::compiler::without_clang {
namespace {

// How well an argument fits a parameter, from best to worst.
enum class Fit { kExact, kQualified, kPromoted, kConverted, kSplat, kOtherPointee, kNone };

Fit fit_of_pointer(const Type& from, const Type& to) {
  const Qualifiers& has = from.qualifiers;
  const Qualifiers& wants = to.qualifiers;
  const auto space = [](Space given) { return given == Space::kAny ? Space::kPrivate : given; };
  if (has.space != wants.space && has.space != Space::kAny && wants.space != Space::kAny)
    return Fit::kNone;
  if (!are_alike(from, to))
    return from.kind == Type::kVoid || to.kind == Type::kVoid ? Fit::kConverted
                                                              : Fit::kOtherPointee;
  if (has.is_const && !wants.is_const && wants.space != Space::kConstant) return Fit::kOtherPointee;
  return space(has.space) == space(wants.space) && has.is_const == wants.is_const &&
                 has.is_volatile == wants.is_volatile
             ? Fit::kExact
             : Fit::kQualified;
}

Fit fit_of(const Value& argument, const Type& to) {
  const Type& from = argument.type;
  if (to.kind == Type::kPointer) {
    if (from.kind == Type::kPointer) return fit_of_pointer(*from.element, *to.element);
    return from.is_integer() && argument.constant && !argument.constant->is_true() ? Fit::kConverted
                                                                                   : Fit::kNone;
  }
  if (are_alike(from, to)) return Fit::kExact;
  if (from.kind == Type::kPointer && to.kind == Type::kBool) return Fit::kSplat;
  if (!from.is_number() || !to.lane().is_number()) return Fit::kNone;
  if (to.kind == Type::kVector) return Fit::kSplat;
  const bool widens_float =
      from.kind == Type::kReal && from.bytes == 4 && to.kind == Type::kReal && to.bytes == 8;
  return widens_float || are_alike(promoted(from), to) ? Fit::kPromoted : Fit::kConverted;
}

}  // namespace

std::vector<Function*> best_overloads(const std::vector<Function*>& overloads,
                                      const std::vector<Value>& arguments) {
  struct Candidate {
    Function* function;
    std::vector<Fit> fits;
  };
  // One that needs a pointer to another type is the last resort.
  const auto is_better = [](const Candidate& a, const Candidate& b) {
    const auto misfits = [](const Candidate& it) {
      return std::ranges::count(it.fits, Fit::kOtherPointee);
    };
    if (misfits(a) != misfits(b)) return misfits(a) < misfits(b);
    return a.fits != b.fits && std::ranges::equal(a.fits, b.fits, std::less_equal());
  };
  std::vector<Candidate> best;
  for (Function* function : overloads) {
    if (function->parameters.size() != arguments.size()) continue;
    Candidate candidate{function};
    for (const Value& argument : arguments)
      candidate.fits.push_back(fit_of(argument, function->parameters[candidate.fits.size()].type));
    if (std::ranges::count(candidate.fits, Fit::kNone) > 0 ||
        std::ranges::any_of(best,
                            [&](const Candidate& other) { return is_better(other, candidate); }))
      continue;
    std::erase_if(best, [&](const Candidate& other) { return is_better(candidate, other); });
    best.push_back(std::move(candidate));
  }
  std::vector<Function*> functions(best.size());
  std::ranges::transform(best, functions.begin(), &Candidate::function);
  return functions;
}

bool are_same_overload(const std::vector<Parameter>& a, const std::vector<Parameter>& b) {
  return std::ranges::equal(a, b, [](const Parameter& x, const Parameter& y) {
    return are_alike(x.type, y.type) &&
           (x.type.kind != Type::kPointer ||
            fit_of_pointer(*x.type.element, *y.type.element) == Fit::kExact);
  });
}

}  // namespace keel::compiler::without_clang
