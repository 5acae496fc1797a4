"""The package's modules import each other without circles.

Every import counts, also one inside a function or under TYPE_CHECKING, with the exceptions below.
"""

import ast
import graphlib
import importlib.util
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from tools.build import unittest_main

PACKAGE = Path(__file__).parents[1] / "keel"

# The public types refer to each other: `device.queue()` is a Queue, and `queue.device` is a Device.
# So these modules may name Device in annotations, under TYPE_CHECKING.
NAME_THEIR_DEVICE = {"keel._buffers", "keel._graphs", "keel._queues"}
DEVICE_FOR_ANNOTATIONS = "if TYPE_CHECKING:\n    from ._devices import Device"


def imported_by(name: str, path: Path) -> Iterator[str]:
    """The full name of each module or attribute that a module imports."""
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    tree = ast.parse(path.read_text())
    if name in NAME_THEIR_DEVICE:
        tree.body = [node for node in tree.body if ast.unparse(node) != DEVICE_FOR_ANNOTATIONS]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def import_graph(package: Path) -> dict[str, set[str]]:
    paths = {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        paths[name.removesuffix(".__init__")] = path
    modules = {*paths, "keel._keel"}
    return {
        name: {it if it in modules else it.rpartition(".")[0] for it in imported_by(name, path)}
        & modules
        for name, path in paths.items()
    }


def find_circle(package: Path) -> set[str]:
    try:
        graphlib.TopologicalSorter(import_graph(package)).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


class Imports(unittest.TestCase):
    def test_the_package_has_no_circle(self) -> None:
        self.assertIn("keel._queues", import_graph(PACKAGE)["keel.array._context"])
        self.assertEqual(find_circle(PACKAGE), set())

    def test_a_planted_circle_is_found_however_it_is_written(self) -> None:
        package = Path(self.enterContext(tempfile.TemporaryDirectory()), "keel")
        package.mkdir()
        (package / "__init__.py").write_text("from ._devices import Device")
        (package / "_devices.py").write_text("from ._queues import Queue")
        for source in (
            "from ._devices import Device",
            "from . import _devices",
            "from . import Device",
            "import keel._devices",
            "def later():\n    from ._devices import Device",
            "if TYPE_CHECKING:\n    from ._devices import Instance",
        ):
            with self.subTest(source):
                (package / "_queues.py").write_text(source)
                self.assertLessEqual({"keel._devices", "keel._queues"}, find_circle(package))


if __name__ == "__main__":
    unittest_main.main()
