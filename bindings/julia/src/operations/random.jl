# Random numbers. Each call takes a key from a generator of the host's, so `Random.seed!` and a
# generator of your own make the device's numbers repeatable too.

"The key and the counter, which the device advances."
function random_state(rng::AbstractRNG, queue::Queue)
    # A replay goes on from the last one's counter, so setting the state is kept out of a capture.
    on = is_capturing(queue) ? Queue(queue.device) : queue
    state = fill!(KeelArray{NTuple{2,UInt64}}(undef, 1; on), (Base.rand(rng, UInt64), UInt64(0)))
    on === queue || wait(state)
    return Layout(queue, state.buffer, UInt64, 0, [2], [1])
end

"Fills the array with numbers of the type `T`. A complex number is drawn as two real ones."
@unspecialized function draw!(rng, array, T, distribution::UInt32, lowest::UInt64 = UInt64(0),
                              range::UInt64 = UInt64(0))
    dims = dims_of(array)
    0 in dims && return
    drawn = array isa KeelArray{T} && layout(array) !== nothing ? array : new_array(array, T, dims)
    Part = T <: Complex ? real(T) : T
    parts = reinterpret(Part <: Union{Int128,UInt128} ? UInt64 : Part, part(drawn, 1, (prod(dims),)))
    draw_layout!(layout(parts)::Layout, random_state(rng, array_queue(array)), distribution, lowest,
                 range)
    T <: Complex && distribution == C.KEEL_DISTRIBUTION_NORMAL &&
        Base.inferencebarrier(LinearAlgebra.rmul!)(parts, sqrt(Part(0.5)))
    write_back!(array, drawn)
    return
end

function Random.rand!(rng::AbstractRNG, array::OnDevice, ::Type{T}) where {T}
    Part = T <: Complex ? real(T) : T
    Part <: Union{Bool,Base.BitInteger,Base.IEEEFloat} || unsupported("a device cannot draw a $T")
    Part <: AbstractFloat ? draw!(rng, array, T, C.KEEL_DISTRIBUTION_UNIFORM) :
        draw!(rng, array, T, C.KEEL_DISTRIBUTION_INTEGERS, UInt64(0), UInt64(Part === Bool ? 2 : 0))
    return array
end

function Random.rand!(rng::AbstractRNG, array::OnDevice,
                      range::AbstractUnitRange{T}) where {T<:Base.BitInteger64}
    isempty(range) && throw(ArgumentError("cannot draw from the empty range $range"))
    lowest, highest = first(range) % UInt64, last(range) % UInt64
    # Drawn in the array's own type if that can hold them all.
    E = eltype(array)
    fits = E <: Base.BitInteger64 && typemin(E) <= first(range) && last(range) <= typemax(E)
    draw!(rng, array, fits ? E : T, C.KEEL_DISTRIBUTION_INTEGERS, lowest, highest - lowest + 1)
    return array
end

function Random.randn!(rng::AbstractRNG, array::OnDevice{T}) where {T}
    T <: Union{Base.IEEEFloat,Complex{<:Base.IEEEFloat}} ||
        unsupported("a device cannot draw a $T from the normal distribution")
    draw!(rng, array, T, C.KEEL_DISTRIBUTION_NORMAL)
    return array
end

for (name, fill) in (:rand => :(Random.rand!(array)), :randn => :(Random.randn!(array)),
                     :zeros => :(fill!(array, zero(T))), :ones => :(fill!(array, one(T))))
    @eval begin
        $name(::Type{T}, dims...; options...) where {T} =
            (array = KeelArray{T}(undef, dims...; options...); $fill)
        $name(dims::Union{Integer,Dims}...; options...) = $name(Float32, dims...; options...)
        @doc $("    Keel.$name([T = Float32], dims...; on = device())\n\n" *
               "As `Base.$name`, but gives a `KeelArray`.") $name
    end
end
