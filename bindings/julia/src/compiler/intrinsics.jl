# Julia's intrinsics in OpenCL C.
#
# In a template, A, B and C are the operands. SA and SB are those as signed integers, and WA is A in
# a type that C does not promote to a signed one. S and U are A's signed and unsigned C types, and N
# is its number of bits. A second template, after a semicolon, tells whether the first overflowed.

const TEMPLATES = Dict{Symbol,String}(
    :add_int => "WA + B", :sub_int => "WA - B", :mul_int => "WA * B", :neg_int => "0 - WA",
    :and_int => "A & B", :or_int => "A | B", :xor_int => "A ^ B", :not_int => "~A",
    :eq_int => "A == B", :ne_int => "A != B", :ult_int => "A < B", :ule_int => "A <= B",
    :slt_int => "SA < SB", :sle_int => "SA <= SB", :flipsign_int => "SB < 0 ? 0 - WA : WA",
    :shl_int => "B < N ? WA << B : 0", :lshr_int => "B < N ? WA >> B : 0",
    :ashr_int => "SA >> (B < N ? B : N - 1)",
    :udiv_int => "A / B", :urem_int => "A % B", :sdiv_int => "SA / SB",
    :srem_int => "SB == -1 ? 0 : SA % SB",
    :ctpop_int => "popcount(A)", :ctlz_int => "clz(A)", :cttz_int => "popcount((U)(~WA & (WA - 1)))",
    :checked_sadd_int => "WA + B;(S)((A ^ (WA + B)) & (B ^ (WA + B))) < 0",
    :checked_ssub_int => "WA - B;(S)((A ^ B) & (A ^ (WA - B))) < 0",
    :checked_smul_int => "WA * B;mul_hi(SA, SB) != (S)(WA * B) >> (N - 1)",
    :checked_uadd_int => "WA + B;(U)(WA + B) < A", :checked_usub_int => "WA - B;A < B",
    :checked_umul_int => "WA * B;mul_hi(A, B) != 0",
    :sext_int => "SA", :zext_int => "A", :trunc_int => "A", :sitofp => "SA", :uitofp => "A",
    :fpext => "A", :fptrunc => "A", :add_ptr => "A + B", :sub_ptr => "A - B",
    :add_float => "A + B", :sub_float => "A - B", :mul_float => "A * B", :div_float => "A / B",
    :neg_float => "-A", :abs_float => "fabs(A)", :copysign_float => "copysign(A, B)",
    :fma_float => "fma(A, B, C)", :muladd_float => "mad(A, B, C)",
    :eq_float => "A == B", :ne_float => "A != B", :lt_float => "A < B", :le_float => "A <= B",
    :fpiseq => "(isnan(A) && isnan(B)) || as_U(A) == as_U(B)",
    :min_float => "isnan(A) || A < B || (A == B && signbit(A)) ? A : B",
    :max_float => "isnan(A) || A > B || (A == B && signbit(B)) ? A : B",
    :min_float_fast => "fmin(A, B)", :max_float_fast => "fmax(A, B)",
    :sqrt_llvm => "sqrt(A)", :floor_llvm => "floor(A)", :ceil_llvm => "ceil(A)",
    :trunc_llvm => "trunc(A)", :rint_llvm => "rint(A)")

const BOOL_TEMPLATES = Dict{Symbol,String}(
    :and_int => "A && B", :or_int => "A || B", :xor_int => "A != B", :not_int => "!A")

const CONVERSIONS = (:bitcast, :sext_int, :zext_int, :trunc_int, :sitofp, :uitofp, :fptosi, :fptoui,
                     :fpext, :fptrunc)
const COMPARISONS = (:eq_int, :ne_int, :ult_int, :ule_int, :slt_int, :sle_int, :eq_float, :ne_float,
                     :lt_float, :le_float, :fpiseq)
const SHIFTS = (:shl_int, :lshr_int, :ashr_int)
const CHECKED_DIVISIONS = Dict{Symbol,Symbol}(
    :checked_sdiv_int => :sdiv_int, :checked_srem_int => :srem_int,
    :checked_udiv_int => :udiv_int, :checked_urem_int => :urem_int)

