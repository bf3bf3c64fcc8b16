"""Tokenizers and chat templates that are made from a GGUF file's metadata."""

import json

import gguf
import pytest
import tokenizers
import transformers

from cortex.inference import Completion, Constraint, load_decoder
from cortex.inference.chat import ChatTokenizer
from cortex.inference.gguf.templates import template_like
from cortex.inference.gguf.tokenizer import tokenizer_of
from cortex.inference.hub import ModelFiles

TEXT = "Café owners DON'T pay 1,250,000 francs in McCarthy's Zürich!\n\n  if x:\r\n\treturn  1932 + 東京 🙂 .\n/usr  "
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": "Who?"},
]


def trained(pre_tokenizer, **options):
    """With no cuts between words, so that a cut in the wrong place changes the tokens."""
    library = tokenizers.Tokenizer(tokenizers.models.BPE())
    library.pre_tokenizer = pre_tokenizer
    texts = [TEXT[start : start + 7] for start in range(len(TEXT))]
    library.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(show_progress=False, **options))
    model = json.loads(library.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), model["merges"]


@pytest.fixture
def with_vocabulary(as_gguf, tiny_language_model):
    def save(tokens, kinds, kind="llama", **fields):
        fields |= {"tokens": tokens, "token_type": [*map(int, kinds), *[1] * (len(tokens) - len(kinds))]}
        metadata = {f"tokenizer.ggml.{key}": value for key, value in fields.items()}
        model = tiny_language_model(kind, vocab_size=len(tokens), num_hidden_layers=1, pad_token_id=None)
        return as_gguf(model, metadata | {"general.name": kind})

    return save


@pytest.fixture
def sentencepiece(with_vocabulary):
    def save(kind="llama", **fields):
        pieces, _ = trained(tokenizers.pre_tokenizers.Metaspace(split=False), vocab_size=130, limit_alphabet=40)
        controls = ["<unk>", "<s>", "</s>", "<|endoftext|>", "<|user|>", "<|end|>"]
        tokens = [*controls, "\n\n", *(f"<0x{byte:02X}>" for byte in range(256))]
        tokens += [piece for piece in pieces if piece not in tokens]
        kinds = [gguf.TokenType[name] for name in ["UNKNOWN", *["CONTROL"] * 5, "USER_DEFINED", *["BYTE"] * 256]]
        fields |= {"model": "llama", "pre": None, "merges": None, "bos_token_id": 1, "eos_token_id": 2}
        return with_vocabulary(tokens, kinds, kind, scores=[-float(n) for n in range(len(tokens))], **fields)

    return save


@pytest.fixture
def tokenise(llama_cpp, write):
    return lambda path, text: json.loads(llama_cpp("tokenize", "-m", path, "-f", write("text", text), "--ids"))


def as_a_template_writes(path, text):
    return load_decoder(path).tokenizer._encode(text, wrap=True)


@pytest.mark.parametrize("pre", ["gpt-2", "smollm", "llama-bpe", "dbrx", "qwen2", "gpt-4o", "tekken"])
def test_byte_level_tokens_are_llama_cpps(pre, with_vocabulary, tokenise):
    as_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokens, merges = trained(as_bytes, vocab_size=480, initial_alphabet=as_bytes.alphabet(), special_tokens=["<s>"])
    path = with_vocabulary(tokens, [gguf.TokenType.CONTROL], pre=pre, merges=[*map(" ".join, merges)], bos_token_id=0)
    assert (found := as_a_template_writes(path, TEXT)) == tokenise(path, TEXT)
    assert load_decoder(path).tokenizer.decode(found) == TEXT


@pytest.mark.parametrize(("kind", "prefix"), [("llama", True), ("llama", False), ("phi3", True)])
def test_sentencepiece_tokens_are_llama_cpps(kind, prefix, sentencepiece, tokenise):
    path, text = sentencepiece(kind, add_space_prefix=prefix), f"<|user|>\n{TEXT}<|end|>\n<|user|>pay"
    if kind == "phi3":  # whose vocabulary has no token of white space alone
        text = text.replace("\n\n", "\n")
    assert as_a_template_writes(path, text) == tokenise(path, text)


def test_sentencepiece_decodes_stops_and_can_be_constrained(sentencepiece):
    decoder = load_decoder(sentencepiece(add_space_prefix=False))
    tokenizer = decoder.tokenizer
    tokens = tokenizer.encode(f"{TEXT}<|end|>")
    assert tokenizer.decode(tokens) == f"{TEXT}<|end|>"
    assert tokenizer.stop_tokens == {2, 3, 5} and tokenizer.stop_tokens.isdisjoint(tokens)
    reply = Completion(decoder.start(), tokens, max_tokens=30, constraint=Constraint.choice(["pay in 東京"]))
    assert "".join(token.text for token in reply) == "pay in 東京"


@pytest.mark.parametrize(
    ("model", "pre"),
    [("HuggingFaceTB/SmolLM3-3B", "smaug-bpe"), ("ibm-granite/granite-3.3-2b-instruct", "refact")],
)
def test_a_real_template_gives_the_prompt_that_transformers_does(model, pre, gguf_vocabulary):
    files = ModelFiles(model)
    from_folder = ChatTokenizer.read(files, {})
    reference = transformers.TokenizersBackend.from_pretrained(files.folder)
    metadata = gguf_vocabulary(reference, pre) | {"general.architecture": "llama"}
    from_gguf = ChatTokenizer(**tokenizer_of(model, metadata, len(reference)))
    # Granite's files name a pre-tokenizer that keeps the spaces before a digit together, and its own does not.
    for chat in CHAT, [{"role": "user", "content": TEXT.replace("  1932", " 1932")}]:
        expected = reference.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        assert from_folder.encode_chat(chat) == from_gguf.encode_chat(chat) == expected


@pytest.mark.parametrize(
    ("markers", "start", "end"),
    [
        ("<start_of_turn>", "^<start_of_turn>user\nBe brief.\n\nHi<end_of_turn>\n<start_of_turn>model\n", "model\n"),
        ("<|im_start|>", "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi", "<|im_start|>assistant\n"),
        ("<|im_start|><|im_sep|>", "<|im_start|>system<|im_sep|>Be brief.<|im_end|><", ">assistant<|im_sep|>"),
        ("<|start_header_id|><|end_header_id|>", "^<|start_header_id|>system<|end_header_id|>\n\nBe", "_id|>\n\n"),
    ],
)
def test_ollamas_template_picks_a_format(markers, start, end, native):
    config = {"chat_template": template_like("{{ range .Messages }}" + markers), "bos_token": "^"}
    tokenizer = ChatTokenizer(json.loads(native.tokenizer.spec) | {"added_tokens": []}, config, [])
    prompt = tokenizer.decode(tokenizer.encode_chat(CHAT))
    assert prompt.startswith(start) and prompt.endswith(end) and "Who?" in prompt
