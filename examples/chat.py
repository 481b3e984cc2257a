"""Chats with a language model on the GPU.

pip install -r requirements.txt
python chat.py smollm2

The folder is one that onnxruntime-genai's model builder wrote: docs/generating.md gives the command.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

import wgops


class Chat:
    def __init__(self, folder: Path, temperature: float, max_tokens: int) -> None:
        self.tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = jinja.from_string((folder / "chat_template.jinja").read_text())
        self.names = json.loads((folder / "tokenizer_config.json").read_text())  # such as bos_token
        self.end_tokens = json.loads((folder / "genai_config.json").read_text())["model"]["eos_token_id"]
        self.generator = wgops.Generator(folder / "model.onnx")
        self.temperature = temperature
        self.max_tokens = max_tokens
        self.messages: list[dict[str, str]] = []

    def answer(self, question: str) -> None:
        self.messages.append({"role": "user", "content": question})
        text = self.template.render(self.names, messages=self.messages, add_generation_prompt=True)
        prompt = list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        # The cache holds the earlier turns, so only the rest is read.
        known = len(os.path.commonprefix([self.generator.tokens, prompt]))
        self.generator.truncate(known)

        stream = self.tokenizer.decode_stream()
        reply, times = "", []
        for token in self.generator.generate(
            prompt[known:],
            max_tokens=self.max_tokens,
            end_tokens=self.end_tokens,
            temperature=self.temperature,
            top_p=0.9,
        ):
            times.append(time.perf_counter())
            piece = stream.step(token) or ""
            reply += piece
            print(piece, end="", flush=True)
        print()
        if len(times) > 2:
            print(f"({(len(times) - 2) / (times[-1] - times[1]):.0f} tokens a second)", file=sys.stderr)
        self.messages.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers each line that you type.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--temperature", type=float, default=0.2, help="0 takes the likeliest token")
    parser.add_argument("--max-tokens", type=int, default=256, help="of one answer")
    arguments = parser.parse_args()

    chat = Chat(arguments.folder, arguments.temperature, arguments.max_tokens)
    print("Type a message. Ctrl-D ends the chat.", file=sys.stderr)
    for line in sys.stdin:
        chat.answer(line.strip())


if __name__ == "__main__":
    main()
