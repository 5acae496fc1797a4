# Index arithmetic in 32 bits.
#
# Julia's `Int` has 64 bits, and on a GPU each such operation takes two or more instructions. Nearly
# every launch is small: its arrays and its grid have fewer than SMALL elements. For those, each sum
# or product of work-item indices, arguments and constants is also computed in 32 bits. An array
# access takes that twin, and so does a comparison of numbers that are known to fit. Whichever of the
# two is then unused is dropped. A launch that is not small gets a kernel without twins.

const SMALL = 1 << 30

# A sum keeps its constant apart, so that neighbouring elements share one address.
twin_text((; text, constant)::Twin) = isempty(text) ? literal(constant % UInt32) :
    constant == 0 ? text : "($text + $(literal(constant % UInt32)))"

fits(twin::Twin) = typemin(Int32) <= twin.least && twin.most <= typemax(Int32)

# Floats hold whole numbers exactly only so far.
bounded(text::String, constant::Int, least::Float64, most::Float64) =
    -2.0^52 < least && most < 2.0^52 ? Twin(text, constant, least, most) :
                                       Twin(text, constant, -Inf, Inf)

is_index_type(T) = T === Int64 || T === UInt64

function twin_of(unit::Unit, value::Value)::Union{Twin,Nothing}
    unit.is_small && is_index_type(type_of(value)) || return nothing
    value isa Scalar && return get(unit.twins, value.text, nothing)
    number = bits_of(known(value)) % Int
    return bounded("", number, Float64(number), Float64(number))
end

"Gives a twin to an argument or a work-item's index, which `is_size` if it is below SMALL."
function start_twin!(unit::Unit, value::Value, is_size::Bool)
    value isa Scalar && is_index_type(value.type) || return value
    least, most = is_size ? (0.0, Float64(SMALL)) : (-Inf, Inf)
    unit.twins[value.text] = Twin("(uint)$(value.text)", 0, least, most)
    return value
end

function work_item_query!(unit::Unit, called::String, axis::String)
    text = unit.is_small && called == "get_global_id" ?
           "(uint)get_group_id($axis) * (uint)get_local_size($axis) + (uint)get_local_id($axis)" :
           "$called($axis)"
    return start_twin!(unit, define!(unit, Int, text), true)
end

function add_twin!(unit::Unit, name::Symbol, result::Scalar, operands::Vector{Value})
    name in (:add_int, :sub_int, :mul_int) || return
    a, b = twin_of(unit, operands[1]), twin_of(unit, operands[2])
    (a === nothing || b === nothing) && return
    if name === :mul_int
        isempty(a.text) && ((a, b) = (b, a))
        scales = isempty(b.text)
        text = define!(unit, "uint", "$(scales ? a.text : twin_text(a)) * $(twin_text(b))")
        ends = (a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most)
        twin = bounded(text, scales ? a.constant * b.constant : 0, min(ends...), max(ends...))
    else
        sign = name === :add_int ? '+' : '-'
        text = isempty(b.text) ? a.text :
               define!(unit, "uint", "$(isempty(a.text) ? "0u" : a.text) $sign $(b.text)")
        twin = name === :add_int ?
               bounded(text, a.constant + b.constant, a.least + b.least, a.most + b.most) :
               bounded(text, a.constant - b.constant, a.least - b.most, a.most - b.least)
    end
    unit.twins[result.text] = twin
end

"The operands of a comparison in 32 bits, or `nothing` if they may not fit."
function narrow_operands(unit::Unit, operands::Vector{Value})
    a, b = twin_of(unit, operands[1]), twin_of(unit, operands[2])
    a !== nothing && b !== nothing && fits(a) && fits(b) || return nothing
    return [twin_text(a), twin_text(b)]
end

"The C expression of an index that is inside its array."
function index_text(unit::Unit, index::Value)
    twin = index isa Scalar ? twin_of(unit, index) : nothing
    twin !== nothing && -SMALL < twin.constant < SMALL || return text_of(index)
    return "((long)(int)$(twin.text) + $(twin.constant))"
end
