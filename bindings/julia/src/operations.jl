# Julia's scalar functions in OpenCL C, with Julia's result types and its rules for overflow, NaN,
# signs and comparison.

const C_TYPES = IdDict{Any,String}(
    Bool => "uchar", Int8 => "char", UInt8 => "uchar", Int16 => "short", UInt16 => "ushort",
    Int32 => "int", UInt32 => "uint", Int64 => "long", UInt64 => "ulong",
    Float32 => "float", Float64 => "double")

c_type(@nospecialize T) = get(C_TYPES, T) do
    unsupported("a device cannot compute with $T. ", ON_THE_HOST)
end

"The statements of a kernel so far, and the exceptions that it can report, by their number."
struct Code
    lines::Vector{String}
    failures::Vector{Exception}
end

"A C expression with its Julia type. That of a constant, such as `π` or `Int`, is in `constant`."
struct Value
    text::String
    type::Any
    constant::Any
end

Value(text::String, @nospecialize type) = Value(text, type, nothing)

Base.print(io::IO, value::Value) = print(io, isempty(value.text) ? c_type(value.type) : value.text)

is_real(value::Value) = value.type <: AbstractFloat
is_whole(value::Value) = value.type <: Integer

function define!(code::Code, @nospecialize(T), formula::String)
    name = "t$(length(code.lines))"
    push!(code.lines, "$(c_type(T)) $name = ($(c_type(T)))($formula);")
    return Value(name, T)
end

function fail_if!(code::Code, condition::String, failure::Exception)
    push!(code.failures, failure)
    push!(code.lines, "if ($condition) *failure = $(length(code.failures));")
end

literal(x::Float32) = "as_float($(repr(reinterpret(UInt32, x)))u)"
literal(x::Float64) = "as_double($(repr(reinterpret(UInt64, x)))ul)"
literal(x::Integer) = "(($(c_type(typeof(x))))$(repr(x % UInt64))ul)"

# The first float beyond an integer type.
beyond(F, I) = literal(F(Int128(typemax(I)) + 1))

# As `x % T` for integers, and as `T(x)` for floats.
function cast!(code::Code, @nospecialize(T), x::Value)
    x.constant isa Real && return Value(literal(convert(T, x.constant)), T)
    x.type === T && return x
    return define!(code, T, T === Bool ? "$x & 1" : string(x))
end

# As `convert(T, x)`.
function convert!(code::Code, @nospecialize(T), x::Value)
    c_type(T)
    (T <: AbstractFloat || x.constant isa Real) && return cast!(code, T, x)
    if is_real(x)
        outside = ["!($x >= $(literal(x.type(typemin(T)))) && $x < $(beyond(x.type, T)))",
                   "isnan($x)", "$x != trunc($x)"]
    else
        c_type(x.type)
        outside = String[]
        typemin(x.type) < typemin(T) && push!(outside, "$x < $(literal(x.type(typemin(T))))")
        typemax(x.type) > typemax(T) && push!(outside, "$x > $(literal(x.type(typemax(T))))")
        isempty(outside) && return cast!(code, T, x)
    end
    fail_if!(code, join(outside, " || "), InexactError(:convert, T, Text("an element")))
    return define!(code, T, string(x))
end

# Converts only the side that is taken, since the other might not fit.
function choose!(code::Code, @nospecialize(T), condition::String, yes, no)
    result = define!(code, T, "0")
    for (opening, side) in ("if ($condition) {" => yes, "} else {" => no)
        push!(code.lines, opening)
        value = convert!(code, T, side isa Value ? side : side())
        push!(code.lines, "$result = $value;")
    end
    push!(code.lines, "}")
    return result
end

# Signed overflow is undefined in C, and small types are promoted to signed ones.
unsigned_text(x::Value) = sizeof(x.type) == 8 ? "(ulong)$x" : "(uint)$x"

const MATHS = IdDict{Any,String}(
    getglobal(Base, Symbol(name)) => name for name in split("""
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        exp exp2 exp10 expm1 log log2 log10 log1p sqrt cbrt"""))
const ROUNDINGS = IdDict{Any,String}(
    round => "rint", floor => "floor", ceil => "ceil", trunc => "trunc")
const RELATIONS = IdDict{Any,String}(
    (==) => "==", (!=) => "!=", (<) => "<", (<=) => "<=", (>) => ">", (>=) => ">=")
const OPERATORS = IdDict{Any,String}(
    (+) => "+", (-) => "-", (*) => "*", (/) => "/", (&) => "&", (|) => "|", xor => "^",
    Base.add_sum => "+", Base.mul_prod => "*")
