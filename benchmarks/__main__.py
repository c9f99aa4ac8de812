"""Runs the benchmarks, and writes their tables and plots into the documentation. Linux only.

Results are cached in the work directory, so an interrupted run resumes. Use a new one after a code change.
"""

import argparse
import sys
import traceback
from importlib import import_module
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

from benchmarks.context import Context
from benchmarks.harness import Timer
from benchmarks.tables import format_table, list_pages, list_tables, write_table


def run_table(name: str, context: Context) -> None:
    module, table = name.split(".")
    function = getattr(import_module(f"benchmarks.{module}"), f"tabulate_{table}")
    path = context.work_directory / f"{name}.md"
    if not path.exists():
        path.write_text(format_table(function(context)), encoding="utf-8")
    markdown = path.read_text(encoding="utf-8")
    print(markdown, flush=True)
    if not context.smoke:
        write_table(name, markdown, list_pages())


def run_tables(names: list[str], context: Context) -> None:
    """Run all of `names`, then exit with status 1 if any failed."""
    status = 0
    for name in names:
        print(f"## {name}\n", flush=True)
        try:
            run_table(name, context)
        except Exception:
            traceback.print_exc()
            status = 1
    sys.exit(status)


def main() -> None:
    tables = list_tables()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a module or table of: {', '.join(tables)}")
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md for its layout")
    parser.add_argument("--work-directory", type=Path, required=True, help="for corpora, models and results")
    parser.add_argument("--wordnet", type=Path, default="/usr/share/wordnet", help="default: %(default)s")
    parser.add_argument("--baseline", type=Path, help="a built checkout of the release to compare with")
    parser.add_argument("--smoke", action="store_true", help="use tiny inputs, and do not write to the docs")
    arguments = parser.parse_args()
    selected = []
    for name in arguments.names or tables:
        if not (matches := [table for table in tables if name in (table, table.split(".")[0])]):
            parser.error(f"unknown NAME {name!r}; expected a module or table of: {', '.join(tables)}")
        selected += matches
    for option in ("data", "wordnet", "baseline"):
        if (path := getattr(arguments, option)) and not path.is_dir():
            parser.error(f"--{option} must be an existing directory, not {path}")
    work_directory = arguments.work_directory.resolve() / ("smoke" if arguments.smoke else "")
    work_directory.mkdir(parents=True, exist_ok=True)
    context = Context(arguments.data, work_directory, arguments.wordnet, arguments.baseline, arguments.smoke)
    failed_modules = []
    for module, names in groupby(selected, lambda name: name.split(".")[0]):
        process = get_context("fork").Process(target=run_tables, args=(list(names), context))
        with Timer() as timer:
            process.start()
            process.join()
        print(f"{module}: exit status {process.exitcode} after {timer.seconds:.0f} s\n", flush=True)
        if process.exitcode:
            failed_modules.append(module)
    if failed_modules:
        sys.exit(f"failed benchmarks: {', '.join(failed_modules)}")


if __name__ == "__main__":
    main()
