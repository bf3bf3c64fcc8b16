"""Chat templates for the files in Ollama's store that hold none. Ollama keeps its own beside them, written for Go."""

import json


def _turns(opening: str, closing: str, start: str = "") -> str:
    """A template in which each message lies between an opening, which names its ROLE, and a closing."""
    before, after = map(json.dumps, opening.split("ROLE"))
    turn = f"{{{{ {before} + message.role + {after} + message.content + {json.dumps(closing)} }}}}"
    return f"{start}{{% for message in messages %}}{turn}{{% endfor %}}{{{{ {before} + 'assistant' + {after} }}}}"


# Gemma has no system role: those instructions open the first turn.
_GEMMA = (
    "{{ bos_token }}{% set system = messages[:1] | selectattr('role', 'eq', 'system') | list %}"
    "{% for message in messages[system | length :] %}"
    "{{ '<start_of_turn>' + ('model' if message.role == 'assistant' else 'user') + '\\n' }}"
    "{{ system[0].content + '\\n\\n' if system and loop.first else '' }}"
    "{{ message.content | trim + '<end_of_turn>\\n' }}{% endfor %}{{ '<start_of_turn>model\\n' }}"
)
_BY_MARKERS = {
    ("<start_of_turn>",): _GEMMA,
    ("<|im_start|>", "<|im_sep|>"): _turns("<|im_start|>ROLE<|im_sep|>", "<|im_end|>"),
    ("<|im_start|>",): _turns("<|im_start|>ROLE\n", "<|im_end|>\n"),
    ("<|start_header_id|>", "<|end_header_id|>"): _turns(
        "<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>", "{{ bos_token }}"
    ),
}
MARKERS = frozenset(marker for markers in _BY_MARKERS for marker in markers)


def template_like(ollama_template: str) -> str | None:
    """The Jinja template for the format whose markers Ollama's template writes."""
    matches = (found for markers, found in _BY_MARKERS.items() if all(each in ollama_template for each in markers))
    return next(matches, None)
