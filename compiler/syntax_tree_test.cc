// The forms of clang 22's syntax tree that differ from those of the clang that the other tests use.
#include <gtest/gtest.h>

#include "compiler/glsl/program.h"

namespace keel::compiler::glsl {
namespace {

// typedef struct { size_t count; } S;  S x = ...;  struct S { char letter; };  S y = ...;
constexpr std::string_view kTree = R"({"kind": "TranslationUnitDecl", "inner": [
  {"id": "1", "kind": "RecordDecl", "tagUsed": "struct", "completeDefinition": true,
   "inner": [{"id": "2", "kind": "FieldDecl", "type": {"qualType": "__size_t"}}]},
  {"id": "3", "kind": "TypedefDecl", "name": "S", "type": {"qualType": "struct S"},
   "inner": [{"kind": "RecordType", "decl": {"id": "1", "name": ""}}]},
  {"id": "x", "kind": "VarDecl", "type": {"desugaredQualType": "struct S", "qualType": "S"},
   "init": "c", "inner": [{"kind": "InitListExpr"}]},
  {"id": "4", "kind": "RecordDecl", "name": "S", "tagUsed": "struct", "completeDefinition": true,
   "inner": [{"id": "5", "kind": "FieldDecl", "type": {"qualType": "char"}}]},
  {"id": "y", "kind": "VarDecl", "type": {"desugaredQualType": "struct S", "qualType": "S"},
   "init": "c", "inner": [{"kind": "InitListExpr"}]}
]})";

TEST(SyntaxTree, AnUnnamedStructIsKnownByItsTypedefEvenBesideATagOfThatName) {
  const Program program(kTree, "");
  EXPECT_EQ(type_of(*program.definition("x")).size, 8);
  EXPECT_EQ(type_of(*program.definition("y")).size, 8);
}

}  // namespace
}  // namespace keel::compiler::glsl
