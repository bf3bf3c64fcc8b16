"""A language model's text: its tokenizer, its own chat template and the tokens that end a reply."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NoReturn

from cortex.errors import InputError, ModelError
from cortex.inference.hub import ModelFiles, read_json
from cortex.inference.tokens import compile_tokenizer, without_surrogates

Message = Mapping[str, str]  # "role" and "content"

# For a model without a template: one message is text to continue, and several are a transcript.
_PLAIN = (
    "{% if messages | length == 1 %}{{ messages[0].content }}{% else %}"
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant:{% endif %}"
)
_LONGEST_TOKEN = 256  # characters
_USUAL_TOKEN = 8  # characters, which the tokens of prose and code stay well under on average
_CUT = "\ufdd0cut\ufdd1"  # where text is tokenised in two parts; noncharacters, which real text does not hold


class ChatTokenizer:
    def __init__(
        self, spec: dict[str, Any], config: Mapping[str, Any], stops: Iterable[int | list[int] | None]
    ) -> None:
        """From the content of tokenizer.json and of tokenizer_config.json, and the configs' `eos_token_id`s."""
        self.spec = json.dumps(spec | {"truncation": None, "padding": None})
        self._library = compile_tokenizer(self.spec)
        spellings = [token["content"] for token in spec.get("added_tokens", ()) if token["special"]]
        self._special = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")
        self._names = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        template = config.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}
        self._template: str | None = template.get("default") if isinstance(template, dict) else template
        stops = [*stops, self._library.token_to_id(self._names.get("eos_token", ""))]
        listed = (stop if isinstance(stop, list) else [stop] for stop in stops if stop is not None)
        self.stop_tokens = frozenset(token for tokens in listed for token in tokens)

    @classmethod
    def read(cls, files: ModelFiles, config: dict[str, Any]) -> "ChatTokenizer":
        spec, options = map(read_json, files.fetch(["tokenizer.json", "tokenizer_config.json"]))
        inline = options.get("chat_template") and not (files.folder / "chat_template.jinja").is_file()
        if not inline and (template := files.optional("chat_template.jinja")):
            options["chat_template"] = template.read_text(encoding="utf-8")
        generation = files.optional("generation_config.json")
        configs = [config, read_json(generation) if generation else {}]
        return cls(spec, options, [each.get("eos_token_id") for each in configs])

    def encode(self, text: str, opening: bool = False) -> list[int]:
        """The tokens of plain text. What spells a special token stays text.

        With `opening`, they start with the token that the model expects first, if it has one.
        """
        return self._encode(self._defuse(text), wrap=opening)

    def encode_chat(self, messages: Iterable[Message], context: int | None = None, **options: object) -> list[int]:
        """The prompt for the next reply. Only the template can write special tokens, and no message can.

        Text that is far too long for a `context` of tokens is refused without the wait to tokenise it. `options` go to
        the template, as `enable_thinking=False` does.
        """
        messages = list(messages)
        if not messages or not all(
            isinstance(message, Mapping) and all(isinstance(message.get(key), str) for key in ("role", "content"))
            for message in messages
        ):
            raise InputError('A chat is one or more messages like {"role": "user", "content": "Hello"}.')
        if context and (length := sum(len(message["content"]) for message in messages)) > context * _LONGEST_TOKEN:
            raise InputError(f"The prompt has {length:,} characters, and the model reads at most {context:,} tokens.")
        defused = [{key: self._defuse(message[key]) for key in ("role", "content")} for message in messages]
        try:
            template = _compile(self._template or _PLAIN)
            text = template.render(messages=defused, add_generation_prompt=True, tools=None, **self._names | options)
        except InputError:
            raise
        except Exception as error:  # a template is a program, and can fail in any way
            raise ModelError(f"The model's chat template failed ({error}).") from error
        if context and len(text) > context * _USUAL_TOKEN:
            self._check_opening(text, context)
        return self._encode(text, wrap=not self._template)

    def decode(self, tokens: list[int]) -> str:
        """The text, without special tokens."""
        return str(self._library.decode(self._known(tokens)))

    def decode_raw(self, tokens: list[int]) -> str:
        """The text, with special tokens spelt out."""
        return str(self._library.decode(self._known(tokens), skip_special_tokens=False))

    def encode_raw(self, text: str) -> list[int]:
        """What spells a special token becomes that token, so this is not for a prompt."""
        return list(self._library.encode(text, add_special_tokens=False).ids)

    def _known(self, tokens: list[int]) -> list[int]:
        """A model may have more rows of embeddings than its tokenizer has tokens."""
        return [token for token in tokens if self._library.id_to_token(token) is not None]

    def _check_opening(self, text: str, context: int) -> None:
        """Refuse a text whose opening alone is too long, by more than the few tokens that the cut can add."""
        opening = text[: context * _USUAL_TOKEN]
        if (count := len(self._encode(opening, wrap=False))) > context + _LONGEST_TOKEN:
            raise InputError(
                f"The prompt takes about {round(count * len(text) / len(opening), -2):,.0f} tokens, and the model "
                f"reads at most {context:,}. Shorten it, or choose a model with a longer context window."
            )

    def _defuse(self, text: str) -> str:
        return self._special.sub(lambda match: match[0][0] + _CUT + match[0][1:], without_surrogates(text))

    def _encode(self, text: str, wrap: bool) -> list[int]:
        """`wrap` lets the tokenizer add its opening token, which a template writes for itself."""
        parts = (
            self._library.encode(part, add_special_tokens=wrap and not n) for n, part in enumerate(text.split(_CUT))
        )
        return [token for part in parts for token in part.ids]


@functools.cache
def _compile(template: str) -> Any:
    """In a sandbox, with the options and helpers that templates written for transformers expect."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(message: str) -> NoReturn:
        raise InputError(f"The model's chat template refuses these messages: {message}")

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals |= {"raise_exception": refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
    # These tags mark the replies for training, and print what they enclose.
    template = re.sub(
        r"(\{%-?\s*)(end)?generation(?=\s*-?%\})", lambda m: m[1] + ("endif" if m[2] else "if true"), template
    )
    return environment.from_string(template)


class TextStream:
    """Turns tokens into text as they come. It holds back part of a character, and what may begin a stop string."""

    def __init__(self, tokenizer: ChatTokenizer, stops: Iterable[str] = ()) -> None:
        self._decode, self._stops = tokenizer.decode, list(stops)
        if not all(isinstance(stop, str) and stop for stop in self._stops):
            raise InputError("A stop string must be text, and cannot be empty.")
        # Some tokenizers drop a space from the start, so new tokens are decoded behind some that are already out.
        self._behind, self._fresh = list[int](), list[int]()
        self._held = ""
        self.stopped = False

    def add(self, token: int) -> str:
        self._fresh.append(token)
        text = self._peek()
        unfinished = not text or text.endswith("\ufffd")
        if unfinished and not any(stop in self._held + text.rstrip("\ufffd") for stop in self._stops):
            return ""
        self._behind, self._fresh = self._fresh, []
        return self._release(self._held + text)

    def flush(self) -> str:
        """What is still held when the reply ends. A character that was cut short is dropped."""
        text = "" if self.stopped else self._held + self._peek().rstrip("\ufffd")
        self._held, self._fresh = "", []
        return text

    def _peek(self) -> str:
        return self._decode(self._behind + self._fresh)[len(self._decode(self._behind)) :]

    def _release(self, text: str) -> str:
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.stopped = True
            return text[: min(found)]
        begun = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        end = next(begun, len(text))
        self._held = text[end:]
        return text[:end]