const PREDICATES = IdDict{Any,String}(isnan => "0", isinf => "0", isfinite => "1")  # For integers.

# Unlike `in`, this is not compiled again for each function.
function is_among(@nospecialize(f), @nospecialize(candidates...))
    for index in 1:length(candidates)
        f === candidates[index] && return true
    end
    return false
end

"Adds the statements for `f(arguments...)`, or says why a device cannot do that."
function apply!(code::Code, @nospecialize(f), arguments::Vector{Value})
    count = length(arguments)
    if count > 2 && is_among(f, +, *, &, |, xor, min, max)
        return apply!(code, f, [apply!(code, f, arguments[1:end-1]), arguments[end]])
    end
    types = Any[argument.type for argument in arguments]
    # Julia's `ifelse` may give either of two types, which an array on a device cannot hold.
    T = f === ifelse && count == 3 && types[1] === Bool ? promote_type(types[2], types[3]) :
        Base.promote_op(f, types...)
    result = !haskey(C_TYPES, T) ? nothing :
             count == 1 ? unary!(code, f, T, arguments[1]) :
             count == 2 ? binary!(code, f, T, arguments[1], arguments[2]) :
             count == 3 ? ternary!(code, f, T, arguments[1], arguments[2], arguments[3]) : nothing
    result === nothing &&
        unsupported("a device cannot run $f(", join(["::$type" for type in types], ", "),
                    "). Use the operators and maths of Base, with a dot on each. ", ON_THE_HOST)
    return result isa String ? define!(code, T, result) : result::Value
end

# Each of the following gives a Value, a formula, or nothing.

function unary!(code::Code, @nospecialize(f), @nospecialize(T), x::Value)
    is_among(f, T, identity, +, float, real, conj) && return convert!(code, T, x)
    if T <: AbstractFloat
        x = cast!(code, T, x)
        haskey(MATHS, f) && return "$(MATHS[f])($x)"
        haskey(ROUNDINGS, f) && return "$(ROUNDINGS[f])($x)"
        f === abs && return "fabs($x)"
        f === (-) && return "-$x"
        f === abs2 && return "$x * $x"
        f === inv && return "1 / $x"
        f === sign && return "isnan($x) || $x == 0 ? $x : copysign($(literal(one(T))), $x)"
        f === deg2rad && return "$x * $(literal(T(π) / 180))"
        f === rad2deg && return "$x / $(literal(T(π))) * 180"
    elseif is_real(x)
        (haskey(PREDICATES, f) || f === signbit) && return "$(nameof(f))($x) != 0"
    elseif is_whole(x)
        haskey(PREDICATES, f) && return PREDICATES[f]
        haskey(ROUNDINGS, f) && return x
        f === (-) && return "0 - $(unsigned_text(cast!(code, T, x)))"
        is_among(f, !, ~) && return T === Bool ? "!$x" : "~$x"
        f === abs && return "$x < 0 ? 0 - $(unsigned_text(x)) : $(unsigned_text(x))"
        f === abs2 && return "$(unsigned_text(x)) * $(unsigned_text(x))"
        f === sign && return "($x > 0) - ($x < 0)"
        f === signbit && return "$x < 0"
        f === iseven && return "~$x & 1"
        f === isodd && return "$x & 1"
    end
    f === zero && return literal(zero(T))
    f === one && return literal(one(T))
    f === iszero && return "$x == 0"
    return nothing
end

