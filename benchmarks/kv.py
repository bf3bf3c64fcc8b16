"""What int8 weights and the compressed KV cache cost in accuracy, and what they save in memory."""

import random
import tracemalloc
import zlib

import numpy as np
from gguf_files import cached_path
from harness import Scoreboard, arguments, read_jsonl

from cortex.inference import Completion, Decoder, Feed, load_decoder
from cortex.settings import TurboQuantSettings

EXACT = TurboQuantSettings(enabled=False)
RATIOS, DIVERGENCES = {4: 3.2, 3: 4, 2: 5.3}, {4: 0.01, 3: 0.03, 2: 0.1}
SCORED = 256  # tokens at the end of each text
FACTS = [
    "The code for the harbour door is",
    "Our bakery's winning raffle ticket was number",
    "The blue tractor has the serial number",
    "To reach the night nurse, dial extension",
    "A pianist left her suitcase in locker",
    "Last spring the beekeepers counted their hives and found",
    "The submarine's secret radio channel is",
    "My grandmother's violin appears in the auction as lot",
]
ROWS = ("weights", "divergence", "schemes", "bytes", "facts", "forks")


def divergence(truth: np.ndarray, logits: np.ndarray) -> float:
    """The mean KL divergence of the second rows of logits from the first, in nats."""
    p, q = (x - x.max(axis=1, keepdims=True) for x in (truth, logits))
    p, q = (x - np.log(np.exp(x).sum(axis=1, keepdims=True)) for x in (p, q))
    return float((np.exp(p) * (p - q)).sum(axis=1, dtype=np.float64).mean())


def sample_texts(decoder: Decoder, passages: list[str], samples: int) -> list[list[int]]:
    starts = random.Random(2).sample(range(0, len(passages) - 100, 100), samples)
    return [decoder.tokenizer.encode("\n\n".join(passages[start : start + 100])) for start in starts]


def float32_logits(model: str, texts: list[list[int]]) -> np.ndarray:
    """transformers' logits for the start of each text. They are kept on disk."""
    starts = [text[:SCORED] for text in texts]
    if not (path := cached_path(model, f"{zlib.crc32(np.array(starts)):x}").with_suffix(".npy")).exists():
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        with torch.no_grad():
            np.save(path, network(torch.tensor(starts)).logits.numpy())
    return np.load(path)


class Study:
    def __init__(self, decoder: Decoder, passages: list[str], samples: int) -> None:
        self.decoder, self.board = decoder, Scoreboard(f"{decoder.name}, {samples} texts")
        self.texts = sample_texts(decoder, passages, samples)
        self._exact: list[np.ndarray] = []

    def weights(self) -> None:
        found = [self.decoder.start(EXACT).append(text[:SCORED], SCORED).logits for text in self.texts]
        found = list(map(divergence, float32_logits(self.decoder.name, self.texts), found))
        self.board.add("KL of int8 against float32", np.mean(found), at_most=0.01)

    def _at_depth(self, settings: TurboQuantSettings) -> float:
        def logits(settings: TurboQuantSettings) -> list[np.ndarray]:
            return [self.decoder.start(settings).append(text[: 2048 + SCORED], SCORED).logits for text in self.texts]

        self._exact = self._exact or logits(EXACT)
        return np.mean(list(map(divergence, self._exact, logits(settings))))

    def divergence(self) -> None:
        for bits, target in DIVERGENCES.items():
            self.board.add(
                f"KL past depth 2,048, {bits} bits", self._at_depth(TurboQuantSettings(bits=bits)), at_most=target
            )

    def schemes(self) -> None:
        for bits in DIVERGENCES:
            for name, change in {"uniform levels": {"levels": "uniform"}, "QJL": {"qjl": True}}.items():
                settings = TurboQuantSettings(bits=bits, **change)
                self.board.add(f"KL past depth 2,048, {bits} bits, {name}", self._at_depth(settings))

    def bytes(self) -> None:
        exact = self.decoder.start(EXACT).append(self.texts[0][:8000], SCORED).logits
        for bits, target in RATIOS.items():
            sequence = self.decoder.start(TurboQuantSettings(bits=bits))
            found = divergence(exact, sequence.append(self.texts[0][:8000], SCORED).logits)
            self.board.add(
                f"Smaller at depth 8,000, {bits} bits", sequence.cache.compression_ratio, "×", at_least=target
            )
            self.board.add(f"KL at depth 8,000, {bits} bits, one text", found, at_most=DIVERGENCES[bits])

    def facts(self) -> None:
        """Each text gets some facts with random numbers, then 4,000 more tokens, then the start of each fact again."""
        tokenizer, draw = self.decoder.tokenizer, random.Random(3)
        recalled = {"exact": 0, "compressed": 0}
        for text in self.texts:
            numbers = {fact: str(draw.randrange(1000, 10_000)) for fact in FACTS}
            opening = "".join(
                f"{tokenizer.decode(text[40 * n : 40 * n + 40])}\n\n{fact} {number}.\n\n"
                for n, (fact, number) in enumerate(numbers.items())
            )
            for name, settings in {"exact": EXACT, "compressed": TurboQuantSettings()}.items():
                sequence = self.decoder.start(settings)
                sequence.append(tokenizer.encode(opening) + text[400:4400], outputs=0)
                for fact, number in numbers.items():
                    reply = Completion(sequence.fork(), tokenizer.encode(f"\n\n{fact}"), max_tokens=5)
                    recalled[name] += number in "".join(token.text for token in reply)
        measure, exact = f"Facts recalled at 4 bits, of {len(FACTS) * len(self.texts)}", recalled["exact"]
        self.board.add(measure, recalled["compressed"], peer=f"{exact} uncompressed", at_least=exact)

    def forks(self) -> None:
        text, prompt = self.texts[0], self.decoder.start()
        prompt.append(text[:2000])
        tracemalloc.start()  # numpy reports its arrays to it
        forks = [prompt.fork() for _ in range(100)]
        for step in range(64):
            self.decoder.step([Feed(fork, [text[2000 + number + step]]) for number, fork in enumerate(forks)])
        held, peak = (amount / 100e6 for amount in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        self.board.add("Each of 100 forks, after 64 tokens", held, " MB", peer=f"{peak:.2f} MB at our peak", at_most=4)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--texts", type=int, default=4)
    options = parser.parse_args()
    passages = [row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")]
    study = Study(load_decoder(options.model), passages, 1 if options.quick else options.texts)
    for row in ("weights", "divergence") if options.quick else options.rows:
        getattr(study, row)()
    study.board.finish()


if __name__ == "__main__":
    main()
