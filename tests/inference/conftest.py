import os
import subprocess
import sys

import numpy as np
import pytest

from cortex.inference import decoder_for

CORPUS = [
    "The harbour bridge opened in March 1932, eight years after work on it began.",
    "Café owners in Zürich pay 1,250 francs a month; they don't pay for water.",
    "Who painted the lighthouse, and when? What does it cost?",
]


def randomised(model):
    """Fresh models have zero biases, unit gains and nearly even attention, which would hide mistakes in all three."""
    for name, parameter in model.eval().requires_grad_(False).named_parameters():
        spread = parameter.shape[-1] ** -0.5 if parameter.ndim == 2 else 0.2
        is_gain = name.lower().endswith("norm.weight") and "gemma" not in model.config.model_type  # Gemma adds the 1
        parameter.normal_(float(is_gain), spread)
    return model


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Saves a small model with random weights and its own tokenizer. Gives the folder, the model and the tokenizer."""
    import torch
    import transformers

    def make(architecture, dtype=torch.float32, **changes):
        family = "Bert" if architecture.startswith("Bert") else "Roberta"
        tokenizer = getattr(transformers, f"{family}Tokenizer")().train_new_from_iterator(
            CORPUS, 320 if family == "Roberta" else 90, show_progress=False
        )
        options = {
            "vocab_size": len(tokenizer),
            "pad_token_id": tokenizer.pad_token_id,
            "hidden_size": 64,
            "num_attention_heads": 2,
            "intermediate_size": 192,
            "num_hidden_layers": 2,
            "max_position_embeddings": 130,
            "num_labels": 1 if architecture.endswith("Classification") else 2,
        }
        torch.manual_seed(0)
        model = getattr(transformers, architecture)(getattr(transformers, f"{family}Config")(**options | changes))
        randomised(model)
        folder = tmp_path_factory.mktemp("model")
        model.to(dtype).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder, model.float(), tokenizer

    return make


@pytest.fixture
def python():
    """Starts Python on a script, with some variables added to its environment. Call the result for its output."""

    def start(*arguments, **variables):
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(
            command, env=os.environ | variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        started.append(process)

        def finish():
            output, errors = process.communicate(timeout=300)
            assert process.returncode == 0, output + errors
            return output

        return finish

    started = []
    yield start
    for process in started:
        process.kill()


CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="session")
def chat_tokenizer():
    import transformers

    tokenizer = transformers.GPT2Tokenizer().train_new_from_iterator(
        CORPUS, 330, new_special_tokens=["<|im_start|>", "<|im_end|>"], show_progress=False
    )
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


@pytest.fixture(scope="session")
def tiny_language_model(chat_tokenizer):
    """Makes a small causal model of transformers with random weights, for `chat_tokenizer`."""
    import torch
    import transformers

    def make(kind="llama", **changes):
        options = {
            "vocab_size": len(chat_tokenizer),
            "bos_token_id": None,
            "eos_token_id": chat_tokenizer.eos_token_id,
            "hidden_size": 128,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "intermediate_size": 192,
            "num_hidden_layers": 2,
            "max_position_embeddings": 700,
        }
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **options | changes)
        return randomised(transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager"))

    return make


@pytest.fixture(scope="session")
def native(tiny_language_model, chat_tokenizer):
    return decoder_for(tiny_language_model(), chat_tokenizer)


@pytest.fixture(scope="session", params=["native", "torch"])
def decoder(request, native, tiny_language_model):
    """The same small model, on each implementation."""
    from cortex.inference.torch_decoder import TorchDecoder

    return native if request.param == "native" else TorchDecoder("tiny", tiny_language_model(), native.tokenizer)


@pytest.fixture
def tokens():
    return np.random.default_rng(0).integers(3, 300, 700).tolist()
