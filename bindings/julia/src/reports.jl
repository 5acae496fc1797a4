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

"False if it is too late, since the report has been read."
extend!(unread::Unread, value::UInt64) =
    (@atomic unread.value ((old, new) -> old == 0 ? old : max(old, new)) value).second != 0

"Notes that the work up to the point may have written to the report."
function expect_report!((; signal, value)::Point, @nospecialize(report::Handle))
    reports = signal.unread::UnreadReports
    extends(unread) = unread !== nothing && unread.report === report && extend!(unread, value)
    value == 0 && return  # A capture on a new queue, so nothing has run.
    extends(@atomic :acquire reports.newest) && return
    @lock reports.lock begin
        at = findfirst(extends, reports.all)
        at === nothing && push!(reports.all, Unread(report, value))
        @atomic :release reports.newest = reports.all[something(at, end)]
    end
    return nothing
end

unread_reports(signal::Signal) = signal.unread === nothing ? Unread[] :
                                 @lock signal.unread.lock copy(signal.unread.all)

"Prints what kernels have printed, and throws what one of this timeline has thrown."
function read_reports(signal::Signal)
    flush_printed()
    for unread in unread_reports(signal)
        report, value, reached = unread.report::Report, (@atomic unread.value), Ref(UInt64(0))
        @status keel_signal_read(signal::Pointer, reached::Ref{UInt64})
        words = take_report!(report)
        if reached[] >= value && (@atomicreplace unread.value value => UInt64(0)).success
            reports = signal.unread::UnreadReports
            @lock reports.lock filter!(other -> other !== unread, reports.all)
        end
        words === nothing || throw_reported(device(report.words), words)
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
