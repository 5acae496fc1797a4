# How a kernel's exception gets to the host.
#
# Each queue has a report: a few words of device memory, which the first work-item to throw fills
# in. A launch only notes that its timeline has a report to read, and a queue that waits for that
# timeline takes the note over. A wait on the host then reads the reports of its timeline, clears one
# that is filled in, and throws. The queue itself has not failed, so it and its arrays stay usable.
#
# Reports are read on a queue of their own, because later work of their queue may be held back.

using .Compiler: REPORT_BYTES, REPORT_HEAD_BYTES, REPORT_CLAIM, REPORT_SITE

mutable struct Report <: Handle
    const pointer::Pointer  # That of its buffer.
    const words::KeelArray{UInt32,1}
    const lock::ReentrantLock  # One task reads it at a time.
end

function report_of(queue::Queue)
    report = @atomic queue.report
    report === nothing || return report::Report
    (; device) = queue
    reader = @lock device.lock begin
        device.report_queue === nothing && (device.report_queue = Queue(device))
        device.report_queue::Queue
    end
    words = fill!(KeelArray{UInt32}(undef, REPORT_BYTES ÷ 4; on = reader), 0)
    reach(last_point(reader), Inf)
    @atomicreplace queue.report nothing => Report(words.buffer.pointer, words, ReentrantLock())
    return (@atomic queue.report)::Report
end

"Notes that the work up to the point may have written to the report."
function expect_report!(point::Point, @nospecialize(report::Handle))
    (; lock, points) = point.signal.unread::UnreadReports
    @lock lock begin
        at = findfirst(unread -> unread.first === report, points)
        at === nothing ? push!(points, Unread(report, point.value)) :
                         (points[at] = Unread(report, max(point.value, points[at].second)))
    end
    return nothing
end

unread_reports(signal::Signal) = signal.unread === nothing ? Unread[] :
                                 @lock signal.unread.lock copy(signal.unread.points)

"Prints what kernels have printed, and throws what one of this timeline has thrown."
function read_reports(signal::Signal)
    flush_printed()
    for unread in unread_reports(signal)
        reached = Ref(UInt64(0))
        @status keel_signal_read(signal::Pointer, reached::Ref{UInt64})
        words = take_report!(unread.first::Report)
        (; lock, points) = signal.unread::UnreadReports
        reached[] >= unread.second && @lock lock filter!(other -> other !== unread, points)
        words === nothing || throw_reported(device((unread.first::Report).words), words)
    end
end

# A later kernel may be writing the report. Its site comes last, so once that is there, a second
# reading is complete. For the same reason the claim is cleared after the site.
take_report!(report::Report) = @lock report.lock begin
    Array(part(report.words, 1 + REPORT_SITE, (1,)))[1] == 0 && return nothing
    words = Array(report.words)
    fill!(part(report.words, 1 + REPORT_SITE, (1,)), 0)
    fill!(part(report.words, 1 + REPORT_CLAIM, (2,)), 0)
    wait(report.words)
    words
end

"""
Where a kernel threw: the `work_item`'s `global_id`s, and the `frames` of its calls, innermost
first. It is the cause of the kernel's exception, so Julia shows it below that.
"""
struct KernelTrace <: Exception
    device::Device
    work_item::NTuple{3,Int}
    frames::Vector{Base.StackTraces.StackFrame}
end

function Base.showerror(io::IO, trace::KernelTrace)
    print(io, "thrown on ", trace.device.id, " by the work-item ", trace.work_item, ", in")
    Compiler.print_frames(io, trace.frames)
end

# The host's own calls are already shown with the exception.
Base.showerror(io::IO, trace::KernelTrace, ::Any; backtrace::Bool = true) = showerror(io, trace)

"""
    kernel_trace() -> Union{KernelTrace,Nothing}

In a `catch` block, tells where a kernel threw the exception. `nothing` if no kernel did.
"""
function kernel_trace()
    stack = current_exceptions(; backtrace = false)
    cause = length(stack) < 2 ? nothing : stack[end-1].exception
    return cause isa KernelTrace ? cause : nothing
end

function throw_reported(device::Device, head::Vector{UInt32})
    site = translation_numbered(head[1+REPORT_CLAIM]).sites[head[1+REPORT_SITE]]
    words = collect(reinterpret(UInt64, head[REPORT_HEAD_BYTES÷4+1:end]))
    exception = Compiler.exception_of(site, words[4:end])
    work_item = (words[1] % Int + 1, words[2] % Int + 1, words[3] % Int + 1)
    try
        throw(KernelTrace(device, work_item, Compiler.stack_frames(site.calls)))
    catch
        throw(exception)
    end
end
