"""Writes random OpenCL C whose results the standard fixes to the bit.

So signed arithmetic that could overflow goes through unsigned types, divisors are positive, and
floating-point numbers stay small and whole until a conversion has used them.
"""

import random
from collections.abc import Callable

INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
WORK_ITEMS = 16
INPUTS = 64
OUTPUTS = 24  # Words for each work-item.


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

    def kernel(self) -> str:
        """Takes (out, in, records), where records has 256 bytes for each work-item."""
        members = " ".join(f"{kind} m{index};" for index, kind in enumerate(self.members))
        variables = " ".join(
            f"{kind} v{index} = ((global const {kind}*)in)[id + {index}];"
            for index, kind in enumerate(self.variables)
        )
        exchange = (
            "barrier(CLK_LOCAL_MEM_FENCE); v1 ^= pool[(2 * id + 5) % (2 * ITEMS)];"
            " barrier(CLK_LOCAL_MEM_FENCE);"
        )
        phases = exchange.join("\n".join(self.statement(2) for _ in range(6)) for _ in range(2))
        results = [f"v{index}" for index in range(6)] + [
            "sum(s, array)",
            "sum(*p, array + 2)",
            "array[4] ^ mine[0]",
            "mine[1]",
            "vector.x ^ vector.y",
            "vector.z ^ vector.w",
        ]
        stores = "\n".join(
            f"((global ulong*)out)[id * {OUTPUTS // 2} + {index}] = {result};"
            for index, result in enumerate(results)
        )
        return f"""#define ITEMS {WORK_ITEMS}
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
{phases}
{stores}
}}
"""
