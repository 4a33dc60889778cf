"""`python -m benchmarks [TOPIC]...` prints the tables in docs/benchmarks.md."""

import argparse
import compileall
import importlib
from pathlib import Path

TOPICS = (
    "ngrams",
    "mentions",
    "dcca",
    "lstm",
    "grid",
    "start_up",
    "paper_size",
    "words",
    "scale",
    "labs",
    "commands",
)
COLUMNS = ("Work", "Ours", "Plain", "Ratio", "Target", "Our peak memory", "Python driver's")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
    parser.add_argument("--size", choices=("small", "large"), help="The one size for `commands`.")
    asked = parser.parse_args()
    # As pip does. Under PYTHONDONTWRITEBYTECODE, every command would compile its code anew.
    for package in ("cohortml", "flows"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    if compared := [topic for topic in asked.topics if topic != "commands"]:
        _print_comparisons(compared)
    if "commands" in asked.topics:
        print("", *importlib.import_module("benchmarks.commands").table(asked.size), sep="\n")


def _print_comparisons(topics: list[str]) -> None:
    print("|", " | ".join(COLUMNS), "|\n|---|" + "--:|" * (len(COLUMNS) - 1))
    for topic in topics:
        for row in importlib.import_module(f"benchmarks.{topic}").measure():
            cells = [
                row.work,
                f"{row.ours.seconds:.3g} s",
                f"{float(f'{row.plain.seconds:.3g}'):,g} s" if row.plain else "",
                f"{row.plain.seconds / row.ours.seconds:.2f}x" if row.plain else "",
                f"{row.target:.3g}x" if row.target else "",
                *(
                    f"{size / 1e9:.1f} GB" if size else ""
                    for size in (row.ours.peak_bytes, row.ours.driver_bytes)
                ),
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
