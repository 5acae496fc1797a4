"""
Translates a Julia function to a kernel in OpenCL C, which Keel then compiles for any device.

The input is Julia's own typed and optimised IR. It goes through these steps:

1. functions.jl walks the IR and inlines every call, so that the kernel becomes one flow graph.
   Each statement becomes a few lines of C on scalars: structs and tuples exist only while
   translating (values.jl).
2. throws.jl cuts off the code that leads only to an exception. The host runs that part later.
3. flow_graph.jl drops the lines whose results are unused.
4. structure.jl writes the graph as loops and conditions, since Vulkan has no `goto`.
5. source.jl puts the kernel round it: its parameters, and what a work-item does once it has thrown.
   Or steps.jl makes it a function, for a kernel of libkeel_primitives to call.

Nothing here knows a device.
"""
module Compiler

Base.Experimental.@compiler_options optimize = 1 max_methods = 1

using Core: Argument, Const, GotoIfNot, GotoNode, MethodInstance, PhiNode, PiNode, ReturnNode,
            SSAValue
using ..Keel: Keel, DevicePointer, KeelError, Wide

const CC = Core.Compiler

# Types are data here, and no method should be compiled again for each.
@nospecialize

include("inference.jl")
include("flow_graph.jl")
include("unit.jl")
include("values.jl")
include("index32.jl")
include("memory.jl")
include("intrinsics.jl")
include("builtins.jl")
include("statements.jl")
include("functions.jl")
include("throws.jl")
include("messages.jl")
include("scopes.jl")
include("structure.jl")
include("source.jl")
include("steps.jl")

end
