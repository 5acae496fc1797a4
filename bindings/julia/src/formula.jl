# A broadcast as a list of terms, from which a kernel is written and by which it is found again.

struct Call
    f::Any
    arity::Int
end

struct Constant
    value::Any
end

"The argument at `index`: a `:scalar`, an `:array`, or the start and step of a `:range`."
struct Input
    kind::Symbol
    type::Any
    index::Int
    axes::UInt64  # A bit for each axis along which it changes.
end

const ALL_AXES = typemax(UInt64)

"The `terms` are in prefix order. They depend on types and shapes, not on the `inputs`' values."
struct Formula
    terms::Vector{Any}
    inputs::Vector{Any}
    dims::Vector{Int}
end

function Formula(@nospecialize(tree), dims::Vector{Int})
    length(dims) < 64 || unsupported("a device cannot compute with $(length(dims)) dimensions")
    formula = Formula([], [], dims)
    add!(formula, tree)
    return formula
end

axis_bits(chosen) =
    sum(UInt64(yes) << (axis - 1) for (axis, yes) in enumerate(chosen); init = UInt64(0))
has_axis(bits::UInt64, axis::Int) = isodd(bits >> (axis - 1))

changing_axes(formula::Formula, @nospecialize(array)) =
    length(array) == prod(formula.dims) ? ALL_AXES : axis_bits(Bool[n != 1 for n in size(array)])

function add!(formula::Formula, @nospecialize(term))
    (; terms, inputs) = formula
    if term isa Broadcasted
        add_call!(formula, getfield(term, :f), Any[getfield(term, :args)...])
    elseif term isa KeelArray
        index = 1
        while index <= length(inputs) && inputs[index] !== term
            index += 1
        end
        index > length(inputs) && push!(inputs, term)
        push!(terms, Input(:array, eltype(term), index, changing_axes(formula, term)))
    elseif term isa Union{OrdinalRange{Int,Int},StepRangeLen{Int,Int,Int}}
        push!(terms, Input(:range, Int, length(inputs) + 1, changing_axes(formula, term)))
        push!(inputs, first(term), step(term))
    elseif term isa Union{Ref,Tuple{Any}}
        add_scalar!(formula, only(term))
    elseif term isa Union{AbstractArray,Tuple}
        unsupported("a device cannot broadcast over a $(typeof(term)). Make it a KeelArray first.")
    else
        add_scalar!(formula, term)
    end
    return nothing
end

function add_scalar!(formula::Formula, @nospecialize(scalar))
    if scalar isa Union{Type,Irrational,Val,typeof(^)}
        push!(formula.terms, Constant(scalar))
    else
        c_type(typeof(scalar))
        push!(formula.inputs, scalar)
        push!(formula.terms, Input(:scalar, typeof(scalar), length(formula.inputs), 0))
    end
end

function add_call!(formula::Formula, @nospecialize(f), arguments::Vector{Any})
    if f isa ComposedFunction
        add_call!(formula, f.outer, Any[Broadcasted(f.inner, (arguments...,))])
    elseif f isa Base.Fix1
        add_call!(formula, f.f, Any[Ref(f.x), arguments...])
    elseif f isa Base.Fix2 && length(arguments) == 1
        add_call!(formula, f.f, Any[arguments[1], Ref(f.x)])
    else
        push!(formula.terms, Call(f, length(arguments)))
        foreach(argument -> add!(formula, argument), arguments)
    end
end

# Whether the kernel has to know the shape, and each element's coordinates in it.
needs_coordinates(formula::Formula) =
    any(term -> term isa Input && term.axes ∉ (0, ALL_AXES), formula.terms)

# The position in a dense array that has the given axes.
function position(axes::UInt64, rank::Int)
    chosen = [axis for axis in 1:rank if has_axis(axes, axis)]
    return foldr((axis, rest) -> "at$axis + size$axis * ($rest)", chosen; init = "0")
end

# The reverse.
function coordinates!(code::Code, place::String, axes::UInt64, rank::Int)
    chosen = [axis for axis in 1:rank if has_axis(axes, axis)]
    for axis in chosen
        push!(code.lines, "ulong at$axis = $place$(axis == chosen[end] ? "" : " % size$axis");")
        place = "$place / size$axis"
    end
