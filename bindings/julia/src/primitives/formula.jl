# Reductions, scans and sorts of libkeel_primitives, with Julia functions for their steps.
#
# A call is a tuple `(load, relate, store, context...)`, and the primitive runs these three:
#
#     item = load(context..., elements...)    with one element of each input
#     relate(context..., a, b)                combines two items, or says whether `a` goes first
#     output = store(context..., item)

using .Compiler: Step

"What a formula is for."
Base.@kwdef struct Primitive
    name::Symbol  # :reduce, :scan or :sort. In a scan, `load` also gets `is_first` and `is_last`.
    is_ordering::Bool = false  # Whether `relate` compares.
    is_numeric::Bool = false  # Whether it compares numbers by their values.
    is_indexed::Bool = false  # Whether `store` also gets the item's position, from 0.
    stores_only_last::Bool = false  # For a scan whose output has size 1 along the axis.
end

mutable struct JuliaFormula <: Handle
    pointer::Pointer
    const translation::Translation
    const number::UInt32
    @atomic world::UInt

    JuliaFormula(pointer::Pointer, translation::Translation, number::Integer, world::UInt) =
        finalizer(new(pointer, translation, number, world)) do dying
            @ccall libprimitives.keel_formula_release(dying.pointer::Pointer)::Cvoid
        end
end

@unspecialized function steps_of(primitive::Primitive, Item, layouts::Vector{Layout})
    Arguments = Vector{Pair{String,Any}}
    loaded = Pair{String,Any}["input$(i - 1)" => layouts[i].type for i in 2:length(layouts)]
    primitive.name === :scan && pushfirst!(loaded, "i == 0" => Bool, "i == last" => Bool)
    stored = Arguments(["item" => Item])
    primitive.is_indexed && push!(stored, "index" => Int)
    return [Step(loaded, Item),
            Step(Arguments(["a" => Item, "b" => Item]), primitive.is_ordering ? Bool : Item),
            Step(stored, first(layouts).type)]
end

is_table((; kind)::Compiler.Parameter) = kind in (:buffer, :report, :spill)
value_size((; kind, size)::Compiler.Parameter) = kind === :value ? size : 8

# The variables are the output, the inputs, the last position of a scan, and the parameters.
@unspecialized function create_formula(device::Device, primitive::Primitive, Item,
                                       layouts::Vector{Layout}, translation::Translation)
    check_capabilities(device, translation.source)
    texts, variables = String[], C.keel_variable_t[]
    text(content::String) = c_string(last(push!(texts, content)))
    add(access::UInt32, name::String, T::DataType) = push!(variables, C.keel_variable_t(;
        access, name = text(name), type = text(Compiler.element_name(T)), size = Core.sizeof(T),
        alignment = min(Base.datatype_alignment(T), 8)))
    add(primitive.stores_only_last ? C.KEEL_ACCESS_POINTER : C.KEEL_ACCESS_WRITE, "output",
        first(layouts).type)
    foreach(i -> add(C.KEEL_ACCESS_READ, "input$(i - 1)", layouts[i].type), 2:length(layouts))
    primitive.name === :scan && add(C.KEEL_ACCESS_VALUE, "last", Int)
    for (i, parameter) in enumerate(translation.parameters)
        add(is_table(parameter) ? C.KEEL_ACCESS_TABLE : C.KEEL_ACCESS_VALUE, Compiler.shared_name(i),
            is_table(parameter) ? UInt8 : value_size(parameter) == 4 ? UInt32 : UInt64)
    end
    load, relate, store = translation.calls
    primitives, created = primitives_of(device), Ref{Pointer}()
    GC.@preserve texts variables begin
        desc = C.keel_formula_desc_t(
            flags = C.KEEL_FORMULA_EXACT_DIVISION | (primitive.is_indexed * C.KEEL_FORMULA_INDEXED) |
                    (primitive.is_numeric * C.KEEL_FORMULA_NUMERIC_ORDER),
            name = text("julia"), preamble = text(translation.source),
            variables = pointer(variables), variable_count = length(variables),
            item_size = Core.sizeof(Item), item_type = text(Compiler.element_name(Item)),
            body = text("item = $load"), combine = text(primitive.is_ordering ? "" : relate),
            precedes = text(primitive.is_ordering ? relate : ""),
            store = text((primitive.stores_only_last ? "if (i == last) *" : "") * "output = $store"))
        check_primitive(@status libprimitives.keel_formula_create(
            primitives::Pointer, desc::Ref{C.keel_formula_desc_t}, created::Ref{Pointer}))
    end
    return created[]
end

