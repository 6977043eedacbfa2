"""Measures the firewall beside its alternatives. A whole, full run rewrites the figures in docs/."""

import argparse
import importlib
import os
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

from bench import sections
from bench.bench import Bench
from bench.report import Row, chart, table
from harness import Odoo
from harness.odoo import PROJECT

FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}, {memory:.0f} GiB of memory"


def write_docs(rows: list[Row]) -> None:
    page = PROJECT / "docs/benchmarks.md"
    figures = f"![Chart of the main figures](benchmarks.svg)\n\n{table(rows)}\n\nMeasured on {hardware()}.\n"
    page.write_text(FIGURES.sub(lambda _: figures, page.read_text()))
    page.with_suffix(".svg").write_text(chart(rows))


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, help="run these sections alone")
    parser.add_argument("--quick", action="store_true", help="tiny counts, to see that the benchmark itself works")
    options = parser.parse_args()
    chosen = [importlib.import_module(f"bench.sections.{name}") for name in options.only or names]

    rows: list[Row] = []
    odoo = Odoo.from_fixture(19, int(os.environ["ODOO_PORT"]), fresh=True)
    # /tmp may be in memory, where the audit's syncs would cost nothing.
    with tempfile.TemporaryDirectory(prefix="odoo-firewall-bench-", dir="/var/tmp") as directory:
        bench = Bench(odoo, Path(directory), options.quick)
        for section in sorted(chosen, key=lambda section: section.ORDER):
            print(f"==> {section.__doc__}", file=sys.stderr)
            for row in section.measure(bench):
                print("    " + ", ".join(filter(None, row.cells())), file=sys.stderr)
                rows.append(row)
    print(f"\n{table(rows)}\n\nMeasured on {hardware()}.")
    if not options.quick and not options.only:
        write_docs(rows)


main()
