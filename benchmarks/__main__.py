"""`python -m benchmarks [TOPIC]...` prints the table in docs/benchmarks.md."""

import importlib
import pkgutil
import sys

import benchmarks


def main(topics: list[str]) -> None:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [m.name for m in modules if not m.ispkg and m.name not in ("__main__", "harness")]
    print("| Work | Ours | Plain | Ratio | Target | Our peak memory |\n|---|--:|--:|--:|--:|--:|")
    for topic in topics or known:
        for row in importlib.import_module(f"benchmarks.{topic}").measure():
            cells = [
                row.work,
                f"{row.ours.seconds:.3g} s",
                f"{row.plain.seconds:.3g} s" if row.plain else "",
                f"{row.plain.seconds / row.ours.seconds:.2f}x" if row.plain else "",
                f"{row.target:.3g}x" if row.target else "",
                f"{row.ours.peak_bytes / 1e9:.1f} GB",
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
