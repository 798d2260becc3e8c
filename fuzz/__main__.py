"""Fuzzes one reader with atheris. Options for libFuzzer may follow, such as -max_total_time=1800."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import atheris


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__, allow_abbrev=False)
    parser.add_argument("reader", choices=("rules", "captures", "openflow"))
    parser.add_argument("folder", type=Path, help="keeps the corpus, and each input that fails")
    arguments, options = parser.parse_known_args()
    with atheris.instrument_imports(include=["p4vs"]):
        target = import_module(f"fuzz.{arguments.reader}")
        seeds = target.record_seeds() if arguments.reader == "openflow" else target.SEEDS
        for seed in seeds:
            target.check(seed)  # so that what is imported late is instrumented too
    corpus, words = arguments.folder / "corpus", arguments.folder / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
    words.write_text("".join('"' + "".join(f"\\x{ord(each):02x}" for each in word) + '"\n' for word in target.WORDS))
    defaults = [f"-dict={words}", f"-artifact_prefix={arguments.folder}/", "-max_len=1024", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *defaults, *options, str(corpus)], target.check)
    atheris.Fuzz()


main()