function expand(template::String, T, operands::Vector{String})
    size = is_pointer(T) ? 8 : sizeof(T)::Int
    function expanded(word::SubString{String})
        word == "N" && return string(8size)
        word == "S" && return signed_type(size)
        word == "U" && return unsigned_type(size)
        operand = operands[word[end]-'A'+1]
        word[1] == 'S' && return "($(signed_type(size)))$operand"
        return word[1] == 'W' && size < 4 ? "(uint)$operand" : operand
    end
    return replace(template, r"[A-Z]+" => expanded)
end

"Gives the result, or `nothing` if the intrinsic always throws."
function intrinsic!(unit::Unit, f::Core.IntrinsicFunction, operands::Vector{Value})
    name = nameof(f)
    name === :have_fma && return Known(true)
    name === :llvmcall && return llvmcall(operands)
    name in (:pointerref, :pointerset) && return pointer_access!(unit, name, operands)
    is_fast = endswith(string(name), "_fast")
    is_fast && !haskey(TEMPLATES, name) && (name = Symbol(chopsuffix(string(name), "_fast")))
    haskey(TEMPLATES, name) || haskey(CHECKED_DIVISIONS, name) || name in CONVERSIONS ||
        name === :bswap_int || refuse("a device lacks the intrinsic ", name)
    all(operand -> operand isa Known, operands) && return evaluate!(unit, f, operands)
    name in CONVERSIONS && return conversion!(unit, name, known(operands[1]), operands[2])
    if name in SHIFTS && is_wide(type_of(operands[2]))
        low, high = fields_of(operands[2])
        operands = Value[operands[1], define!(unit, UInt64,
                                              "$(text_of(high)) != 0 ? 128ul : $(text_of(low))")]
    end
    T = type_of(operands[1])
    is_wide(T) && return wide_intrinsic!(unit, name, T, operands)
    texts = String[text_of(operand) for operand in operands]
    if haskey(CHECKED_DIVISIONS, name)
        name = CHECKED_DIVISIONS[name]
        check_division!(unit, name, operands, texts)
    end
    template = special_template(name, T, operands, is_fast)
    if is_fast && name in (:add_float, :sub_float)
        fused = fused_sum(unit, name, texts[1], texts[2])
        fused === nothing || return define!(unit, T, fused)
    end
    short = name in COMPARISONS ? operands_in_32_bits(unit, operands) : nothing
    short === nothing || return define!(unit, Bool, expand(template, UInt32, short))
    parts = split(expand(template, T, texts), ';')
    R = name in COMPARISONS ? Bool : T
    is_arithmetic = R === Bool && !(name in COMPARISONS) && !haskey(BOOL_TEMPLATES, name)
    result = define!(unit, R, is_arithmetic ? from_raw_bits(R, "($(parts[1]))") : String(parts[1]))
    derive_index32!(unit, name, result, operands)
    is_fast && name === :mul_float && (unit.fast_products[result.text] = (texts[1], texts[2]))
    length(parts) == 1 && return result
    return Record(Tuple{T,Bool}, Value[result, define!(unit, Bool, String(parts[2]))])
end

function special_template(name::Symbol, T, operands::Vector{Value}, is_fast::Bool)
    T === Bool && haskey(BOOL_TEMPLATES, name) && return BOOL_TEMPLATES[name]
    T === Float16 && name === :mul_float && !is_fast && return "half_product(A, B)"
    if is_fast && T === Float32
        name === :div_float && return "native_divide(A, B)"
        name === :sqrt_llvm && return "native_sqrt(A)"
    end
    size = is_pointer(T) ? 8 : sizeof(T)::Int
    if name in SHIFTS && operands[2] isa Known
        count = bits_of(known(operands[2]))
        name === :ashr_int && return "SA >> $(min(count, 8size - 1))"
        return count >= 8size ? "0" : name === :shl_int ? "WA << $count" : "WA >> $count"
    end
    name === :bswap_int && return join(
        String["(WA >> $(8i) & 255) << $(8 * (size - 1 - i))" for i in 0:size-1], " | ")
    return TEMPLATES[name]
