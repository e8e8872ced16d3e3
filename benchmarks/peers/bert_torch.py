"""Fine-tunes a BERT in PyTorch with the AdamW recipe of examples/bert.cpp, and prints its accuracy.

Files hold `text<TAB>label` and no header. Without --train it only evaluates, which tries a folder that Weft
saved.
"""

import argparse
import bisect
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

BUCKET_BOUNDS = [16, 24, 32, 48, 64, 96, 128, 192, 256, 384]


class Example(NamedTuple):
    ids: list[int]
    label: int


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--train", type=Path)
    add("--eval", type=Path, required=True)
    add("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    add("--batch", type=int, default=32)
    add("--learning-rate", type=float, default=1e-4)
    add("--seed", type=int, default=0)
    add("--threads", type=int, default=2)
    add("--predictions", type=Path, help="write each evaluated row's label and its probability here")
    return parser.parse_args()


def read_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def shuffled_batches(examples: list[Example], size: int, rng: random.Random) -> list[list[Example]]:
    """One epoch, in which each batch comes from one bucket of lengths."""
    buckets = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        buckets[bisect.bisect_left(BUCKET_BOUNDS, len(example.ids))].append(example)
    batches = [rows[start : start + size] for rows in buckets.values() for start in range(0, len(rows), size)]
    return rng.sample(batches, len(batches))


def logits_of(model: nn.Module, batch: list[Example]) -> Tensor:
    ids = [torch.tensor(example.ids) for example in batch]
    mask = nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in ids], batch_first=True)
    return model(input_ids=nn.utils.rnn.pad_sequence(ids, batch_first=True), attention_mask=mask).logits


def train(model: nn.Module, batches: list[list[Example]], learning_rate: float) -> None:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.01},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for batch in batches:
        labels = torch.tensor([example.label for example in batch])
        nn.functional.cross_entropy(logits_of(model, batch), labels).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def predict(model: nn.Module, examples: list[Example], size: int) -> Tensor:
    """Probabilities [examples, classes]."""
    model.eval()
    with torch.no_grad():
        parts = [logits_of(model, examples[start : start + size]) for start in range(0, len(examples), size)]
    return torch.cat(parts).softmax(-1)


def main() -> None:
    args = parse_arguments()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    training_rows = read_rows(args.train) if args.train else []
    classes = sorted({label for _, label in training_rows})
    head = {"id2label": dict(enumerate(classes))} if classes else {}
    model = AutoModelForSequenceClassification.from_pretrained(args.model, **head)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    names = model.config.id2label
    numbers = {name: number for number, name in names.items()}

    def encode(rows: list[list[str]]) -> list[Example]:
        return [Example(tokenizer(text)["input_ids"], numbers[label]) for text, label in rows]

    batches = shuffled_batches(encode(training_rows), args.batch, random.Random(args.seed))
    if batches:
        train(model, batches, args.learning_rate)

    examples = encode(read_rows(args.eval))
    best = predict(model, examples, args.batch).max(-1)
    chosen = best.indices.tolist()
    if args.predictions:
        lines = [f"{names[n]}\t{p:.4f}\n" for n, p in zip(chosen, best.values.tolist(), strict=True)]
        args.predictions.write_text("".join(lines), encoding="utf-8")
    correct = sum(number == example.label for number, example in zip(chosen, examples, strict=True))
    print(json.dumps({"steps": len(batches), "accuracy": correct / len(examples)}))


if __name__ == "__main__":
    main()
