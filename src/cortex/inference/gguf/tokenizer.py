"""From a GGUF file's vocabulary to the tokenizer.json and tokenizer_config.json that it stands for."""

from typing import Any

from gguf import TokenType

from cortex import progress
from cortex.errors import ModelError
from cortex.inference.gguf.templates import MARKERS, template_like

# How each family cuts text into words before it merges bytes. A file gives only a name for its pattern.
_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SIGNS, _SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CASED = f"{_LEAD}{_UPPER}*{_LOWER}+", f"{_LEAD}{_UPPER}+{_LOWER}*"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LLAMA3 = "|".join([_ENDINGS, _LEAD + r"\p{L}+", r"\p{N}{1,3}", _SIGNS + r"[\r\n]*", _SPACES])
_QWEN2 = _LLAMA3.replace("{1,3}", "")
_GPT4O = "|".join([*(f"{word}{_ENDINGS}?" for word in _CASED), r"\p{N}{1,3}", _SIGNS + r"[\r\n/]*", _SPACES])
_TEKKEN = "|".join([*_CASED, r"\p{N}", _SIGNS + r"[\r\n/]*", _SPACES])
PRE_TOKENIZERS = {
    "gpt-2": [_GPT2],
    **{name: [r"\p{N}", _GPT2] for name in ("refact", "smollm", "starcoder")},
    **{name: [_LLAMA3] for name in ("dbrx", "llama-bpe", "llama-v3", "llama3", "smaug-bpe")},
    **{name: [_QWEN2] for name in ("deepseek-r1-qwen", "qwen2")},
    "gpt-4o": [_GPT4O],
    "tekken": [_TEKKEN],
}
_LLAMA3_NAMES = ("llama-bpe", "llama-v3", "llama3")
_WHOLE_WORDS = (*_LLAMA3_NAMES, "tekken")  # a word that is a token is taken whole, whatever the merges say
# A file names one token that ends text, which is often not the one that ends a turn.
_TURN_ENDS = ("<end_of_turn>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "<|eom_id|>", "<|eot_id|>", "<|im_end|>")
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_SPACE = "▁"  # how SentencePiece spells one


def tokenizer_of(name: str, metadata: dict[str, Any], words: int, ollama_template: str = "") -> dict[str, Any]:
    """The arguments of a ChatTokenizer. Tokens past the model's `words`, as for images, are left out."""
    fields = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    try:
        tokens = fields["tokens"][:words]
        kinds = fields.get("token_type", [TokenType.NORMAL] * len(tokens))[:words]
        ids = {key: fields.get(f"{key}_token_id") for key in ("bos", "eos", "eot", "eom")}
        config = {f"{key}_token": tokens[ids[key]] for key in ("bos", "eos") if ids[key] is not None}
        spec = _spec(name, fields, tokens, kinds)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"The tokenizer in {name} has a missing or malformed field: {error}.") from error
    adds_bos = fields["model"] == "llama" or fields.get("pre") in _WHOLE_WORDS
    if "bos_token" in config and fields.get("add_bos_token", adds_bos):
        spec["post_processor"] = _opening_with(config["bos_token"], fields["bos_token_id"])
    config["chat_template"] = metadata.get("tokenizer.chat_template") or template_like(ollama_template)
    if not config["chat_template"]:
        progress.note(f"{name} has no chat template that Cortex can use, so prompts go to it as plain text.")
    ends = [token["id"] for token in spec["added_tokens"] if token["content"] in _TURN_ENDS]
    return {"spec": spec, "config": config, "stops": [ids["eos"], ids["eot"], ids["eom"], *ends]}


def _spec(name: str, fields: dict[str, Any], tokens: list[str], kinds: list[int]) -> dict[str, Any]:
    vocabulary = {token: number for number, token in enumerate(tokens)}
    # Some converters do not mark the tokens that templates write, and a message must not be able to spell those.
    special = {
        token
        for token, kind in zip(tokens, kinds, strict=True)
        if kind in (TokenType.CONTROL, TokenType.UNKNOWN) or token in MARKERS or token in _TURN_ENDS
    }
    if fields["model"] == "gpt2":
        stages = _byte_level(name, fields, vocabulary)
    elif fields["model"] == "llama":
        stages = _sentencepiece(fields, vocabulary, special)
    else:
        raise ModelError(f"{name} has a tokenizer of the kind {fields['model']}. Cortex reads only gpt2 and llama.")
    # Phi-3's markers swallow the line breaks that its template puts after them, and its files do not record that.
    is_phi3 = fields["general.architecture"] == "phi3" and fields["model"] == "llama"
    added = [
        {"id": number, "content": token, "special": token in special}
        | {"rstrip": is_phi3 and token not in ("<unk>", "<s>", "<|endoftext|>")}
        | dict.fromkeys(("lstrip", "normalized", "single_word"), False)
        for token, number in vocabulary.items()
        if token and (token in special or kinds[number] == TokenType.USER_DEFINED)
    ]
    return {"version": "1.0", "added_tokens": added, **stages}


def _byte_level(name: str, fields: dict[str, Any], vocabulary: dict[str, int]) -> dict[str, Any]:
    if (pre := fields.get("pre", "default")) not in PRE_TOKENIZERS:
        raise ModelError(f"{name} has the pre-tokenizer {pre}. Cortex knows these: {', '.join(PRE_TOKENIZERS)}.")
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in PRE_TOKENIZERS[pre]
    ]
    merges = [merge.split(" ") for merge in fields["merges"]]
    return {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splits, _BYTE_LEVEL]},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "ignore_merges": pre in _WHOLE_WORDS},
        "decoder": _BYTE_LEVEL,
    }


def _sentencepiece(fields: dict[str, Any], vocabulary: dict[str, int], special: set[str]) -> dict[str, Any]:
    """SentencePiece joins the two neighbours that make the token with the best score, which is BPE in that order."""
    ranked = sorted(vocabulary.keys() - special, key=lambda token: (-fields["scores"][vocabulary[token]], token))
    merges = [
        [token[:cut], token[cut:]]
        for token in ranked
        for cut in range(1, len(token))
        if token[:cut] in vocabulary and token[cut:] in vocabulary
    ]
    normalizers: list[dict[str, Any]] = [{"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}]
    decoders: list[dict[str, Any]] = [
        {"type": "Replace", "pattern": {"String": _SPACE}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    if fields.get("add_space_prefix", fields["general.architecture"] != "gemma3"):
        normalizers.insert(0, {"type": "Prepend", "prepend": _SPACE})
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "byte_fallback": True},
        "decoder": {"type": "Sequence", "decoders": decoders},
    }


def _opening_with(token: str, number: int) -> dict[str, Any]:
    single = [{"SpecialToken": {"id": token, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {token: {"id": token, "ids": [number], "tokens": [token]}},
    }
