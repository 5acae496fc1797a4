"""GLSL compiles as it does with glslc."""

from tests.compile.harness import CompileTest
from tools.build.unittest_main import main

GLSL = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "word.h"
layout(binding = 0) buffer Out { uint word; };
void main() { word = WORD + MORE; }
"""
MAIN = "layout(binding = 0) buffer Out { uint word; };\nvoid main() { word = WORD; }\n"


class Glsl(CompileTest):
    def test_glsl_takes_defines_and_includes(self):
        self.write("word.h", "#define WORD 70u\n")
        self.write("set.comp", GLSL)
        self.assertEqual(self.run_kernel("set.comp", "vulkan", 1, "--options", "-DMORE=7u"), [77])
        self.assertIn("set.comp:5: 'MORE'", self.failure("set.comp", "vulkan"))

    def test_an_include_needs_no_extension_and_is_read_again_when_it_changes(self):
        self.write(
            "my [shaders]/set.comp", '// First\n#version 450\n#include "../a b#$.h"\n' + MAIN
        )
        for word in 5, 6:
            self.write("a b#$.h", f"const uint WORD = {word};\n")
            self.assertEqual(self.run_kernel("my [shaders]/set.comp", "vulkan", 1), [word])
            self.assertEqual(len(list(self.cache.glob("entry-*"))), 1)

    def test_angle_brackets_search_the_folders_of_the_options(self):
        self.write("set.comp", "#version 450\n#include <keel/kernel.h>\n#include <a/a.h>\n" + MAIN)
        self.write("last/a/a.h", '#include "b.h"\n')
        self.write("last/a/b.h", "#include \\\n<word.h>\nconst uint WORD = BASE + __LINE__;\n")
        options = ["--options", "-Ifirst -Ilast"]
        for base, folder in (10, "last"), (20, "last"), (30, "first"):
            self.write(f"{folder}/word.h", f"#define BASE {base}\n")
            self.assertEqual(self.run_kernel("set.comp", "vulkan", 1, *options), [base + 3])
        self.write("first/word.h", "\n#include <absent.h>\n")
        self.assertRegex(self.failure("set.comp", "vulkan", *options), "first/word.h:2: .*absent.h")

    def test_glslcs_options_are_taken(self):
        self.write("set.comp", "#version 450\n#define WORD __VERSION__\n" + MAIN)
        usual = "--options=-c -O -fshader-stage=compute -std=460core -w"
        self.assertEqual(self.run_kernel("set.comp", "vulkan", 1, usual), [460])
        for option, version in {
            "": "1.5",
            "--target-env=vulkan1.3": "1.6",
            "--target-env=vulkan1.1": "1.3",
            "--target-env=vulkan1.1 --target-spv=spv1.4": "1.4",
            "--target-env vulkan1.0": "1.0",
        }.items():
            self.compile("set.comp", "vulkan", f"--options=-O0 {option}")
            self.assertEqual(self.images()[0]["version"], version, option)
        for option in "-fshader-stage=vertex", "--target-env=opengl":
            words = ["compile", "set.comp", "-o", "out", f"--options={option}"]
            self.assertIn("only Vulkan's compute shaders", self.keel(*words, status=2)[1])

    def test_a_shader_with_images_is_refused_as_such(self):
        for word in "imageLoad(picture, ivec2(0)).x", "imageSize(picture).x":
            picture = "layout(binding = 1, r32ui) uniform uimage2D picture;\n"
            self.write("set.comp", "#version 450\n" + picture + MAIN.replace("WORD", word))
            launch = ["run", "set.comp", "--device", "vulkan:0", "--grid", "1"]
            message = self.keel(*launch, status=1, KEEL_DRIVERS="vulkan")[1]
            self.assertRegex(message, "image.*, which Keel cannot pass")

    def test_werror_makes_a_warning_fail(self):
        self.write("set.comp", "#version 450\n#extension GL_absent : enable\nvoid main() {}\n")
        self.compile("set.comp", "vulkan")
        self.assertIn("GL_absent", self.failure("set.comp", "vulkan", "--options=-Werror"))


if __name__ == "__main__":
    main()
