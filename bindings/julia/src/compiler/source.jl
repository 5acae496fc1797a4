# The kernel round the body: its parameters, and what happens once a work-item has thrown.
#
# A throw breaks out of the body. The first work-item to do so writes its site and its values to the
# queue's report (../reports.jl). No other work-item may be left waiting for it, in these two ways:
#
# - At a barrier or a subgroup operation. In a kernel that can throw, each of those also breaks out
#   of the body, after noting where to resume. So all work-items meet at one place, in a loop round
#   the body, where they learn whether one has thrown. If so, they all stop.
# - In a loop that waits for an atomic variable. So a work-item that keeps reading atomically looks
#   now and then whether this kernel has thrown, and stops if it has.

# The report's 32-bit words, which 64-bit ones follow: the work-item's three indices and its values.
const REPORT_SITE, REPORT_CLAIM, REPORT_THROWER, REPORT_HEAD_BYTES = 0, 1, 2, 16
const REPORT_BYTES = REPORT_HEAD_BYTES + 8 * (3 + MOST_THROWN_WORDS)

# Every device takes this much, and a few parameters are not among the launch's arguments.
const MOST_PARAMETERS = (1024 - 64) ÷ 8

const BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"

"A kernel or steps in OpenCL C, with what the host needs to run them and to understand their messages."
struct Translation
    source::String
    calls::Vector{String}  # The expression that calls each step.
    has_effects::Bool
    prefers_opencl3::Bool  # It has fences or atomic sums of floats, which are quicker there.
    parameters::Vector{Parameter}
    sites::Vector{ThrowSite}
    messages::Vector{Message}
    dependencies::Dependencies
end

"""
Translates the call whose function and arguments make up a tuple of the type `Call`. Throws a
`KeelError` that names the cause and the chain of calls if a device cannot run it. For
`is_small`, see index32.jl.
"""
function translate(Call, world::UInt, interpreter, is_small::Bool)
    unit = Unit(Inference(interpreter, world), is_small)
    try
        call = arguments!(unit, Call)
        method = dispatch!(unit.inference, signature_of(call))
        method === nothing && throw(MethodError(
            call[1] isa Known ? known(call[1]) : type_of(call[1]), signature_of(call[2:end]), world))
        enter!(unit, inline!(unit, method, call, false) === nothing ? Edge[] : [leave!(unit)])
        parameters, body = finish_body!(unit, MOST_PARAMETERS)
        return Translation(kernel_text(unit, kernel_name(method), parameters, body), [],
                           unit.has_effects, any(contains(r"add_to_|device_fence"), unit_lines(unit)),
                           parameters, unit.sites, unit.messages, unit.inference.dependencies)
    catch cause
        cause isa Refusal || rethrow()
        rethrow(explained(cause, unit))
    end
end

unit_lines(unit::Unit) = String[line.text for block in unit.blocks for line in block.lines]

arguments!(unit::Unit, Call) = Value[
    argument!(unit, fieldtype(Call, i), Int(fieldoffset(Call, i)),
              i == 1 ? "the function" : "argument $(i - 1)") for i in 1:fieldcount(Call)]

function explained(refusal::Refusal, unit::Unit)
    message = IOBuffer()
    print(message, "a device cannot run this kernel: ", refusal.why, '.')
    print_frames(message, stack_frames(calls_of(unit.frame)))
    return KeelError(:unsupported, String(take!(message)))
end

is_throw(edge::Edge) = !isempty(edge.lines) && startswith(last(edge.lines).text, "site = ")

"Gives the parameters that are used, and the lines of C. The newest block must be the one that returns."
function finish_body!(unit::Unit, most_parameters::Int)
    (; blocks) = unit
    last_block = length(blocks)  # Where the kernel returns.
    for block in blocks, edge in block.edges
        edge.target == STOP && !is_throw(edge) && (edge.target = last_block)  # Never taken.
    end
    shorten_throws!(blocks)
    can_throw = any(block -> any(is_throw, block.edges), blocks)
    used = drop_unused!(blocks, length(unit.types))
    if can_throw
        report, number = report_parameters!(unit)
        union!(used, variables_in("$report $number"))
        add_polls!(unit, used, report, number, last_block)
    else
        for block in blocks, edge in block.edges
            edge.sync === :workgroup && push!(edge.lines, effect(BARRIER))
        end
    end
    parameters = choose_parameters!(unit, used, most_parameters)
    scopes, entries = Scopes(blocks, unit.types, parameters), [1]
    syncs = can_throw ? break_at_syncs!(blocks, entries, last_block) : Symbol[]
    body = structured_lines(blocks, entries, scopes)
    can_throw && (body = with_throws(unit, body, syncs, last_block))
    body = [unit.arrays; declare!(scopes, collect(eachindex(blocks)), Int[]); "uint next = 1;"; body]
    return parameters, body
end

kernel_name(method::Method) =
    "julia_" * first(replace(string(method.name), r"[^A-Za-z0-9_]" => ""), 40)

