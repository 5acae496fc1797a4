#include "compiler/dependencies.h"

#include <gtest/gtest.h>

namespace keel::compiler {
namespace {

TEST(DependencyFile, UndoesTheEscapesOfEachCompiler) {
  EXPECT_EQ(read_dependency_file(R"(my\ out: a\ b.h \
  cost$$.h \#1.h back\slash.h ends\\\ so.h
)"),
            (Strings{"a b.h", "cost$.h", "#1.h", R"(back\slash.h)", R"(ends\ so.h)"}));
  EXPECT_EQ(read_dependency_file(R"(out: c\:\[d\].h)"), Strings{"c:[d].h"});            // glslang
  EXPECT_EQ(read_dependency_file("out : a.cu \\\n    b:\n"), (Strings{"a.cu", "b:"}));  // nvcc
}

TEST(DependencyFile, EndsWithTheFirstRule) {
  EXPECT_EQ(read_dependency_file("out: a.h\n\na.h:\n"), Strings{"a.h"});
  EXPECT_EQ(read_dependency_file("out:\n"), Strings{});
}

}  // namespace
}  // namespace keel::compiler
