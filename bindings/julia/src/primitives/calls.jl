# Loading libkeel_primitives, and calling its functions that take no formula.

const libprimitives = "libkeel_primitives.so.1"

# It is beside libkeel when installed, and one folder down in a checkout's build.
const primitives_library = OncePerProcess{Pointer}() do
    folder = dirname(dlpath(libkeel))
    beside, built = joinpath(folder, libprimitives), joinpath(folder, "primitives", libprimitives)
    open_library(isfile(built) ? built : beside)
end

check_primitive(status::Int32) = status == C.KEEL_OK ||
    throw(KeelError(status, @ccall libprimitives.keel_primitives_error_message()::Cstring))

"The device's `keel_primitives_t`, which lives as long as the process."
primitives_of(device::Device) = @lock device.lock begin
    if device.primitives == C_NULL
        primitives_library()
        created = Ref{Pointer}()
        check_primitive(@status libprimitives.keel_primitives_create(device::Pointer,
                                                                     created::Ref{Pointer}))
        device.primitives = created[]
    end
    device.primitives
end

const Arrays = Ptr{C.keel_array_t}

nth(arrays::Arrays, position::Int) = arrays + (position - 1) * sizeof(C.keel_array_t)

"""
Enqueues a primitive on the queue of the first layout, in its turn on the queues of the others and of
the `operands`. `call(queue, primitives, arrays)` gives its status. The arrays are the layouts, with
their axes backwards as C wants them, and then the `others`.
"""
function enqueue_primitive(call, layouts::Vector{Layout}, operands::Operands = Operands(),
                           others::Vector{C.keel_array_t} = C.keel_array_t[])
    queue, numbers, arrays = first(layouts).queue, Vector{Int}[], C.keel_array_t[]
    for (; buffer, type, offset, dims, strides) in layouts
        push!(numbers, reverse(dims), reverse(strides))
        push!(arrays, C.keel_array_t(; rank = length(dims), buffer = buffer.pointer, offset,
                                     element_size = Core.sizeof(type),
                                     shape = pointer(numbers[end-1]), strides = pointer(numbers[end])))
    end
    append!(arrays, others)
    foreach(layout -> use!(operands, layout.queue), layouts)
    primitives = primitives_of(queue.device)
    point = GC.@preserve layouts numbers arrays in_turn(queue, operands.queues) do
        check_primitive(with_memory(() -> call(queue, primitives, pointer(arrays)), queue.device))
        last_point(queue).value
    end
    recycle!(operands)
    return point
end

"Copies between layouts of one type. An axis of the source that has size 1 is repeated."
copy_layout!(target::Layout, source::Layout) =
    enqueue_primitive([target, source]) do queue, primitives, arrays
        @status libprimitives.keel_array_copy(queue::Pointer, primitives::Pointer,
                                              nth(arrays, 2)::Arrays, arrays::Arrays)
    end

"""
Copies to `other` what the `indices` select from the last axes of `indexed`, or the reverse. The
selection has the other axes of `indexed`, and then the shape to which the indices broadcast.
"""
function gather_or_scatter!(is_gather::Bool, indexed::Layout, indices::Vector{Layout}, other::Layout)
    layouts = append!(is_gather ? [other, indexed] : [indexed, other], reverse(indices))
    index_type = scalar_type(first(indices).type)::UInt32
    enqueue_primitive(layouts) do queue, primitives, arrays
        selection = C.keel_indexing_t(;
            flags = C.KEEL_INDEXING_FROM_ONE, indexed = nth(arrays, is_gather ? 2 : 1),
            indices = nth(arrays, 3), index_count = length(indices), index_type)
        is_gather && return @status libprimitives.keel_array_gather(
            queue::Pointer, primitives::Pointer, selection::Ref{C.keel_indexing_t}, arrays::Arrays)
        @status libprimitives.keel_array_scatter(
            queue::Pointer, primitives::Pointer, selection::Ref{C.keel_indexing_t},
            nth(arrays, 2)::Arrays)
    end
end

"Writes where the vector `mask` is true, counting from 0."
compact!(positions::Layout, mask::Layout) =
    enqueue_primitive([positions, mask]) do queue, primitives, arrays
        @status libprimitives.keel_array_compact(queue::Pointer, primitives::Pointer,
                                                 nth(arrays, 2)::Arrays, arrays::Arrays,
                                                 C_NULL::Arrays)
    end

draw_layout!(target::Layout, state::Layout, distribution::UInt32, lowest::UInt64, range::UInt64) =
    enqueue_primitive([target, state]) do queue, primitives, arrays
        desc = C.keel_random_t(; distribution, state = nth(arrays, 2), lowest, range)
        @status libprimitives.keel_array_random(queue::Pointer, primitives::Pointer,
                                                desc::Ref{C.keel_random_t}, arrays::Arrays)
    end

"Multiplies matrices of one type: numbers that have a `scalar_type`, or pairs of them."
function multiply_layouts!(product::Layout, left::Layout, right::Layout)
    flags = product.type <: Complex ? C.KEEL_MATMUL_COMPLEX : UInt32(0)
    type = scalar_type(real(product.type))::UInt32
    # C sees the transpose of each, so the factors change places.
    enqueue_primitive([product, right, left]) do queue, primitives, arrays
        desc = C.keel_matmul_t(; flags, type, product = arrays, left = nth(arrays, 2),
                               right = nth(arrays, 3))
        @status libprimitives.keel_array_matmul(queue::Pointer, primitives::Pointer,
                                                desc::Ref{C.keel_matmul_t})
    end
end