"The C expressions for the report, and for the number by which the host knows this kernel."
report_parameters!(unit::Unit) = (shared_parameter!(unit, :report, "global uint*"),
                                  "(uint)" * shared_parameter!(unit, :number, "ulong"))

function add_polls!(unit::Unit, used::BitSet, report::String, number::String, last_block::Int)
    polls = Block[block for (result, block) in unit.atomic_reads
                  if result in used && length(block.edges) == 1]
    isempty(polls) && return
    announce_throws!(unit.blocks, "atomic_xchg($report + $REPORT_THROWER, $number)", last_block)
    for block in polls
        block.condition = "(++reads & 1023) == 0 && " *
                          "((volatile global uint*)$report)[$REPORT_THROWER] == $number"
        pushfirst!(block.edges, Edge(STOP, [effect("stopped = true")], :none))
    end
end

# A work-item that throws must tell those that poll, or they wait for ever. But where lanes run in step,
# a vendor's compiler may put off a branch that leaves a loop until the other lanes have left it too.
# So the branch tells them in a block that seems able to stay in the loop, behind a test that always
# passes: no kernel has the number 0xffffffff.
function announce_throws!(blocks::Vector{Block}, announce::String, last_block::Int)
    predecessors = [Int[] for _ in blocks]
    for (number, block) in enumerate(blocks), edge in block.edges
        edge.target == STOP || push!(predecessors[edge.target], number)
    end
    returning = BitSet(reverse_postorder(predecessors, [last_block]))
    for number in eachindex(predecessors), (side, edge) in enumerate(blocks[number].edges)
        (; edges) = blocks[number]
        is_throw(edge) || number in returning && !(edge.target in returning) || continue
        length(edges) == 1 && (pushfirst!(edge.lines, effect(announce)); continue)
        other = edges[3-side]
        push!(blocks, Block(Line[], "$announce != 0xffffffffu",
                            [edge, Edge(other.target, copy(other.lines), :none)]))
        edges[side] = Edge(length(blocks))
    end
end

"Makes each edge with a `sync` leave the body, and adds its target to the entries. Gives the `sync`s."
function break_at_syncs!(blocks::Vector{Block}, entries::Vector{Int}, last_block::Int)
    syncs = Symbol[]
    for block in blocks, edge in block.edges
        edge.sync === :none && continue
        push!(edge.lines, effect("resume = $(edge.target)"),
              effect("at_barrier = $(edge.sync === :workgroup)"))
        push!(entries, edge.target)
        push!(syncs, edge.sync)
        edge.target = STOP
    end
    isempty(syncs) || push!(entries, last_block)  # For a work-item that has nothing to do.
    return syncs
end

# If a loop always ends in a `break`, Mesa turns its earlier breaks into nested conditions, and lavapipe
# miscompiles too many of those. So in a long body, the last break and those at barriers stand behind a
# test that is always true, which Mesa cannot know.
function with_last_breaks(body::Vector{String}, number::String)
    count(endswith("break;"), body) <= 30 && return [body; "break;"]
    leave = ["#ifdef KEEL_TARGET_VULKAN", "if ($number != 0)", "#endif", "break;"]
    lines, is_sync = String[], false
    for line in body
        is_sync && line == "break;" ? append!(lines, leave) : push!(lines, line)
        is_sync = startswith(line, "at_barrier = ") || is_sync && line != "break;"
    end
    return [lines; leave]
end

function with_throws(unit::Unit, body::Vector{String}, syncs::Vector{Symbol}, idle::Int)
    report, number = report_parameters!(unit)
    count = maximum(site -> length(site.message.expressions), unit.sites)
    lines = ["uint site = 0;"; String["ulong thrown$i = 0;" for i in 1:count];
             "for (;;) {"; with_last_breaks(body, number); "}";
             "if (site != 0 && ((volatile global uint*)$report)[$REPORT_CLAIM] == 0 &&";
             "    atomic_cmpxchg($report + $REPORT_CLAIM, 0u, $number) == 0) {";
             "global ulong* words = (global ulong*)($report + $(REPORT_HEAD_BYTES ÷ 4));";
             String["words[$axis] = get_global_id($axis);" for axis in 0:2];
             String["words[$(2 + i)] = thrown$i;" for i in 1:count];
             "device_fence();"; "atomic_xchg($report + $REPORT_SITE, site);"; "}"]
    state = ["uint reads = 0;", "bool stopped = false;"]
    isempty(syncs) && return any(contains("++reads"), body) ? [state; lines] : lines
    push!(state, "uint resume = 0;", "bool at_barrier = false;")
    push!(lines, "stopped = stopped || site != 0;")
    if :subgroup in syncs
        lines = ["for (;;) {"; lines; "stopped = sub_group_any(stopped) != 0;";
                 "const bool goes_on = !stopped && resume != 0 && !at_barrier;";
                 "if (sub_group_any(goes_on) == 0) break;";
                 "next = goes_on ? resume : $idle;"; "resume = goes_on ? 0 : resume;"; "}"]
    end
    :workgroup in syncs || return [state; lines]
    # Each round has words of its own, so that a quick work-item cannot change what a slow one reads.
    return [state; "local uint stopped_in[2], resumed_in[2];";
            "if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) {";
            "stopped_in[0] = stopped_in[1] = resumed_in[0] = resumed_in[1] = 0;"; "}";
            "barrier(CLK_LOCAL_MEM_FENCE);"; "for (uint turn = 1;; ++turn) {"; lines;
            "if (stopped) stopped_in[turn & 1] = turn;";
            "if (resume != 0) resumed_in[turn & 1] = turn;"; "$BARRIER;";
            "if (stopped_in[turn & 1] == turn || resumed_in[turn & 1] != turn) break;";
            "next = resume != 0 ? resume : $idle;"; "resume = 0;"; "}"]
