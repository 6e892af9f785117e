"""Rebuilds a starter head from ads that are generated here, out of the lines in `sentences/`.

    python scripts/text/build_starters.py fast
    python scripts/text/build_starters.py best --ads 500

A file of sentences has five blocks: openings, facts, lines that state no fact, lists, and the ITEMs of those lists.
`{a|b}` is a choice, and a word in capitals from `NUMBERS` is a number. The rules label the text, and `[words](label)`
adds the wording that they miss.
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.text.masking import mask_ad
from multimodal_avm.text.ner.examples import Example, LabelledSpan, Targets, span_mentions
from multimodal_avm.text.ner.head import Head, save_head, shipped_folder
from multimodal_avm.text.ner.learning import fit_head
from multimodal_avm.text.reading import ReadAd
from multimodal_avm.text.rules.language import languages

SENTENCES = Path(__file__).with_name("sentences")
NUMBERS = {
    "AREA": (22, 260),
    "LOT": (200, 990),
    "SMALL": (3, 40),
    "COUNT": (2, 5),
    "FLOOR": (4, 9),
    "YEAR": (1920, 2020),
    "RECENT": (2015, 2028),
    "PRICE": (400, 900_000),
}


def filled(line: str, rng: random.Random) -> str:
    line = re.sub(r"\{([^}]*)\}", lambda choice: rng.choice(choice[1].split("|")), line)
    line = re.sub("|".join(NUMBERS), lambda name: str(rng.randint(*NUMBERS[name[0]])), line)
    return " ".join(line.split()).replace(" .", ".")


def unmarked(marked: str) -> tuple[str, list[LabelledSpan]]:
    text, spans = "", []
    for plain, words, label in re.findall(r"(?s)(.*?)(?:\[([^]]*)\]\(([^)]*)\)|\Z)", marked):
        text += plain
        spans += [LabelledSpan(len(text), len(text) + len(words), label)] if label else []
        text += words
    return text, spans


def generated(language: str, count: int, rng: random.Random) -> Iterator[Example]:
    blocks = (SENTENCES / f"{language}.txt").read_text(encoding="utf-8").split("\n\n")
    openings, facts, idle, lists, items = (block.splitlines() for block in blocks)
    for _ in range(count):
        body = [*rng.sample(facts, rng.randint(2, 7)), *rng.sample(idle, rng.randint(1, 5))]
        body += [re.sub("ITEM", lambda _: rng.choice(items), line) for line in rng.sample(lists, rng.randint(0, 2))]
        lines = [filled(line, rng) for line in (rng.choice(openings), *rng.sample(body, len(body)))]
        text, spans = unmarked(rng.choice([" ", " ", "\n"]).join(lines))
        ad = ReadAd.of(mask_ad("", text), languages()[language])
        by_rules = [mention._replace(confidence=1.0) for mention in ad.mentions if mention.value is not None]
        yield Example(ad, [*by_rules, *span_mentions(ad, spans)])


def starter(encoders: Encoders, ads: int, without: str | None = None) -> Head:
    names = [path.stem for path in sorted(SENTENCES.glob("*.txt"))]
    wanted = [name for name in names if name != without]
    examples = [example for name in wanted for example in generated(name, ads // len(names), random.Random(name))]
    encoded = encoders.text.encode([example.ad.masked.text for example in examples])
    return fit_head(examples, encoded, Targets(examples), None, seed=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=["fast", "best"])
    parser.add_argument("--ads", type=int, default=1000)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    encoders = Encoders(Config(preset=options.preset, threads=options.threads))
    save_head(starter(encoders, options.ads), shipped_folder(options.preset))


if __name__ == "__main__":
    main()
