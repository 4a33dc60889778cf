"""`python -m benchmarks [TOPIC]...` prints the table in docs/benchmarks.md."""

import importlib
import sys

TOPICS = (
    "ngrams",
    "mentions",
    "dcca",
    "lstm",
    "grid",
    "commands",
    "paper_size",
    "words",
    "scale",
    "labs",
)
COLUMNS = ("Work", "Ours", "Plain", "Ratio", "Target", "Our peak memory", "Python driver's")


def main(topics: list[str]) -> None:
    print("|", " | ".join(COLUMNS), "|\n|---|" + "--:|" * (len(COLUMNS) - 1))
    for topic in topics or TOPICS:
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
    main(sys.argv[1:])