end

# Only what the kernel uses is passed. If that is still too much, the values come in a buffer.
function choose_parameters!(unit::Unit, used::BitSet, most::Int)
    parameters = filter(parameter -> parameter.variable in used, unit.parameters)
    length(parameters) <= most && return parameters
    spill = parameter!(unit, :spill, "global uchar*")
    for (; kind, variable, offset) in parameters
        kind === :value || continue
        type = unit.types[variable]
        # A value of 1 or 2 bytes comes with its neighbours, so it may not be aligned.
        text = type == "uint" && offset % 4 != 0 ?
               "*(global uint*)($spill + $(offset & ~3)) >> $(offset % 4 * 8)" :
               "*(global $type*)($spill + $offset)"
        pushfirst!(unit.blocks[1].lines, Line(variable, text, false))
    end
    return push!(filter(parameter -> parameter.kind !== :value, parameters), last(unit.parameters))
end

# What the body may call, by name. OpenCL C 1.2 has neither scopes nor atomic sums of floats.
const HELPERS = Pair{String,String}[
    "linear_item" => """
        ulong linear_item(void) {
          return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
                 get_global_id(0);
        }
        """,
    # NVIDIA's OpenCL fuses a product and a sum of halves, whatever FP_CONTRACT says.
    "half_product" => """
        half half_product(half a, half b) {
        #ifdef __NV_CL_C_VERSION
          ushort bits;
          __asm__("mul.rn.f16 %0, %1, %2;" : "=h"(bits) : "h"(as_ushort(a)), "h"(as_ushort(b)));
          return as_half(bits);
        #else
          return a * b;
        #endif
        }
        """,
    "device_fence" => """
        void device_fence(void) {
        #if __OPENCL_C_VERSION__ >= 200
          atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst,
                                 memory_scope_device);
        #else
          mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        #endif
        }
        """,
    ("add_to_$(space)_$T" => """
        $T add_to_$(space)_$T(volatile $space $U* at, $T x) {
        #ifdef __opencl_c_ext_fp$(bits)_$(space)_atomic_add
          return atomic_fetch_add_explicit((volatile $space atomic_$T*)at, x, memory_order_relaxed,
                                           memory_scope_device);
        #else
          $U old = *at, expected;
          do {
            expected = old;
            old = $swap(at, expected, as_$U(as_$T(expected) + x));
          } while (old != expected);
          return as_$T(old);
        #endif
        }
        """ for space in ("global", "local") for (T, U, bits, swap) in
            (("float", "uint", 32, "atomic_cmpxchg"), ("double", "ulong", 64, "atom_cmpxchg")))...]

const EXTENSIONS = ["double" => "cl_khr_fp64", "half" => "cl_khr_fp16",
                    "atom_" => "cl_khr_int64_base_atomics",
                    "atom_" => "cl_khr_int64_extended_atomics"]

function indented(body::Vector{String})
    text, depth = IOBuffer(), 1
    for line in body
        depth -= startswith(line, '}')
        println(text, "  "^depth, line)
        depth += endswith(line, '{')
    end
    return String(take!(text))
end

"What must stand before the code: its extensions, its tables and the helpers that it calls."
function declarations(code::String, tables::Vector{String})
    text = IOBuffer()
    helpers = join(String[helper for (called, helper) in HELPERS if contains(code, called * '(')])
    for (word, extension) in EXTENSIONS
        (contains(code, word) || contains(helpers, word)) &&
            println(text, "#pragma OPENCL EXTENSION $extension : enable")
    end
    println(text, "#pragma OPENCL FP_CONTRACT OFF")  # Julia rounds every operation but `muladd`.
    contains(code, "KEEL_SERVICES") && println(text, "#include <keel/kernel.h>")
    foreach(table -> println(text, table), tables)
    return String(take!(text)) * helpers
end

function kernel_text(unit::Unit, name::String, parameters::Vector{Parameter}, body::Vector{String})
    heads = String["$(unit.types[p.variable]) $(variable_name(p.variable))" for p in parameters]
    isempty(unit.messages) || push!(heads, "KEEL_SERVICES")
    code = "($(join(heads, ", "))) {\n$(indented(body))}\n"
    return declarations(code, unit.tables) * "kernel void " * name * code
end
