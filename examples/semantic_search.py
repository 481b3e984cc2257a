"""Ranks sentences by their meaning, with all-MiniLM-L6-v2 on the GPU.

pip install -r requirements.txt
python semantic_search.py "How do I make bread?" [--corpus FILE]
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import wgops

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens; the model was trained on no more
BATCH = 32
CORPUS = [
    "Knead the dough, let it rise for an hour, and bake it in a hot oven.",
    "The central bank raised interest rates again.",
    "A compute shader runs in thousands of threads at once.",
    "Cats sleep for most of the day.",
    "The night train to Vienna leaves from platform nine.",
    "Jupiter has more than ninety known moons.",
]


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
        self.model = wgops.Model(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    def tokenize(self, sentences: list[str]) -> dict[str, NDArray[np.int64]]:
        encodings = self.tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(LONGEST))
        return {
            "input_ids": np.array([encoding.ids for encoding in encodings]),
            "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
            "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
        }

    def embed(self, sentences: list[str]) -> NDArray[np.float64]:
        """The mean of each sentence's tokens, without its padding, at unit length."""
        inputs = self.tokenize(sentences)
        tokens = np.asarray(self.model.run(inputs)["last_hidden_state"])
        sums = (tokens * inputs["attention_mask"][..., None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by how close they are to the query.")
    parser.add_argument("query")
    parser.add_argument("--corpus", type=Path, help="a text file with one sentence on each line")
    arguments = parser.parse_args()
    lines = arguments.corpus.read_text().splitlines() if arguments.corpus else CORPUS
    corpus = [line for line in lines if line.strip()]

    embedder = Embedder()
    texts = [arguments.query, *corpus]
    vectors = np.concatenate([embedder.embed(texts[i : i + BATCH]) for i in range(0, len(texts), BATCH)])
    scores = vectors[1:] @ vectors[0]
    for position in np.argsort(-scores)[:3]:
        print(f"{scores[position]:.3f}  {corpus[position]}")


if __name__ == "__main__":
    main()
