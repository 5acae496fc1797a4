# Loading libkeel, calling it, and owning its handles.

# Once a library with this soname is loaded, from whichever folder, `ccall` finds it by that name.
const libkeel = "libkeel.so.1"

# If a standard stream is a file, Julia leaves its last flush to a finalizer. At exit another thread
# can take over the finalizers, and is not waited for. Those of many handles can hold it up.
flush_standard_files() = foreach(io -> io isa IOStream && isopen(io) && flush(io), (stdout, stderr))

function __init__()
    atexit(flush_standard_files)
    compiler_world[] = Base.get_world_counter()
    built = joinpath(@__DIR__, "..", "..", "..", "bazel-bin", libkeel)
    open_library(get(ENV, "KEEL_LIBRARY", isfile(built) ? built : libkeel))
end

function open_library(path::String)
    try
        dlopen(path)
    catch cause
        error(sprint(showerror, cause), "\nRun `./dev install PREFIX` in Keel's repository, and ",
              "set KEEL_LIBRARY to PREFIX/lib/$libkeel.")
    end
end

"Compiles a function once for all types of its arguments, so that a new type costs no wait."
macro unspecialized(definition)
    pushfirst!(definition.args[2].args, Expr(:meta, :nospecialize))
    esc(:(Base.@__doc__ Base.@nospecializeinfer @noinline $definition))
end

"A failure. `status` is the C API's, such as `:out_of_memory`, `:timeout` or `:unsupported`."
struct KeelError <: Exception
    status::Symbol
    message::String
end

Base.showerror(io::IO, e::KeelError) = print(io, "KeelError(:", e.status, "): ", e.message)

unsupported(cause...) = throw(KeelError(:unsupported, string(cause...)))

function KeelError(status::Int32, message::Cstring)
    name = unsafe_string(@ccall libkeel.keel_status_name(status::Int32)::Cstring)
    return KeelError(Symbol(replace(name, ' ' => '_')), unsafe_string(message))
end

# The error message is thread-local, so the task must not yield between the failed call and this.
function check(status::Int32)
    status == C.KEEL_OK && return
    throw(KeelError(status, @ccall libkeel.keel_error_message()::Cstring))
end

"""
Calls a C function, by default of libkeel, and gives its status. Other threads can collect garbage
while it blocks.
"""
macro status(call)
    name, arguments... = call.args
    target = name isa Symbol ? :(libkeel.$name) : name
    esc(:(@ccall gc_safe = true $target($(arguments...))::Int32))
end

"Calls a C function, and throws if it fails."
macro checked(call)
    esc(:(check(@status $call)))
end

"Calls a C function with one more argument, of type `Ref{T}`, and gives what it leaves there."
macro result(T, call)
    result = gensym()
    call = Expr(:call, call.args..., :($result::Ref{$T}))
    esc(:(let $result = output($T); @checked $call; $result[] end))
end

const Pointer = Ptr{Cvoid}

# A place for a C function's result. The C API wants a struct zeroed, with its `struct_size` set.
function output(::Type{T}) where {T}
    result = Ref{T}()
    GC.@preserve result begin
        start = Base.unsafe_convert(Ptr{T}, result)
        Libc.memset(start, 0, sizeof(T))
        isstructtype(T) && unsafe_store!(Ptr{UInt32}(start), sizeof(T))
    end
    return result
end

"Holds one reference, in `pointer`. After `finalize` that is null, which the C API refuses."
abstract type Handle end

Base.cconvert(::Type{Pointer}, handle::Handle) = handle
Base.unsafe_convert(::Type{Pointer}, handle::Handle) = handle.pointer
Base.broadcastable(handle::Handle) = Ref(handle)

# `deepcopy` gives the same handle, since a copy would hold the pointer without owning a reference.
Base.deepcopy_internal(handle::Handle, ::IdDict) = handle

# Release never blocks and is safe in any order, on any thread and under queued work, which is all
# that a finalizer needs.
macro owned(release, handle)
    esc(:(finalizer($handle) do dying
        @ccall libkeel.$release(dying.pointer::Pointer)::Cvoid
        dying.pointer = C_NULL
    end))
end
