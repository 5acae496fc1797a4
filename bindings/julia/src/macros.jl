# `@keel` and `@keel_source`.

function parts_of_call(@nospecialize(call), macro_name::String)
    Meta.isexpr(call, :call) || throw(ArgumentError("$macro_name takes a call, not `$call`"))
    any(part -> Meta.isexpr(part, (:kw, :parameters)), call.args) &&
        throw(ArgumentError("a kernel takes no keyword arguments"))
    return Expr(:tuple, Any[Meta.isexpr(part, :...) ? :(map(as_argument, ($(esc(part.args[1]))...,))...) :
                            :(as_argument($(esc(part)))) for part in call.args]...)
end

"""
    @keel [grid = 1] [workgroup = 1] [local_bytes = 0] [on = ...] f(arguments...) -> Point

Runs `f(arguments...)` once in each work-item, and returns without waiting. `f` is compiled on first
use, and again after it or anything that it calls has been redefined.

`grid` counts workgroups, and `workgroup` is the size of each. Both are an integer or up to three.
`local_bytes` is the room for `dynamic_local_array`. `on` is a `Queue` or a `Device`, and by default
the queue of the first `KeelArray` in the call.

With `launch = false`, this only compiles `f`. See `max_workgroup_size`.
"""
macro keel(parts...)
    isempty(parts) && throw(ArgumentError("@keel takes a call"))
    options = Dict{Symbol,Any}(zip([:grid, :workgroup, :local_bytes, :on], Any[1, 1, 0, nothing]))
    launches = true
    for option in parts[1:end-1]
        name, value = option isa Symbol ? (option, option) :
                      Meta.isexpr(option, :(=)) ? option.args : (option, nothing)
        if name === :launch && value isa Bool
            launches = value
        elseif name isa Symbol && haskey(options, name)
            options[name] = esc(value)
        else
            throw(ArgumentError("@keel takes grid, workgroup, local_bytes, on and launch = false, " *
                                "not `$option`"))
        end
    end
    call = parts_of_call(parts[end], "@keel")
    launches || return :(compile_function($(options[:on]), $call))
    shape = :(Shape($(options[:grid]), $(options[:workgroup]), $(options[:local_bytes])))
    return :(launch_function($(options[:on]), $shape, $call))
end

"""
    @keel_source f(arguments...) -> Text

The OpenCL C that `@keel` would run for this call. It shows as it is, and `string` gives the text.
"""
macro keel_source(call)
    :(Text(source_of($(parts_of_call(call, "@keel_source")))))
end
