"""Measures how well a later report is seen to complete a next action, on the model-labelled pairs in open_work.tsv.

.venv/bin/python tests/bench/open_work.py
"""

from collections import Counter
from pathlib import Path

from sidecar.text import completion


def main() -> None:
    counts: dict[str, Counter[tuple[bool, bool]]] = {}
    for line in Path(__file__).with_suffix(".tsv").read_text().splitlines()[1:]:
        half, label, kind, action, text = line.split("\t")
        report = completion.Report(text.replace("\\n", "\n"), is_commit=kind == "commit")
        is_done, closed = label == "1", completion.is_done(completion.tasks(action), [report])
        counts.setdefault(half, Counter())[is_done, closed] += 1
        if closed != is_done:
            print(f"{half}, {'closed wrongly' if closed else 'missed'}: {action} / {text}")
    for half, count in counts.items():
        right, wrong, missed = count[True, True], count[False, True], count[True, False]
        print(f"{half}: precision {right}/{right + wrong}, recall {right}/{right + missed}")


if __name__ == "__main__":
    main()
