# Julia's intrinsics on 128 bits, which no device has. Base uses them in ranges and in `widemul`.
# The compiler holds such an integer as a `Wide`, and calls `wide(Val(name), operands...)`.

struct Wide
    low::UInt64
    high::UInt64
end

is_negative(x::Wide) = signed(x.high) < 0
flip_top(x::Wide) = Wide(x.low, xor(x.high, 0x8000_0000_0000_0000))
magnitude(x::Wide) = wide(Val(:flipsign_int), x, x)

for (name, op) in (:and_int => &, :or_int => |, :xor_int => xor)
    @eval wide(::Val{$(QuoteNode(name))}, x::Wide, y::Wide) =
        Wide($op(x.low, y.low), $op(x.high, y.high))
end

wide(::Val{:not_int}, x::Wide) = Wide(~x.low, ~x.high)
wide(::Val{:neg_int}, x::Wide) = wide(Val(:sub_int), Wide(0, 0), x)
wide(::Val{:add_int}, x::Wide, y::Wide) =
    Wide(x.low + y.low, x.high + y.high + (x.low + y.low < x.low))
wide(::Val{:sub_int}, x::Wide, y::Wide) = Wide(x.low - y.low, x.high - y.high - (x.low < y.low))
wide(::Val{:mul_int}, x::Wide, y::Wide) =
    Wide(x.low * y.low, opencl(:mul_hi, UInt64, x.low, y.low) + x.low * y.high + x.high * y.low)
wide(::Val{:flipsign_int}, x::Wide, y::Wide) = ifelse(is_negative(y), wide(Val(:neg_int), x), x)

wide(::Val{:eq_int}, x::Wide, y::Wide) = x === y
wide(::Val{:ne_int}, x::Wide, y::Wide) = x !== y
wide(::Val{:ult_int}, x::Wide, y::Wide) = ifelse(x.high == y.high, x.low < y.low, x.high < y.high)
wide(::Val{:ule_int}, x::Wide, y::Wide) = !wide(Val(:ult_int), y, x)
wide(::Val{:slt_int}, x::Wide, y::Wide) = wide(Val(:ult_int), flip_top(x), flip_top(y))
wide(::Val{:sle_int}, x::Wide, y::Wide) = !wide(Val(:slt_int), y, x)

# A count that is negative here has wrapped round to a large one, and so shifts everything out.
wide(::Val{:shl_int}, x::Wide, n::UInt64) =
    Wide(x.low << n, x.high << n | x.low >> (64 - n) | x.low << (n - 64))
wide(::Val{:lshr_int}, x::Wide, n::UInt64) =
    Wide(x.low >> n | x.high << (64 - n) | x.high >> (n - 64), x.high >> n)
wide(::Val{:ashr_int}, x::Wide, n::UInt64) = ifelse(
    is_negative(x), wide(Val(:not_int), wide(Val(:lshr_int), wide(Val(:not_int), x), n)),
    wide(Val(:lshr_int), x, n))

wide(::Val{:ctpop_int}, x::Wide) = Wide((count_ones(x.low) + count_ones(x.high)) % UInt64, 0)
wide(::Val{:ctlz_int}, x::Wide) =
    Wide((leading_zeros(x.high) + ifelse(x.high == 0, leading_zeros(x.low), 0)) % UInt64, 0)
wide(::Val{:cttz_int}, x::Wide) =
    Wide((trailing_zeros(x.low) + ifelse(x.low == 0, trailing_zeros(x.high), 0)) % UInt64, 0)
wide(::Val{:bswap_int}, x::Wide) = Wide(bswap(x.high), bswap(x.low))

function wide(::Val{:checked_uadd_int}, x::Wide, y::Wide)
    sum = wide(Val(:add_int), x, y)
    return sum, wide(Val(:ult_int), sum, x)
end

wide(::Val{:checked_usub_int}, x::Wide, y::Wide) =
    wide(Val(:sub_int), x, y), wide(Val(:ult_int), x, y)

function wide(::Val{:checked_sadd_int}, x::Wide, y::Wide)
    sum = wide(Val(:add_int), x, y)
    return sum, wide(Val(:slt_int), sum, x) != is_negative(y)
end

function wide(::Val{:checked_ssub_int}, x::Wide, y::Wide)
    difference = wide(Val(:sub_int), x, y)
    return difference, wide(Val(:slt_int), x, difference) != is_negative(y)
end

# Long division, a bit at a time.
function quotient_and_rest(x::Wide, y::Wide)
    y === Wide(0, 0) && throw(DivideError())
    rest = Wide(0, 0)
    for _ in 1:128
        carries = is_negative(rest)
        rest = Wide(rest.low << 1 | x.high >> 63, rest.high << 1 | rest.low >> 63)
        fits = carries | wide(Val(:ule_int), y, rest)
        rest = ifelse(fits, wide(Val(:sub_int), rest, y), rest)
        x = Wide(x.low << 1 | fits, x.high << 1 | x.low >> 63)
    end
    return x, rest
end

wide(::Val{:checked_udiv_int}, x::Wide, y::Wide) = quotient_and_rest(x, y)[1]
wide(::Val{:checked_urem_int}, x::Wide, y::Wide) = quotient_and_rest(x, y)[2]
wide(::Val{:checked_srem_int}, x::Wide, y::Wide) =
    wide(Val(:flipsign_int), quotient_and_rest(magnitude(x), magnitude(y))[2], x)

function wide(::Val{:checked_sdiv_int}, x::Wide, y::Wide)
    quotient, signs = quotient_and_rest(magnitude(x), magnitude(y))[1], wide(Val(:xor_int), x, y)
    is_negative(quotient) & !is_negative(signs) && throw(DivideError())
    return wide(Val(:flipsign_int), quotient, signs)
end
