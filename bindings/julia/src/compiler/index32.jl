# Index arithmetic in 32 bits.
#
# Julia's `Int` has 64 bits, and on a GPU each such operation takes two or more instructions. Nearly
# every launch is small: its arrays and its grid have fewer than SMALL elements. For those, each sum
# or product of work-item indices, arguments and constants is also computed in 32 bits, as an
# `Index32`. An array access uses that, and so does a comparison of numbers that are known to fit.
# Whichever of the two versions is then unused is dropped. A launch that is not small gets a kernel
# that computes only in 64 bits.

const SMALL = 1 << 30

# A sum keeps its constant apart, so that neighbouring elements share one address.
text32((; text, constant)::Index32) = isempty(text) ? literal(constant % UInt32) :
    constant == 0 ? text : "($text + $(literal(constant % UInt32)))"

fits(short::Index32) = typemin(Int32) <= short.least && short.most <= typemax(Int32)

# Floats hold whole numbers exactly only so far.
bounded(text::String, constant::Int, least::Float64, most::Float64) =
    -2.0^52 < least && most < 2.0^52 ? Index32(text, constant, least, most) :
                                       Index32(text, constant, -Inf, Inf)

is_index_type(T) = T === Int64 || T === UInt64

function index32_of(unit::Unit, value::Value)::Union{Index32,Nothing}
    unit.is_small && is_index_type(type_of(value)) || return nothing
    value isa Scalar && return get(unit.indices32, value.text, nothing)
    number = bits_of(known(value)) % Int
    return bounded("", number, Float64(number), Float64(number))
end

"Gives an `Index32` to an argument or a work-item's index. `is_size` says that it is below SMALL."
function start_index32!(unit::Unit, value::Value, is_size::Bool)
    value isa Scalar && is_index_type(value.type) || return value
    least, most = is_size ? (0.0, Float64(SMALL)) : (-Inf, Inf)
    unit.indices32[value.text] = Index32("(uint)$(value.text)", 0, least, most)
    return value
end

function work_item_query!(unit::Unit, called::String, axis::String)
    text = unit.is_small && called == "get_global_id" ?
           "(uint)get_group_id($axis) * (uint)get_local_size($axis) + (uint)get_local_id($axis)" :
           "$called($axis)"
    return start_index32!(unit, define!(unit, Int, text), true)
end

function derive_index32!(unit::Unit, name::Symbol, result::Scalar, operands::Vector{Value})
    name in (:add_int, :sub_int, :mul_int) || return
    a, b = index32_of(unit, operands[1]), index32_of(unit, operands[2])
    (a === nothing || b === nothing) && return
    if name === :mul_int
        isempty(a.text) && ((a, b) = (b, a))
        scales = isempty(b.text)
        text = define!(unit, "uint", "$(scales ? a.text : text32(a)) * $(text32(b))")
        ends = (a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most)
        short = bounded(text, scales ? a.constant * b.constant : 0, min(ends...), max(ends...))
    else
        sign = name === :add_int ? '+' : '-'
        text = isempty(b.text) ? a.text :
               define!(unit, "uint", "$(isempty(a.text) ? "0u" : a.text) $sign $(b.text)")
        short = name === :add_int ?
               bounded(text, a.constant + b.constant, a.least + b.least, a.most + b.most) :
               bounded(text, a.constant - b.constant, a.least - b.most, a.most - b.least)
    end
    unit.indices32[result.text] = short
end

"The operands of a comparison in 32 bits, or `nothing` if they may not fit."
function operands_in_32_bits(unit::Unit, operands::Vector{Value})
    a, b = index32_of(unit, operands[1]), index32_of(unit, operands[2])
    a !== nothing && b !== nothing && fits(a) && fits(b) || return nothing
    return [text32(a), text32(b)]
end

"The C expression of an index that is inside its array."
function index_text(unit::Unit, index::Value)
    short = index isa Scalar ? index32_of(unit, index) : nothing
    short !== nothing && -SMALL < short.constant < SMALL || return text_of(index)
    return "((long)(int)$(short.text) + $(short.constant))"
end
