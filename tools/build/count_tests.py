"""Prints "N passed, N failed, N skipped" for the test cases of one `bazel test` run."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None else "passed"


def count_result(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    if result.get("status") != "PASSED" and not counts["failed"]:
        counts["failed"] += 1  # It crashed or timed out outside any case.
    return counts


def main(build_events: str) -> None:
    counts: Counter[str] = Counter()
    for line in Path(build_events).read_text().splitlines():
        event = json.loads(line)
        if "testResult" in event:
            counts += count_result(event["testResult"])
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            counts["failed"] += 1  # It did not build.
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")


if __name__ == "__main__":
    main(sys.argv[1])