end

# `@fastmath` allows a product and a sum to be rounded once.
function fused_sum(unit::Unit, name::Symbol, left::String, right::String)
    sign = name === :sub_float ? "-" : ""
    if haskey(unit.fast_products, left)
        a, b = unit.fast_products[left]
        return "mad($a, $b, $sign$right)"
    elseif haskey(unit.fast_products, right)
        a, b = unit.fast_products[right]
        return "mad($sign$a, $b, $left)"
    end
    return nothing
end

function check_division!(unit::Unit, name::Symbol, operands::Vector{Value}, texts::Vector{String})
    T, divisor = type_of(operands[1]), operands[2]
    all_ones = typemax(UInt64) >> (64 - 8 * sizeof(T)::Int)
    divisor isa Known && 0 < bits_of(divisor.object) < all_ones && return
    overflow = name === :sdiv_int ? " || (SB == -1 && A == (U)1 << (N - 1))" : ""
    throw_if!(unit, expand("B == 0" * overflow, T, texts))
end

function conversion!(unit::Unit, name::Symbol, T, operand::Value)::Value
    S = type_of(operand)
    if is_wide(S)
        name === :bitcast && return record(T, fields_of(operand))
        name === :trunc_int || refuse("a device cannot convert a ", S, " to a ", T, " in this way")
        operand, S = fields_of(operand)[1], UInt64
    elseif is_wide(T)
        name in (:sext_int, :zext_int) ||
            refuse("a device cannot convert a ", S, " to a ", T, " in this way")
        low = conversion!(unit, name, UInt64, operand)
        high = name === :zext_int ? Known(UInt64(0)) :
               define!(unit, UInt64, "(long)$(text_of(low)) >> 63")
        return Record(T, Value[low, high])
    end
    text, type = text_of(operand), c_type(T)
    type == c_type(S) && return operand isa Scalar ? Scalar(T, text) : define!(unit, T, text)
    is_pointer(T) && refuse("it makes a pointer from a number")
    T === Bool && return define!(unit, T, from_raw_bits(T, text))
    name === :bitcast && return define!(unit, T, from_raw_bits(T, raw_bits(S, text)))
    if name === :fptosi || name === :fptoui
        whole = (name === :fptosi ? signed_type : unsigned_type)(max(4, sizeof(T)::Int))
        return define!(unit, T, "($type)($whole)$text")
    end
    return define!(unit, T, "($type)" * expand(TEMPLATES[name], S, [text]))
end

function wide_intrinsic!(unit::Unit, name::Symbol, T, operands::Vector{Value})
    arguments = Value[Known(Keel.wide), Known(Val(name))]
    for operand in operands
        push!(arguments, is_wide(type_of(operand)) ? record(Wide, fields_of(operand)) :
                         conversion!(unit, :zext_int, UInt64, operand))
    end
    dispatch!(unit.inference, signature_of(arguments)) === nothing &&
        refuse("a device lacks the intrinsic ", name, " for ", T)
    result = call!(unit, arguments)
    result === nothing || type_of(result) === Bool ? result :
    type_of(result) === Wide ? record(T, fields_of(result)) :
    record(Tuple{T,Bool}, Value[record(T, fields_of(fields_of(result)[1])), fields_of(result)[2]])
end

function pointer_access!(unit::Unit, name::Symbol, operands::Vector{Value})
    pointer, index = operands[1], text_of(operands[end-1])
    T = eltype(type_of(pointer))
    check_storable(T)
    at = Address(pointer, "($index - 1)", Base.aligned_sizeof(T)::Int)
    name === :pointerref && return load!(unit, T, at)
    store!(unit, operands[2], at)
    return pointer
end

# A hint to LLVM can be left out.
function llvmcall(operands::Vector{Value})
    calls = collect(eachmatch(r"call \S+ @([\w.]+)", string(known(operands[1]))))
    known(operands[2]) === Nothing && length(calls) == 1 && calls[1][1] == "llvm.assume" ||
        refuse("it uses llvmcall, which is code for the host's processor")
    return NOTHING
end