function binary!(code::Code, @nospecialize(f), @nospecialize(T), x::Value, y::Value)
    if x.constant isa Type
        f === convert && return convert!(code, T, y)
        haskey(ROUNDINGS, f) && return convert!(code, T, apply!(code, f, [y]))
        return nothing
    elseif y.constant isa Type
        return f === rem && is_whole(x) && T <: Integer ? cast!(code, T, x) : nothing
    end
    haskey(RELATIONS, f) && return compare!(code, RELATIONS[f], x, y)
    f === (^) && return power!(code, T, x, y)
    is_among(f, <<, >>, >>>) && return T === x.type ? shift!(code, f, x, y) : nothing
    if is_among(f, min, max)
        x, y = convert!(code, T, x), convert!(code, T, y)
        before = f === min ? "$x < $y" : "$x > $y"
        T <: Integer && return "$before ? $x : $y"
        zero_before = "$x == $y && signbit($(f === min ? x : y))"
        return "isnan($x) ? $x : isnan($y) ? $y : $before || ($zero_before) ? $x : $y"
    elseif is_among(f, div, rem, mod, fld)
        T <: Integer && return divide!(code, f, T, x, y)
        x, y = cast!(code, T, x), cast!(code, T, y)
        return is_among(f, rem, mod) ? remainder!(code, f, x, y) : quotient!(code, f, x, y)
    elseif T <: Integer
        haskey(OPERATORS, f) || return nothing
        x, y = cast!(code, T, x), cast!(code, T, y)
        return "$(unsigned_text(x)) $(OPERATORS[f]) $(unsigned_text(y))"
    elseif f === (*) && Bool in (x.type, y.type)  # `false` is a strong zero, even times NaN.
        flag, number = x.type === Bool ? (x, cast!(code, T, y)) : (y, cast!(code, T, x))
        return "$flag ? $number : copysign($(literal(zero(T))), $number)"
    elseif f === (+) && Bool in (x.type, y.type)  # And it leaves -0.0 as it is.
        flag, number = x.type === Bool ? (x, cast!(code, T, y)) : (y, cast!(code, T, x))
        return "$flag ? $number + 1 : $number"
    end
    x, y = cast!(code, T, x), cast!(code, T, y)
    haskey(OPERATORS, f) && return "$x $(OPERATORS[f]) $y"
    f === atan && return "atan2($x, $y)"
    is_among(f, hypot, copysign) && return "$(nameof(f))($x, $y)"
    f === log && return "log($y) / log($x)"
    return nothing
end

function ternary!(code::Code, @nospecialize(f), @nospecialize(T), x::Value, y::Value, z::Value)
    if f === Base.literal_pow && x.constant === (^) && y.type <: Real
        n = only(z.type.parameters)::Int
        y = cast!(code, T, y)
        n < 0 && T <: Integer && return nothing
        n == 0 && return literal(one(T))
        abs(n) > 3 && return power!(code, T, y, Value(literal(n), Int, n))
        n < 0 && (y = apply!(code, inv, [y]))
        return abs(n) == 1 ? y : apply!(code, *, fill(y, abs(n)))
    end
    f === ifelse && return choose!(code, T, string(x), y, z)
    f === muladd && return apply!(code, +, [apply!(code, *, [x, y]), z])
    if f === clamp
        above, below = apply!(code, >, [x, z]), apply!(code, <, [x, y])
        return choose!(code, T, string(above), z, () -> choose!(code, T, string(below), y, x))
    end
    f === fma || return nothing
    x, y, z = convert!(code, T, x), convert!(code, T, y), convert!(code, T, z)
    return T <: AbstractFloat ? "fma($x, $y, $z)" : ternary!(code, muladd, T, x, y, z)
end

# Julia compares the numbers themselves, where C would first round one, or lose its sign.
function compare!(code::Code, relation::String, x::Value, y::Value)
    if x.constant isa Irrational || y.constant isa Irrational
        x.type === y.type && return string(Int(relation in ("==", "<=", ">=")))
        relation in ("==", "!=") && return string(Int(relation == "!="))
        # No float lies between the constant and its neighbour on the side that decides.
        F, upwards = Float64 in (x.type, y.type) ? Float64 : Float32, relation in ("<", ">=")
        rounded(c, up) = Value(literal(F(c, up ? RoundUp : RoundDown)), F)
        x.constant isa Irrational && (x = rounded(x.constant, !upwards))
        y.constant isa Irrational && (y = rounded(y.constant, upwards))
    end
    haskey(C_TYPES, x.type) && haskey(C_TYPES, y.type) || return nothing
    swapped = is_real(y) && !is_real(x) || is_whole(x) && y.type <: Signed
    swapped && ((x, y) = (y, x))
    relate(a, b) = swapped ? "$b $relation $a" : "$a $relation $b"
    if is_real(x) && is_whole(y)
        rounded = cast!(code, x.type, y)
        return "isnan($x) ? $(Int(relation == "!=")) : $x != $rounded ? $(relate(x, rounded)) : " *
               "$x >= $(beyond(x.type, y.type)) ? $(relate(1, 0)) : " *
               "$(relate("($(c_type(y.type)))$x", y))"
    elseif x.type <: Signed && y.type <: Unsigned
        return "$x < 0 ? $(relate(0, 1)) : $(relate("(ulong)$x", "(ulong)$y"))"
    end
    return relate(x, y)
end

