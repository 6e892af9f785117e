"""Measures the reading of prose on real ads. DATA is the folder that holds `facts/`.

    python scripts/text/measure.py DATA labels     F1 against labels.csv: rules, model and both
    python scripts/text/measure.py DATA no-rules   a head trained on half of pt-lisbon, with its rules off
    python scripts/text/measure.py DATA speed      ads a second of masking and rules, in CPU time

labels.csv holds model-made labels of the worded facts. `|` parts accepted values, and `-` accepts an empty fact.
The `development` ads were read before the rules were written, so only the `test` ads measure them fairly.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from build_starters import starter

from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.schema import WORDED_FACTS
from multimodal_avm.text import ProseReader, learn_prose
from multimodal_avm.text.masking import mask_ad, masked_ads
from multimodal_avm.text.mentions import Mention, best_mentions, same_value, typed_value
from multimodal_avm.text.ner.finetune import ALL, entity_scores
from multimodal_avm.text.ner.learning import learn
from multimodal_avm.text.ner.reader import believed, model_mentions
from multimodal_avm.text.prose import read_ads
from multimodal_avm.text.reading import ReadAd
from multimodal_avm.text.rules.language import UNKNOWN


def read_set(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    ads = pd.read_csv(folder / "ads.csv", dtype=str, index_col="listing_id")
    answers = pd.read_csv(folder / "answers.csv", dtype={"listing_id": str}, index_col="listing_id")
    return ads, answers.reindex(ads.index).select_dtypes("number").astype(float)


def values_of(mentions: list[Mention]) -> dict:
    return {field: mention.value for field, mention in best_mentions(mentions).items()}


def accepted_values(labels: pd.Series) -> dict:
    return {
        field: [None if value == "-" else typed_value(field, value) for value in cell.split("|")]
        for field, cell in labels.drop(["set", "use"]).dropna().items()
    }


def against_labels(data: Path, encoders: Encoders, trained: bool, use: str) -> None:
    labels = pd.read_csv(Path(__file__).with_name("labels.csv"), dtype=str, index_col="listing_id")
    results = defaultdict(list)
    for name, wanted in labels[labels["use"] == use].groupby("set"):
        ads, fields = read_set(data / "facts" / name)
        others = ~ads["description"].isin(ads.loc[wanted.index, "description"])
        reader = learn_prose(ads[others], encoders, fields[others], seed=0) if trained else ProseReader()
        for row, ad, _, found in read_ads(masked_ads(ads.loc[wanted.index])[0], encoders, reader):
            rules = {claim.field: claim.value for claim in ad.rule_claims(row)}
            # Masking reads the energy class and hides it from the encoder, so all three are credited with it.
            masked = {field: value for field, value in rules.items() if field == "energy_class"}
            both = values_of(believed(reader, ad, found)) | rules
            for way, read in {"rules": rules, "model": values_of(found) | masked, "both": both}.items():
                worded = {field: value for field, value in read.items() if field in WORDED_FACTS}
                results[way].append((name[:2], (worded, accepted_values(wanted.iloc[row]))))
    tables = {way: entity_scores(pair for _, pair in ads) for way, ads in results.items()}
    table = pd.DataFrame({way: scores["f1"] for way, scores in tables.items()}).assign(labels=tables["both"]["labels"])
    table["labels"] = table["labels"].fillna(0)
    for language in sorted({language for language, _ in results["both"]}):
        scores = [entity_scores(pair for of, pair in ads if of == language).loc[ALL] for ads in results.values()]
        table.loc[language] = [*(score["f1"] for score in scores), scores[-1]["labels"]]
    print(table.round(3).to_string())


def without_rules(data: Path, encoders: Encoders) -> None:
    listings, answers = read_set(data / "facts" / "pt-lisbon")
    masked = {row: ad for row, ad in masked_ads(listings)[0].items() if ad.text}
    fields = [answers.iloc[row].dropna().to_dict() for row in masked]
    ads = [ReadAd.of(ad, UNKNOWN) for ad in masked.values()]
    encoded = list(encoders.text.encode([ad.masked.text for ad in ads]))
    start = starter(encoders, ads=1000, without="pt")
    counts = defaultdict(lambda: np.zeros(2))
    for seed in range(3):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(ads)), 2)
        for train, test in (halves, halves[::-1]):
            reader = learn(*([part[at] for at in train] for part in (ads, fields, encoded)), start, seed)
            for at in test:
                by_head = believed(reader, ads[at], model_mentions(reader.head, ads[at], encoded[at]))
                for way, mentions in (("rules", ReadAd.of(ads[at].masked).mentions), ("head", by_head)):
                    for field, value in values_of(mentions).items():
                        if field in fields[at]:
                            counts[way] += (same_value(field, value, fields[at][field]), 1)
    for way, (right, given) in counts.items():
        print(f"{way}: finds {right / counts['rules'][0]:.1%} as much as the rules, and {right / given:.1%} agree")


def speed(data: Path) -> None:
    for folder in sorted((data / "facts").iterdir()):
        texts = read_set(folder)[0]["description"]
        start = time.process_time()
        for row, text in enumerate(texts):
            list(ReadAd.of(mask_ad("", text)).rule_claims(row))
        print(f"{folder.name}: {len(texts) / (time.process_time() - start):.0f} ads a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["labels", "no-rules", "speed"])
    parser.add_argument("--preset", choices=["fast", "best"])
    parser.add_argument("--encoder", help="a fine-tuned encoder's folder")
    parser.add_argument("--trained", action="store_true", help="train the head on each set's unlabelled ads first")
    parser.add_argument("--use", choices=["test", "development"], default="test", help="which 200 labelled ads")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    encoders = Encoders(load_config(preset=options.preset, threads=options.threads, text={"encoder": options.encoder}))
    if options.what == "labels":
        against_labels(options.data, encoders, options.trained, options.use)
    elif options.what == "no-rules":
        without_rules(options.data, encoders)
    else:
        speed(options.data)


if __name__ == "__main__":
    main()