"Gives `nothing` if a step has effects, since a primitive may run it twice, and has no services."
@unspecialized function formula_for(primitive::Primitive, Call, Item, layouts::Vector{Layout})
    (; device), world = first(layouts).queue, Base.tls_world_age()
    key = Core.svec(primitive, Call, Item, Any[layout.type for layout in layouts]...)
    found = get((@atomic :acquire device.kernels), key, nothing)
    found isa JuliaFormula && is_current!(found, world) && return found
    number = shared_translation(key, world, translate_steps, Call, world,
                                steps_of(primitive, Item, layouts))
    translation = translation_numbered(number)
    translation.has_effects && return nothing
    created = create_formula(device, primitive, Item, layouts, translation)
    return keep!(device, key, JuliaFormula(created, translation, number, world))
end

value_operand(value::Pointer, size::Int) = C.keel_array_t(; value, element_size = size)

# A table must start inside its buffer. An empty array may not, but is never read.
function table_operand(buffer::Pointer, offset::UInt64, any_buffer::Buffer)
    bytes = (@result C.keel_buffer_info_t keel_buffer_info(buffer::Pointer)).size
    return offset < bytes ? C.keel_array_t(; buffer, offset, element_size = 1) :
                            C.keel_array_t(; buffer = any_buffer.pointer, element_size = 1)
end

"""
Runs the primitive along the `axes`. The first layout is the output and the others are the inputs,
all of one rank and not empty. Does nothing and gives `false` if a step has effects.
"""
@unspecialized function try_formula(primitive::Primitive, call::Tuple, Item, layouts::Vector{Layout},
                                    axes::Vector{Int})
    operands, output = Operands(), first(layouts)
    captures = !Base.issingletontype(typeof(call))
    converted = captures ? device_call(operands, call) : call
    formula = formula_for(primitive, typeof(converted), Item, layouts)
    formula === nothing && return false
    memory = captures ? CallMemory(converted) : nothing
    start = ccall(:jl_value_ptr, Pointer, (Any,), memory)
    numbers, others, report = UInt64[formula.number, 0], C.keel_array_t[], nothing
    GC.@preserve formula memory numbers begin
        if primitive.name === :scan
            numbers[2] = layouts[2].dims[only(axes)] - 1
            push!(others, value_operand(Pointer(pointer(numbers, 2)), 8))
        end
        for (; kind, offset, size) in formula.translation.parameters
            kind === :report && (report = report_of(output.queue))
            push!(others,
                kind === :value  ? value_operand(start + offset, size) :
                kind === :number ? value_operand(Pointer(pointer(numbers, 1)), 8) :
                table_operand((
                    kind === :buffer ? unsafe_load(Ptr{Tuple{Pointer,UInt64}}(start + offset)) :
                    kind === :report ? ((report::Report).pointer, UInt64(0)) :
                    (spill!(operands, output.queue, start, Core.sizeof(memory)).pointer, UInt64(0))
                )..., output.buffer))
        end
        point = enqueue_formula(primitive.name, formula, layouts, operands, others, axes)
    end
    report === nothing || expect_report!(point, report)
    return true
end

function enqueue_formula(name::Symbol, formula::JuliaFormula, layouts::Vector{Layout},
                         operands::Operands, others::Vector{C.keel_array_t}, axes::Vector{Int})
    count, backwards = length(layouts) + length(others), length(first(layouts).dims) .- axes
    enqueue_primitive(layouts, operands, others) do queue, _, arrays
        name === :reduce && return @status libprimitives.keel_array_reduce(
            queue::Pointer, formula::Pointer, arrays::Arrays, count::UInt32,
            sum(axis -> 1 << axis, backwards; init = 0)::UInt64)
        name === :scan && return @status libprimitives.keel_array_scan(
            queue::Pointer, formula::Pointer, arrays::Arrays, count::UInt32, only(backwards)::UInt32)
        @status libprimitives.keel_array_sort(
            queue::Pointer, formula::Pointer, arrays::Arrays, count::UInt32, only(backwards)::UInt32)
    end
end

refuse_effects() = unsupported("a function that combines or compares elements must not print, call ",
                               "the host, write to an array or use a workgroup")

# By signature, with the world in which each was inferred. Asking Julia takes longer than a launch.
const inferred_types = Base.Lockable(IdDict{Any,Pair{UInt,Any}}())

"The type of `f(arguments...)` on a device, where its arrays have other types than on the host."
@unspecialized function result_type(f, arguments...)
    F = f isa Type || Base.issingletontype(typeof(f)) ? Core.Typeof(f) :
        typeof(to_device(Operands(), f))
    signature, world = Tuple{F,arguments...}, Base.tls_world_age()
    found = @lock inferred_types get(inferred_types[], signature, nothing)
    found !== nothing && found.first == world && return found.second
    T = Core.Compiler.return_type(signature, world)
    @lock inferred_types inferred_types[][signature] = Pair{UInt,Any}(world, T)
    return T
end
