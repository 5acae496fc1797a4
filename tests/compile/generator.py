"""Writes random OpenCL C whose results the standard fixes to the bit.

So signed arithmetic that could overflow goes through unsigned types, divisors are positive, and
floating-point numbers stay small and whole until a conversion has used them. What uses
subgroups gives the same for any size of them.
"""

import random
from collections.abc import Callable

INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
WORK_ITEMS = 16
INPUTS = 64
OUTPUTS = 28  # Words for each work-item.


def unsigned(kind: str) -> str:
    return "u" + kind.removeprefix("u")


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.variables = [self.random.choice(INTEGERS) for _ in range(6)]
        self.members = [self.random.choice(INTEGERS) for _ in range(4)]
        self.lane, self.element, self.shared = self.random.choices(INTEGERS, k=3)
        self.loops = 0

    def one_of(self, *makers: Callable[[], str]) -> str:
        return self.random.choice(makers)()

    def pick(self, words: str) -> str:
        return self.random.choice(words.split())

    def index(self, count: int, depth: int) -> str:
        return f"(uint)({self.number(depth)}) % {count}"

    def lanes(self, count: int) -> str:
        return "".join(self.random.sample("xyzw", count))

    def place(self, depth: int) -> str:
        return self.one_of(
            lambda: f"v{self.random.randrange(len(self.variables))}",
            lambda: f"{self.pick('s. p->')}m{self.random.randrange(len(self.members))}",
            lambda: f"{self.pick('s. p->')}list[{self.index(3, depth)}]",
            lambda: f"array[{self.index(5, depth)}]",
            lambda: f"mine[{self.index(2, depth)}]",
            lambda: f"vector.{self.lanes(1)}",
        )

    def literal(self) -> str:
        bits = self.random.choice([2, 7, 8, 16, 31, 32, 63])
        value = self.random.choice([self.random.getrandbits(bits), (1 << bits) - 1])
        return f"({self.random.choice(INTEGERS)})({self.pick('+ -')}{value}l)"

    def real(self, kind: str, depth: int) -> str:
        a, b, c = (f"({kind})(char)({self.number(depth)})" for _ in range(3))
        return self.random.choice(
            [
                f"{a} * {b} - {c}",
                f"{a} - {b} * {c}",
                f"{self.pick('fmin fmax copysign')}({a}, {b})",
                f"{self.pick('floor ceil trunc round rint')}({a} * 0.25f)",
                f"fmod({a}, ({kind})7)",
                f"{a} < {b} ? fabs({c}) : -{c}",
            ]
        )

    def rounded(self, depth: int) -> str:
        """The bits of a result that needs rounding, and is no NaN. Nothing in it can be fused."""
        a, b = (f"(half)(short)({self.number(depth)})" for _ in range(2))
        mode = self.pick("rte rtz rtp rtn")
        return self.random.choice(
            [
                f"as_ushort((half)({a} {self.pick('+ - *')} {b}))",
                f"as_ushort((half)({a} / (half)((({self.number(depth)}) & 1023) + 1)))",
                f"as_ushort(fma({a}, 0x1.4p-9h, {b}))",
                f"as_ushort(convert_half_{mode}({self.number(depth)}))",
                f"as_ushort(convert_half2_{mode}("
                f"(float2)(0, (short)({self.number(depth)})) * 0x1p-27f).y)",
                f"as_uint(convert_float_{mode}({self.number(depth)}))",
                f"as_uint(vload_half({self.index(2, depth)}, halves))",
            ]
        )

    def number(self, depth: int) -> str:
        """An integer expression with no side effect."""
        if depth <= 0:
            return self.one_of(self.literal, lambda: f"v{self.random.randrange(6)}", lambda: "id")
        kind = self.random.choice(INTEGERS)
        wide = self.pick("uint ulong")

        def any_() -> str:
            return f"({self.number(depth - self.random.randint(1, 2))})"

        def typed() -> str:
            return f"({kind}){any_()}"

        binary = "min max abs_diff add_sat sub_sat hadd rhadd mul_hi rotate"
        return self.one_of(
            lambda: self.place(depth - 1),
            lambda: self.place(depth - 1),
            lambda: f"({kind})(({wide}){any_()}{self.pick('+ - *')}({wide}){any_()})",
            lambda: f"{any_()}{self.pick('& | ^ < <= > >= == != && ||')}{any_()}",
            lambda: f"{typed()}{self.pick('/ %')}(({any_()}&127)+1)",
            lambda: f"{typed()}>>{any_()}",
            lambda: f"({wide}){any_()}<<{any_()}",
            lambda: f"{self.pick('~ !')}{any_()}",
            lambda: f"{any_()}?{any_()}:{any_()}",
            lambda: f"{self.pick(binary)}({typed()},{typed()})",
            lambda: f"{self.pick('clz popcount abs')}(({kind})({any_()}|1))",
            lambda: f"{self.pick('select bitselect')}({typed()},{typed()},{typed()})",
            lambda: f"convert_{kind}_sat({any_()})",
            lambda: f"convert_{kind}_sat({self.real(self.pick('float double'), depth - 2)})",
            lambda: f"((global const {kind}*)in)[{self.index(INPUTS // 2, depth - 1)}]",
            lambda: f"table[{self.index(4, depth - 1)}]",
            lambda: f"({self.vector(depth - 1)}).{self.lanes(1)}",
            lambda: self.rounded(depth - 2),
            lambda: f"mad_sat({typed()},{typed()},{typed()})",
            lambda: f"packed.{self.pick('a b')}",
            lambda: f"sum(s,array+{self.index(4, depth - 1)})",
        )

    def vector(self, depth: int) -> str:
        kind = f"{self.lane}4"

        def part() -> str:
            return f"({self.vector(depth - 1)})"

        def bits() -> str:
            return f"as_{unsigned(self.lane)}4({part()})"

        def scalar() -> str:
            return f"({self.lane})({self.number(depth - 1)})"

        if depth <= 0:
            return f"vector.{self.lanes(4)}"
        return self.one_of(
            lambda: f"({kind})({scalar()},vector.{self.pick('lo hi even odd')},{scalar()})",
            lambda: f"as_{kind}({bits()}{self.pick('+ - * << >>')}{bits()})",
            lambda: f"as_{kind}({part()}{self.pick('< == >= && ^ |')}{part()})",
            lambda: f"{part()}<{part()}?{part()}:{part()}",
            lambda: f"{self.pick('min max')}({part()},{scalar()})",
            lambda: f"shuffle({part()},{bits()})",
            lambda: f"convert_{kind}_sat(convert_{self.pick('char4 ushort4 long4')}({part()}))",
        )

    def loop(self, depth: int) -> str:
        self.loops += 1
        counter = f"i{self.loops}"
        leave = f"if ({self.number(1)} & 1) {self.pick('break continue')};"
        body = f"{{ {self.block(depth)} {leave} v0 ^= {counter}; {self.block(depth)} }}"
        return self.random.choice(
            [
                f"for (int {counter} = 0; {counter} < 3; ++{counter}) {body}",
                f"{{ char {counter} = 3; while ({counter}--) {body} }}",
                f"{{ long {counter} = 0; do {body} while (++{counter} < 3); }}",
            ]
        )

    def statement(self, depth: int) -> str:
        simple = [
            lambda: f"{self.place(1)} {self.pick('= ^= |= &= >>=')} {self.number(3)};",
            lambda: f"{self.place(1)} {self.pick('+= -= *=')} (ulong)({self.number(3)});",
            lambda: f"{self.place(1)} {self.pick('/= %=')} (({self.number(2)}) & 63) + 1;",
            lambda: f"vector.{self.lanes(2)} {self.pick('= ^=')} ({self.vector(2)}).hi;",
            lambda: f"stir(&s, array + {self.index(5, 1)}, {self.number(2)});",
            lambda: f"packed.{self.pick('a b')} ^= {self.number(2)};",
            lambda: f"vstore_half_{self.pick('rte rtz rtp rtn')}("
            f"(short)({self.number(2)}) * 0x1p-5f, {self.index(2, 1)}, halves);",
            lambda: self.pick("*p=s; s=*p;"),
        ]
        if depth == 0:
            return self.one_of(*simple)
        return self.one_of(
            *simple,
            lambda: f"if ({self.number(2)}) {{ {self.block(depth - 1)} }} else {self.statement(0)}",
            lambda: self.loop(depth - 1),
            lambda: f"switch (({self.number(2)}) % 3) {{ case -1: case 1: {self.block(depth - 1)}"
            f" default: {self.statement(0)} break; case 2: {self.statement(0)} }}",
        )

    def block(self, depth: int) -> str:
        return "\n".join(self.statement(depth) for _ in range(self.random.randint(1, 2)))

    def together(self) -> str:
        """Statements that the whole workgroup takes part in. They add to its totals."""
        kind = self.pick("int uint long ulong")
        operation = self.pick("min max")
        order = "memory_order_" + self.pick("relaxed acq_rel seq_cst")
        mirror = "get_sub_group_size() - 1 - get_sub_group_local_id()"
        return f"""{{
const {kind} x = {self.number(2)};
const ulong y = {self.number(2)}, sum = sub_group_reduce_add(y);
const long extreme = sub_group_reduce_{operation}((long)x);
const uint votes = popcount(sub_group_ballot(y & 1).x);
if (get_sub_group_local_id() == 0) {{
  atom_add(&totals[0], sum + votes);
  atom_{operation}((local long*)&totals[1], extreme);
}}
v2 ^= sub_group_scan_inclusive_add(y) - sub_group_scan_exclusive_add(y);
v3 ^= sub_group_shuffle(sub_group_shuffle(x, {mirror}), {mirror});
atomic_fetch_xor_explicit(&bits, (uint)x, {order}, memory_scope_work_group);
atomic_fetch_add_explicit(&real, (float)(char)y, {order}, memory_scope_work_group);
}}"""

    def kernel(self) -> str:
        """OpenCL C 3.0. Takes (out, in, records), with 256 bytes of records for each work-item."""
        members = " ".join(f"{kind} m{index};" for index, kind in enumerate(self.members))
        variables = " ".join(
            f"{kind} v{index} = ((global const {kind}*)in)[id + {index}];"
            for index, kind in enumerate(self.variables)
        )
        exchange = (
            "barrier(CLK_LOCAL_MEM_FENCE); v1 ^= pool[(2 * id + 5) % (2 * ITEMS)];"
            f" {self.together()} barrier(CLK_LOCAL_MEM_FENCE);"
        )
        phases = exchange.join("\n".join(self.statement(2) for _ in range(6)) for _ in range(2))
        results = [f"v{index}" for index in range(6)] + [
            "sum(s, array)",
            "sum(*p, array + 2)",
            "array[4] ^ mine[0]",
            "mine[1]",
            "vector.x ^ vector.y",
            "vector.z ^ vector.w",
            "totals[0] ^ totals[1] ^ atomic_load(&bits) ^ as_uint(atomic_load(&real))",
            "packed.a ^ packed.b ^ as_ushort(halves[0]) ^ as_ushort(halves[1]) * 3",
        ]
        stores = "\n".join(
            f"((global ulong*)out)[id * {OUTPUTS // 2} + {index}] = {result};"
            for index, result in enumerate(results)
        )
        return f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define ITEMS {WORK_ITEMS}
