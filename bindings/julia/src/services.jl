# The host's side of `@keel_print` and `call_host`, on Keel's kernel services.
#
# Keel calls these functions on threads of its own, with the kernel's number as the user data. What
# a kernel prints is only collected there: a task may be holding `stdout` while it waits for that
# very kernel. A wait writes it out, and so does a task of its own in case nobody waits.

const printed = Base.Lockable(Pair{UInt32,String}[])  # With the kernel's number.
const unwritten = Threads.Atomic{Int}(0)  # How many of those have not reached `stdout`.

function collect_printed(number::Pointer, text::Ptr{UInt8}, size::UInt64)
    Threads.atomic_add!(unwritten, 1)
    @lock printed push!(printed[], UInt32(UInt(number)) => unsafe_string(text, size))
    errormonitor(Threads.@spawn flush_printed())
    return nothing
end

const writing = ReentrantLock()  # Keeps the texts in order. Taken after `stdout`'s own lock.

function flush_printed()
    unwritten[] == 0 && return
    io = stdout
    @lock io @lock writing begin
        texts = @lock printed splice!(printed[], eachindex(printed[]))
        try
            foreach(((number, text),) -> write_printed(io, translation_numbered(number), text), texts)
        finally
            Threads.atomic_sub!(unwritten, length(texts))
        end
    end
end

# A line is "@message item words...", in hexadecimal. Any other is Keel's own remark.
function write_printed(io::IO, translation::Translation, text::String)
    unfinished, output = Dict{UInt64,Vector{UInt64}}(), IOBuffer()
    for line in eachline(IOBuffer(text); keep = true)
        startswith(line, '@') || (write(output, line); continue)
        number, item, piece... = [parse(UInt64, word; base = 16) for word in split(line[2:end])]
        message = translation.messages[number]
        words = append!(get!(Vector{UInt64}, unfinished, item), piece)
        length(words) < length(message.expressions) && continue
        invokelatest(print, output, Compiler.host_values(message, pop!(unfinished, item))...)
    end
    write(io, take!(output))
end

function answer_call(number::Pointer, message::UInt32, arguments::Ptr{UInt64}, answer::Ptr{UInt64})
    words = [unsafe_load(arguments, index) for index in 1:3]
    result, failure = try
        call = Compiler.host_values(translation_numbered(UInt(number)).messages[message], words)
        invokelatest(call...)::UInt64, nothing => false
    catch exception
        MAYBE_FAILED, exception => true
    end
    result == MAYBE_FAILED && @lock host_failure host_failure[][] = failure
    unsafe_store!(answer, result)
    return C.KEEL_OK
end

function services_for(translation::Translation, number::Integer)
    header = C.keel_launch_extension_t(sizeof(C.keel_launch_services_t),
                                       C.KEEL_LAUNCH_EXTENSION_SERVICES, C_NULL)
    print = @cfunction(collect_printed, Cvoid, (Pointer, Ptr{UInt8}, UInt64))
    call = contains(translation.source, "keel_call_host") ?
           @cfunction(answer_call, Int32, (Pointer, UInt32, Ptr{UInt64}, Ptr{UInt64})) : C_NULL
    return C.keel_launch_services_t(header, print, call, C_NULL, Pointer(UInt(number)))
end