function power!(code::Code, @nospecialize(T), x::Value, n::Value)
    x.constant === ℯ && return "exp($(cast!(code, T, n)))"
    x = cast!(code, T, x)
    if T <: AbstractFloat
        is_whole(n) || return "pow($x, $(cast!(code, T, n)))"
        # A large exponent loses its parity as a float.
        magnitude = define!(code, T, "pow(fabs($x), $(cast!(code, T, n)))")
        return "($n & 1) != 0 ? copysign($magnitude, $x) : $magnitude"
    end
    if n.type <: Signed && n.constant === nothing
        fail_if!(code, "$n < 0 && $x != 1 && $(T <: Signed ? "$x != -1" : "1")",
                 DomainError(Text("an element"), "an integer cannot be raised to a negative power"))
    end
    result = define!(code, UInt64, "1")
    push!(code.lines, "for (ulong base = $x, rest = $n; rest != 0; rest >>= 1, base *= base)",
          "  if ((rest & 1) != 0) $result *= base;")
    return cast!(code, T, result)
end

magnitude!(code::Code, x::Value) = define!(code, UInt64, "$x < 0 ? 0 - (ulong)$x : (ulong)$x")

# Any count is allowed, and a negative one shifts the other way.
function shift!(code::Code, @nospecialize(f), x::Value, n::Value)
    bits = 8 * sizeof(x.type)
    count = magnitude!(code, n)
    word = "(ulong)($(c_type(unsigned(x.type))))$x"
    left = "$count < $bits ? $word << $count : 0"
    right = f !== (>>>) && x.type <: Signed ? "(ulong)((long)$x >> min($count, 63ul))" :
                                             "$count < $bits ? $word >> $count : 0"
    return "($n < 0) == $(Int(f === (<<))) ? ($right) : ($left)"
end

function divide!(code::Code, @nospecialize(f), @nospecialize(T), x::Value, y::Value)
    if x.type <: Signed && y.type <: Unsigned || x.type <: Unsigned && y.type <: Signed
        return divide_mixed!(code, f, x, y)
    end
    S = promote_type(x.type, y.type)
    x, y = convert!(code, S, x), convert!(code, S, y)
    overflows = S <: Signed ? "($x == $(literal(typemin(S))) && $y == -1)" : "0"
    fail_if!(code, is_among(f, div, fld) ? "$y == 0 || $overflows" : "$y == 0", DivideError())
    # On a CPU, either would end the process.
    y = define!(code, S, "$y == 0 || $overflows ? 1 : $y")
    rest = define!(code, S, "$x % $y")
    adjusts = is_among(f, mod, fld) && S <: Signed ? "$rest != 0 && ($rest < 0) != ($y < 0)" : "0"
    result = is_among(f, div, fld) ? "$x / $y - ($adjusts)" : "$adjusts ? $rest + $y : $rest"
    return convert!(code, T, define!(code, S, result))
end

# Julia divides the magnitudes of a signed and an unsigned number, and does not promote them.
function divide_mixed!(code::Code, @nospecialize(f), x::Value, y::Value)
    fail_if!(code, "$y == 0", DivideError())
    negative = "$(x.type <: Signed ? x : y) < 0"
    a = magnitude!(code, x)
    b = define!(code, UInt64, "$y == 0 ? 1 : $(magnitude!(code, y))")
    whole, rest = define!(code, UInt64, "$a / $b"), define!(code, UInt64, "$a % $b")
    f === div && return "$negative ? 0 - $whole : $whole"
    f === fld && return "$negative ? 0 - $whole - ($rest != 0) : $whole"
    f === rem && return "$x < 0 ? 0 - $rest : $rest"
    return "$negative && $rest != 0 ? $(x.type <: Signed ? "$b - $rest" : "$rest - $b") : $rest"
end

function quotient!(code::Code, @nospecialize(f), x::Value, y::Value)
    if x.type === Float32  # As Julia does it.
        ratio = "$(cast!(code, Float64, x)) / $(cast!(code, Float64, y))"
        return "$(f === div ? "trunc" : "floor")($ratio)"
    end
    return "rint(($x - $(apply!(code, f === div ? rem : mod, [x, y]))) / $y)"
end

function remainder!(code::Code, @nospecialize(f), x::Value, y::Value)
    rest = define!(code, x.type, "fmod($x, $y)")
    f === rem && return rest
    return "isnan($rest) ? $rest : $rest == 0 ? copysign($rest, $y) : " *
           "($rest > 0) != ($y > 0) ? $rest + $y : $rest"
end