typedef struct __attribute__((packed)) {{ char tag; {self.lane} a; {self.element} b; }} Packed;
typedef struct {{ {members} {self.shared} list[3]; }} S;
constant {self.element} table[4] = {{ {", ".join(self.literal() for _ in range(3))} }};
ulong sum(S s, const {self.element}* pair) {{
  return (ulong)s.m0 + s.m1 * 3ul + s.m2 * 5ul + s.m3 * 7ul + s.list[0] + s.list[1] * 9ul +
         s.list[2] * 11ul + pair[0] + pair[1] * 13ul;
}}
void stir(S* s, {self.element}* element, long value) {{ s->m1 ^= *element; *element = value; }}
kernel void generated(global uint* out, global const uint* in, global uchar* records) {{
  const uint id = get_global_id(0);
  {variables}
  S s = {{ v0, v1, v2, v3, {{ v4 }} }};
  global S* p = (global S*)records + id;
  *p = s;
  {self.element} array[5] = {{ v5, 2, v1 }};
  {self.lane}4 vector = vload4(0, (global const {self.lane}*)in + id);
  local {self.shared} pool[2 * ITEMS];
  local {self.shared}* mine = pool + 2 * id;
  mine[0] = v2; mine[1] = v3;
  Packed packed = {{ 0, v4, v5 }};
  half halves[2] = {{ 0.1h, (char)v0 }};
  local ulong totals[2];
  local atomic_uint bits;
  local atomic_float real;
  if (id == 0) {{ totals[0] = totals[1] = 0; atomic_init(&bits, 0); atomic_init(&real, 0); }}
{phases}
{stores}
}}
"""
