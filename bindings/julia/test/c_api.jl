# Checks Keel.C against the C headers. Each size, offset and value that Julia assumes becomes a
# static assertion, which the C compiler then checks.

"What `mirror` assumes of the C struct or constant called `name`, as C expressions."
assumptions(name::Symbol, mirror::Integer) = ["$name == $(mirror)ULL"]

function assumptions(name::Symbol, mirror::DataType)
    found = ["sizeof($name) == $(sizeof(mirror))"]
    for (index, (member, T)) in enumerate(zip(fieldnames(mirror), fieldtypes(mirror)))
        value = "(($name*)0)->$member"
        push!(found, "offsetof($name, $member) == $(fieldoffset(mirror, index))",
              "sizeof($value) == $(sizeof(T))")
        # GCC's class 5 is that of pointers, and of arrays, which decay to them.
        is_pointer = T <: Union{Ptr,Cstring,Tuple}
        push!(found, "(__builtin_classify_type($value) == 5) == $(Int(is_pointer))")
    end
    return found
end

"The C compiler's complaints about the assumptions, or an empty string if they hold."
function complaints(expressions)
    assertions = join("_Static_assert($it, \"$it\");\n" for it in expressions)
    source = "#include <keel/keel.h>\n#include <keel/primitives.h>\n" * assertions
    command = ignorestatus(`gcc -fsyntax-only -I$ROOT/hal -I$ROOT/primitives -xc -`)
    errors = IOBuffer()
    process = run(pipeline(command; stdin = IOBuffer(source), stderr = errors))
    return success(process) ? "" : "gcc failed: " * String(take!(errors))
end

struct SwappedQueueDesc
    struct_size::UInt32
    priority::Int32
    flags::UInt32
    max_pending::UInt32
end

struct ShortQueueDesc
    struct_size::UInt32
    flags::UInt32
end

function test_c_api()
    @testset "structs and constants are those of the C headers" begin
        mirrored = filter(name -> startswith(string(name), r"keel_"i), names(Keel.C; all = true))
        @test :keel_launch_t in mirrored && :KEEL_OK in mirrored
        all = String[]
        for name in mirrored
            append!(all, assumptions(name, getglobal(Keel.C, name)))
        end
        @test complaints(all) == ""
    end

    @testset "a wrong offset, size or value is found" begin
        @test contains(complaints(assumptions(:keel_queue_desc_t, SwappedQueueDesc)),
                       "offsetof(keel_queue_desc_t, priority) == 4")
        @test contains(complaints(assumptions(:keel_queue_desc_t, ShortQueueDesc)),
                       "sizeof(keel_queue_desc_t) == 8")
        @test contains(complaints(assumptions(:KEEL_ERROR_TIMEOUT, 7)), "KEEL_ERROR_TIMEOUT == 7")
    end
end
