"""Generates text with GPT-2 on keel.array, and checks that NumPy gives the same tokens.

    pip install huggingface_hub safetensors "tokenizers>=1"
    python3 examples/gpt2.py "The keel of a ship is"

The model is written once, for any module with NumPy's functions. One step of it has fixed shapes,
and changes its state in place. So it can be captured, and then costs one call for each token.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keel.array as ka
import numpy as np

Array = Any


@dataclass
class Model:
    weights: dict[str, Array]
    layers: int
    heads: int
    epsilon: float = 1e-5


class Decoder:
    """Takes one token at a time, and keeps the keys and values of up to `length`."""

    def __init__(self, xp: Any, model: Model, length: int) -> None:
        most, width = model.weights["wpe.weight"].shape
        if length > most:
            raise ValueError(f"the model takes {most} tokens, and {length} are asked for")
        self.xp, self.model = xp, model
        self.weights = {name: xp.asarray(it, np.float32) for name, it in model.weights.items()}
        shape = model.heads, length, width // model.heads
        self.keys = [xp.zeros(shape, np.float32) for _ in range(model.layers)]
        self.values = [xp.zeros(shape, np.float32) for _ in range(model.layers)]
        self.slots = xp.arange(length)
        self.token, self.position = xp.zeros(1, np.int64), xp.zeros(1, np.int64)

    def _linear(self, name: str, x: Array) -> Array:
        return x @ self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def _normalise(self, name: str, x: Array) -> Array:
        mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
        x = (x - mean) / self.xp.sqrt(variance + self.model.epsilon)
        return x * self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def _attend(self, layer: int, x: Array, slot: Array, is_past: Array) -> Array:
        xp, keys, values = self.xp, self.keys[layer], self.values[layer]
        parts = self._linear(f"h.{layer}.attn.c_attn", x).reshape(3, self.model.heads, 1, -1)
        xp.copyto(keys, parts[1], where=slot)
        xp.copyto(values, parts[2], where=slot)
        scores = parts[0] @ keys.transpose(0, 2, 1) / math.sqrt(keys.shape[-1])
        scores = xp.where(is_past, scores, -math.inf)
        scores = xp.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = scores / scores.sum(axis=-1, keepdims=True) @ values
        return self._linear(f"h.{layer}.attn.c_proj", mixed.reshape(1, -1))

    def _feed_forward(self, layer: int, x: Array) -> Array:
        x = self._linear(f"h.{layer}.mlp.c_fc", x)
        x = 0.5 * x * (1 + self.xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return self._linear(f"h.{layer}.mlp.c_proj", x)

    def step(self) -> None:
        """Replaces `token` by the likeliest next one."""
        x = self.weights["wte.weight"][self.token] + self.weights["wpe.weight"][self.position]
        slot, is_past = (self.slots == self.position)[:, None], self.slots <= self.position
        for layer in range(self.model.layers):
            x = x + self._attend(layer, self._normalise(f"h.{layer}.ln_1", x), slot, is_past)
            x = x + self._feed_forward(layer, self._normalise(f"h.{layer}.ln_2", x))
        logits = self._normalise("ln_f", x) @ self.weights["wte.weight"].T
        self.token[...] = logits.argmax(axis=-1)
        self.position += 1

    def captured_step(self) -> Callable[[], object]:
        """For keel.array only."""
        queue = self.token.queue
        with queue.capture() as graph:
            self.step()
        return lambda: queue.replay(graph)

    def generate(self, prompt: list[int], step: Callable[[], object] | None = None) -> list[int]:
        """The tokens that follow the prompt, up to the decoder's length."""
        step, tokens = step or self.step, list(prompt)
        self.position[...] = 0
        for position in range(len(self.slots) - 1):
            if position < len(prompt):
                self.token[...] = prompt[position]
            step()
            if position + 1 == len(tokens):
                tokens.append(self.token.item())
        return tokens[len(prompt) :]


def random_model(layers: int, heads: int, width: int, vocabulary: int, length: int) -> Model:
    """For tests and benchmarks that have no network."""
    shapes: dict[str, tuple[int, ...]] = {
        "wte.weight": (vocabulary, width),
        "wpe.weight": (length, width),
    }
    parts = {"ln_1": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1)}
    parts |= {"ln_2": (1,), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    named = {f"h.{layer}.{name}": it for layer in range(layers) for name, it in parts.items()}
    for name, factors in (named | {"ln_f": (1,)}).items():
        shapes[name + ".weight"] = tuple(width * it for it in factors)
        shapes[name + ".bias"] = (width * factors[-1],)
    random = np.random.default_rng(0)
    weights = {name: random.random(it, np.float32) - 0.5 for name, it in shapes.items()}
    for name, it in weights.items():
        it *= 0.1 if name.endswith("bias") else 8 / math.sqrt(width)
        it += "ln_" in name and name.endswith("weight")
    return Model(weights, layers, heads)


def load(name: str) -> tuple[Model, Any]:
    """A model and its tokenizer, from a folder or from the Hugging Face hub."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    def path(file: str) -> str:
        return str(Path(name, file) if Path(name).is_dir() else hf_hub_download(name, file))

    config = json.loads(Path(path("config.json")).read_text())
    weights = {
        key.removeprefix("transformer."): it
        for key, it in load_file(path("model.safetensors")).items()
        if not key.endswith(".attn.bias")  # The causal mask.
    }
    model = Model(weights, config["n_layer"], config["n_head"], config["layer_norm_epsilon"])
    return model, Tokenizer.from_file(path("tokenizer.json")).compile()


def main() -> None:
    parser = argparse.ArgumentParser(description="Generates text with GPT-2.")
    parser.add_argument("prompt")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=20)
    options = parser.parse_args()
    if not options.prompt or options.tokens < 1:
        parser.error("give a prompt that is not empty, and ask for one token at least")
    model, tokenizer = load(options.model)
    prompt = tokenizer.encode(options.prompt).ids
    length = len(prompt) + options.tokens

    decoder = Decoder(ka, model, length)
    step = decoder.captured_step()
    start = time.perf_counter()
    tokens = decoder.generate(prompt, step)
    seconds = time.perf_counter() - start
    print(tokenizer.decode(prompt + tokens))
    print(f"{decoder.token.device.id}: {(length - 1) / seconds:.1f} tokens a second")
    if tokens != Decoder(np, model, length).generate(prompt):
        raise SystemExit("NumPy gives other tokens")
    print("NumPy gives the same tokens")


if __name__ == "__main__":
    main()
