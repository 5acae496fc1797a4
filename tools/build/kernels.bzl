"""Rules that compile device code."""

def spirv_shaders(name, srcs, **kwargs):
    """Compiles each GLSL file X.comp into X.spv, whose entry point is named X."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [src.replace(".comp", ".spv") for src in srcs],
        cmd = """
            for src in $(SRCS); do
              stem=$$(basename $$src .comp)
              glslangValidator --quiet --target-env vulkan1.2 -e $$stem --source-entrypoint main \
                $$src -o $(RULEDIR)/$$stem.spv
            done""",
        **kwargs
    )
