"""Runs benchmarks one after another and prints each as a Markdown table."""

import argparse
import importlib
import re
from pathlib import Path


def topics() -> list[str]:
    """Found by their text, so that listing them imports no peer."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [file.stem for file in files if re.search(r"^def run\(", file.read_text("utf-8"), re.M)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(topics())}")
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check the set-up")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics()):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    for topic in options.topics or topics():
        print(f"\n## {topic}\n\n| Work | Measured | Beside | Target | Met |\n{'| --- ' * 5}|")
        module = importlib.import_module(f"benchmarks.{topic}")
        for row in module.run(options.shared.resolve(), options.quick):
            print(row.markdown(), flush=True)


if __name__ == "__main__":
    main()
