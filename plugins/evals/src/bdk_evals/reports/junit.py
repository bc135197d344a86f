"""JUnit XML, in the form that Jenkins, GitLab and their kin read."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bdk.text import printable, shorten
from bdk_evals.reports.text import details, reasons
from bdk_evals.results import Report, fails


def _legal(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def junit(report: Report) -> bytes:
    suite = Element("testsuite", name="evals")
    counts: Counter[str] = Counter()
    for result in report.results:
        group, _, name = _legal(result.id).rpartition("/")
        case = SubElement(
            suite, "testcase", classname=group or "evals", name=name, time=f"{result.duration_ms / 1000:.3f}"
        )
        text = _legal("\n".join(details(result)))
        if result.verdict == "skipped":
            counts["skipped"] += 1
            SubElement(case, "skipped", message=_legal(result.skip_reason or ""))
        elif fails(result.verdict, strict=report.strict):
            tag = "error" if result.error_code else "failure"
            counts[tag] += 1
            message = _legal(shorten(next(reasons(result), result.verdict), 300))
            SubElement(case, tag, message=message, type=result.error_code or result.verdict).text = text
        elif text:
            SubElement(case, "system-out").text = text
    totals = {
        "tests": str(len(report.results)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "time": f"{report.duration_ms / 1000:.3f}",
    }
    suite.attrib |= totals | {"skipped": str(counts["skipped"])}
    root = Element("testsuites", totals)
    root.append(suite)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
