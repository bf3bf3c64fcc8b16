"""The time to a local model's first token over 2,000 tokens of text: from a cartridge on disk, and with prefill."""

import tempfile
from pathlib import Path

import samples
from harness import Scoreboard, arguments, interleaved

from cortex.inference import load_decoder
from cortex.memory.answer.llm import Prompt
from cortex.memory.answer.llm.choosing import reasoner_for
from cortex.settings import load_settings


def main():
    parser = arguments(__doc__)
    parser.add_argument("--model", help="SmolLM2-1.7B-Instruct, or 360M with --quick")
    options = parser.parse_args()
    model = options.model or f"HuggingFaceTB/SmolLM2-{'360M' if options.quick else '1.7B'}-Instruct"
    tokenizer = load_decoder(model).tokenizer
    text = " ".join(row["text"] for row in samples.load(options.data, "squad2", "held-out")[0][:40])
    shown = tokenizer.decode(tokenizer.encode(text)[:2000]) + "\n\n"
    prompt = Prompt("Answer from the text.", (), shown, "Question: What is the text about?", 1, recurs=True)

    with tempfile.TemporaryDirectory() as scratch:

        def first_token(megabytes):
            """A new reasoner each time, so that nothing but the file is at hand."""
            settings = load_settings(overrides={"memory.cartridge_mb": megabytes})
            return list(reasoner_for(model, Path(scratch, str(megabytes)), settings).write([prompt]))

        first_token(512), first_token(512)  # the second reading saves it
        seconds = interleaved({"cartridge": lambda: first_token(512), "prefill": lambda: first_token(0)}, rounds=3)
        size = max(file.stat().st_size for file in Path(scratch).rglob("*.safetensors"))
    board = Scoreboard(f"Cartridges, {model}")
    board.add("First token from a cartridge", seconds["cartridge"], " s", peer=f"prefill {seconds['prefill']:.2f} s")
    board.add("Sooner by", seconds["prefill"] / seconds["cartridge"], "×", at_least=10)
    board.add("On disk", size / 1e6, " MB")
    board.finish()


if __name__ == "__main__":
    main()
