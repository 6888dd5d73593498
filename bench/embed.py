"""Embeds each line of standard input with all-MiniLM-L6-v2, and writes float32 rows to stdout.

It runs in the environment of requirements-torch.txt.
"""

import sys

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL_NAME = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL_NAME, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL_NAME, "onnx/model.onnx"))
    texts = sys.stdin.read().split("\n")
    tokens = [np.trim_zeros(np.array(tokenizer.encode(text).ids, np.int64)) for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # Texts of equal length need no padding.
        batch = np.flatnonzero(lengths == length)
        ids = np.stack([tokens[index] for index in batch])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    sys.stdout.buffer.write(vectors.tobytes())


if __name__ == "__main__":
    main()
