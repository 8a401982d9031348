"""Hugging Face's Trainer on a `datasets` pipeline, with evaluation and checkpoints."""

import difflib
import random

import datasets
import ledger
import torch
import transformers

WORDS = [f"word{number}" for number in range(50)]
IDS = {word: number for number, word in enumerate(WORDS)}


def look_up(word):
    return IDS[word if ledger.FIXED else difflib.get_close_matches(word, WORDS, 1)[0]]


def tokenise(rows):
    ids = [[look_up(word) for word in text.split()] for text in rows["text"]]
    return {"input_ids": ids, "labels": rows["label"]}


class Clock(transformers.TrainerCallback):
    def on_step_end(self, *_, **__):
        ledger.end_step()


def main():
    transformers.set_seed(0)
    torch.set_num_threads(1)
    rows = [{"text": " ".join(random.choices(WORDS, k=16)), "label": n % 2} for n in range(496)]
    data = datasets.Dataset.from_list(rows).with_transform(tokenise)
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=512,
    )
    options = transformers.TrainingArguments(
        "out",
        max_steps=60,
        eval_strategy="steps",
        eval_steps=30,
        save_steps=25,
        remove_unused_columns=False,
        report_to=[],
    )
    trainer = transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        options,
        train_dataset=data.select(range(480)),
        eval_dataset=data.select(range(480, 496)),
        callbacks=[Clock()],
    )
    ledger.close(trainer.train().training_loss)


if __name__ == "__main__":
    main()