end

"Adds the statements for element `i`, and takes their terms from the list."
function evaluate!(code::Code, terms::Vector{Any}, rank::Int)
    term = popfirst!(terms)
    if term isa Constant
        return Value("", Core.Typeof(term.value), term.value)
    elseif term isa Input
        name = "input$(term.index)"
        place = term.axes == ALL_AXES ? "i" : position(term.axes, rank)
        mask = term.type == Bool ? " & 1" : ""  # As in `reinterpret(Bool, byte)`.
        return define!(code, term.type,
                       term.kind == :scalar ? name :
                       term.kind == :array  ? "$name[$place]$mask" :
                       "$name + ($place) * input$(term.index + 1)")
    elseif is_among(term.f, Broadcast.andand, Broadcast.oror)
        result = evaluate!(code, terms, rank)
        push!(code.lines, "if ($(term.f === Broadcast.oror ? "!" : "")$result) {")
        second = evaluate!(code, terms, rank)
        result.type == second.type == Bool || unsupported("on a device, .&& and .|| take two Bools")
        push!(code.lines, "$result = $second;", "}")
        return result
    end
    return apply!(code, term.f, Value[evaluate!(code, terms, rank) for _ in 1:term.arity])
end

struct Compiled
    kernel::Kernel
    type::DataType  # Of the elements that it writes.
    workgroup::Int
    failures::Vector{Exception}
end

# `write!` adds the body, in which `item` counts up to `items`, and gives `output[item]`.
function compile(write!, device::Device, key::Vector{Any}, formula::Formula, sizes::Vector{String})
    key = Any[key; formula.terms; length(sizes)]
    found = @lock device.lock get(device.kernels, key, nothing)
    found === nothing || return found::Compiled

    code = Code([], [])
    result = write!(code)::Value
    parameters = ["global $(c_type(result.type))* output", "ulong items"]
    append!(parameters, "ulong $name" for name in sizes)
    for (index, input) in enumerate(formula.inputs)
        type = c_type(eltype(input))
        push!(parameters, "$(input isa KeelArray ? "global const $type*" : type) input$index")
    end
    isempty(code.failures) || push!(parameters, "global uint* failure")
    source = """
        kernel void julia($(join(parameters, ", "))) {
          const ulong item = get_global_id(0) + get_global_id(1) * get_global_size(0);
          if (item >= items) return;
          $(join(code.lines, "\n  "))
          output[item] = $result;
        }
        """
    if contains(source, "double") && device["float64"] == :absent
        unsupported("$(device.id) has no Float64. Use Float32, in constants too: 0.5f0.")
    end
    compiled = Compiled(Kernel(load(device, source; options = "-w")), result.type,
                        min(256, device["max_workgroup_size"]), code.failures)
    return @lock device.lock get!(device.kernels, key, compiled)::Compiled
end

# A kernel that can fail is waited for, so that the call itself throws, as it would on the host.
function run!(output::KeelArray, compiled::Compiled, formula::Formula, sizes::Vector{Int})
    @nospecialize output
    (; queue) = output
    for input in formula.inputs
        input isa KeelArray && device(input) !== queue.device &&
            unsupported("the arrays are on $(queue.device.id) and $(device(input).id). ",
                        "Move one with KeelArray(array; on).")
    end
    isempty(compiled.failures) ||
        refuse_in_capture(queue, "a broadcast that can throw, and so has to wait for its kernel,")
    operands = Any[output, length(output)::Int, sizes..., formula.inputs...]
    failure = isempty(compiled.failures) ? nothing : fill!(KeelArray{UInt32}(undef; on = queue), 0)
    failure === nothing || push!(operands, failure)
    groups = cld(length(output)::Int, compiled.workgroup)
    rows = max(cld(groups, 65535), 1)  # Every device takes that many in a row.
    grid = (cld(groups, rows), rows)
    enqueue_launch(queue, compiled.kernel, operands, grid, compiled.workgroup, 0)
    number = failure === nothing ? 0 : only(Array(failure))
    number == 0 || throw(compiled.failures[number])
    return output
end
