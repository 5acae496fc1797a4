"""GLSL compiles as it does with glslc."""

from tests.compile.harness import CompileTest
from tools.build.unittest_main import main

GLSL = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "word.h"
layout(binding = 0) buffer Out { uint word; };
void main() { word = WORD + MORE; }
"""


class Glsl(CompileTest):
    def test_glsl_takes_defines_and_includes(self):
        self.write("word.h", "#define WORD 70u\n")
        self.write("set.comp", GLSL)
        self.assertEqual(self.run_kernel("set.comp", "vulkan", 1, "--options", "-DMORE=7u"), [77])
        self.assertIn("set.comp:5: 'MORE'", self.failure("set.comp", "vulkan"))


if __name__ == "__main__":
    main()
