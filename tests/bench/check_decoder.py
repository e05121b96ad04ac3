#!/usr/bin/env python3
"""Decodes with SmolLM2, whose cache stays on the device, and compares that with LiteRT.

check_decoder.py FOLDER [DEVICE]

FOLDER holds the generated set of converted models. The nnhal package must be on PYTHONPATH.
"""

import sys
from pathlib import Path

import nnhal
import numpy as np
from runtimes import LiteRt

STEPS, TOP = 32, 5
CACHE = "*kv_cache*"

# Token ids. Any will do, since LiteRT gets the same.
PROMPT = [1, 4093, 198, 1780, 314, 260, 3575, 282, 4649, 47, 2, 198, 1, 520, 9531, 198]


def choose_with_litert(path: Path) -> list[int]:
    """The prompt, and then the likeliest token at each step."""
    decode = LiteRt.module().Interpreter(str(path)).get_signature_runner("decode")
    slots = decode.get_input_details()
    cache = {name: np.zeros(slots[name]["shape"], np.float32) for name in slots if "kv_" in name}
    tokens = list(PROMPT)
    for position in range(len(PROMPT) + STEPS - 1):
        token = np.array([[tokens[position]]], np.int32)
        cache = decode(tokens=token, input_pos=np.array([position], np.int32), **cache)
        logits = cache.pop("logits")
        if position + 1 == len(tokens):
            tokens.append(int(logits.argmax()))
    return tokens


def rank_of(token: int, logits: np.ndarray) -> int:
    """1 for the likeliest."""
    return 1 + int((logits > logits.ravel()[token]).sum())


def decode_and_compare(path: Path, device: str, tokens: list[int]) -> tuple[list[int], int, int]:
    """The rank of each chosen token, how many steps differ by hand, and the bytes copied."""
    with (
        nnhal.load(path, signature="decode", device=device, feedback=CACHE) as kept,
        nnhal.load(path, signature="decode", device=device) as by_hand,
    ):
        cache = dict(zip((each.name for each in kept.state), kept.get_state(), strict=True))
        ranks, differing = [], 0
        for position, token in enumerate(tokens[:-1]):
            logits = kept([[token]], [position])
            outputs = by_hand([[token]], [position], *cache.values())
            cache = {name: outputs[f"{name}_output"] for name in cache}
            differing += not np.array_equal(logits, outputs[kept.outputs[0].name])
            if position + 1 >= len(PROMPT):
                ranks.append(rank_of(tokens[position + 1], logits))
        return ranks, differing, kept.copied_state_bytes


def rank_after_prefill(path: Path, device: str, tokens: list[int]) -> int:
    """That of the first chosen token, if the prefill signature has made the prompt's cache."""
    with (
        nnhal.load(path, signature="prefill_64", device=device, feedback=CACHE) as prefill,
        nnhal.load(path, signature="decode", device=device, feedback=CACHE) as decode,
    ):
        last = len(PROMPT) - 1
        prefill([PROMPT[:last] + [0] * (64 - last)], np.arange(64))
        decode.set_state(prefill.get_state())
        return rank_of(tokens[last + 1], decode([[PROMPT[last]]], [last]))


def main(folder: str, device: str = "cpu") -> int:
    path = Path(folder, "files/smollm2_q8_ekv512.tflite")
    tokens = choose_with_litert(path)
    ranks, differing, copied = decode_and_compare(path, device, tokens)
    first_rank = rank_after_prefill(path, device, tokens)
    checks = {
        f"LiteRT's {len(ranks)} tokens have the ranks {ranks}": max(ranks) <= TOP,
        f"{differing} steps differ from those that pass the cache by hand": differing == 0,
        f"{copied} bytes of the cache were copied": copied == 0,
        f"after the prefill signature, the first token has rank {first_rank}": first_rank <= TOP,
    }
    for text, has_passed in checks.items():
        print("ok    " if has_passed else "FAILED", text)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
