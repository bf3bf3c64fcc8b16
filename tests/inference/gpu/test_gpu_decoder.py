"""The decoder on the kernels, against transformers and the CPU's decoder."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cortex.engine import AdaptiveGenerator, probe
from cortex.engine.synapse import Synapse
from cortex.inference import Completion, Constraint, Feed, advance, decoder_for, load_decoder
from cortex.inference.gpu import decoder as gpu_decoder
from cortex.inference.torch_decoder import TorchDecoder
from cortex.settings import GpuSettings, SamplingSettings, load_settings

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 175, "rope_theta": 5e4}


def error(found, expected):
    return float(np.linalg.norm(found - np.asarray(expected)) / np.linalg.norm(expected))


@pytest.fixture(scope="module")
def pair(on_kernels):
    """A model of one layer on the kernels, and in plain PyTorch."""
    model, decoder = on_kernels(num_hidden_layers=1, max_position_embeddings=4000)
    return decoder, TorchDecoder("plain", model, decoder.tokenizer)


@pytest.mark.parametrize(
    ("kind", "changes", "tolerance"),
    [
        ("qwen2", {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1, "hidden_size": 72}, 0.003),
        ("qwen3", {"rope_parameters": YARN, "tie_word_embeddings": True, "dtype": torch.float16}, 0.006),
        ("llama", {"weight_bits": 8, "attention_bias": True, "num_hidden_layers": 1}, 0.03),
    ],
)
def test_a_batch_agrees_with_transformers(on_kernels, tokens, kind, changes, tolerance):
    model, decoder = on_kernels(kind, **changes)
    prompts = tokens[:19], tokens[30:33]
    steps = decoder.step([Feed(decoder.start(), prompt, 3) for prompt in prompts])
    for prompt, step in zip(prompts, steps, strict=True):
        truth = model(torch.tensor([prompt]), output_attentions=True, output_hidden_states=True)
        logits, weights = truth.logits[0, -3:], torch.cat(truth.attentions)[:, :, -3:]
        assert error(step.logits, logits) < tolerance
        assert error(step.hidden, truth.hidden_states[-1][0, -3:]) < tolerance
        assert error(step.logit_entropy, torch.distributions.Categorical(logits=logits).entropy()) < tolerance
        assert error(step.attention_entropy, torch.special.entr(weights).sum(-1).mean(1).T) < tolerance


def test_a_checkpoint_in_bfloat16_is_loaded_onto_the_kernels(tiny_language_model, chat_tokenizer, device, tmp_path):
    tiny_language_model(num_hidden_layers=1).bfloat16().save_pretrained(tmp_path)
    chat_tokenizer.save_pretrained(tmp_path)
    ours = load_decoder(tmp_path, gpu=GpuSettings(device=device.type, kernels=True))
    native = load_decoder(tmp_path, gpu=GpuSettings(device="cpu"))
    assert ours.can_draw and not native.can_draw and (ours.fingerprint, ours.rope) == (native.fingerprint, native.rope)
    assert error(*(each.start().append([5, 6]).logits for each in (ours, native))) < 0.05


def test_a_cartridge_moves_both_ways(on_kernels, chat_tokenizer, tokens, tmp_path):
    model, decoder = on_kernels(num_hidden_layers=1)
    native, path = decoder_for(model, chat_tokenizer), tmp_path / "cartridge"
    truth = native.start()
    truth.append(tokens[:170])
    truth.save(path)
    moved = decoder.load(path)
    assert error(moved.append(tokens[170:178], 8).logits, truth.append(tokens[170:178], 8).logits) < 0.04
    moved.save(path)
    back = native.load(path)
    assert len(back.cache.pages) == 2  # one that each side made
    assert error(back.append([5]).logits, truth.append([5]).logits) < 0.04


@pytest.mark.parametrize("constraint", [None, Constraint.regex("[a-z ]{30}")])
def test_a_seeded_reply_is_that_of_plain_pytorch(pair, tokens, constraint):
    """The prompt repeats itself, so drafts are made, and one spans the making of a page."""
    prompt, sampling = (tokens[:9] * 13)[:110], SamplingSettings(temperature=0.7, seed=3)
    replies = []
    for decoder in pair:
        sequence = decoder.start()
        sequence.cache.reserve(109)  # left as zeros, to spare the interpreter
        sequence.cache.commit(109)
        sequence.tokens += prompt[:-1]
        reply = Completion(sequence, prompt[-1:], max_tokens=4, sampling=sampling, constraint=constraint)
        replies.append([token.id for token in reply])
    assert replies[0] == replies[1]


def test_the_synapse_picks_its_landmarks_by_the_same_attention(pair, tokens, tmp_path):
    decoder, plain = pair
    (theirs := plain.start()).append(tokens[:120])
    theirs.save(tmp_path / "saved")
    ours = decoder.load(tmp_path / "saved")
    assert error(decoder.attention(ours, [5, 6], 0), plain.attention(theirs, [5, 6], 0)) < 0.01
    views = [Synapse(24).view(sequence, [5, 6]) for sequence in (ours, theirs)]
    assert views[0].tokens == views[1].tokens and error(*(view.append([7]).logits for view in views)) < 0.01


@pytest.mark.parametrize("mode", ["aware", "silent", "council"])
def test_the_engine_replies_as_on_plain_pytorch(pair, mode, monkeypatch):
    """Plain PyTorch goes first. The lesson that it reads and the probe that it fits are kept, and serve both."""
    examples = probe.read_examples
    monkeypatch.setattr(probe, "read_examples", lambda text: examples(text)[::16])
    settings = load_settings(overrides={"adaptive_engine.sampling.seed": 1, "adaptive_engine.speculate": False})
    theirs, ours = (AdaptiveGenerator(each, mode=mode, settings=settings).generate("Who?", 2) for each in pair[::-1])
    assert ours.mode == mode
    assert (ours.text, ours.council_responses, ours.total_tokens) == (
        theirs.text,
        theirs.council_responses,
        theirs.total_tokens,
    )
    entropies = ([signal.logit_entropy for signal in result.entropy_signals] for result in (ours, theirs))
    assert error(*map(np.array, entropies)) < 0.01


def test_threads_that_draw_and_threads_that_read_logits_share_passes(pair):
    def work(decoder, number):
        if number % 2:
            return decoder.start().append([number, 9]).logits.argmax()
        return next(iter(Completion(decoder.start(), [number, 9], max_tokens=1))).id

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [pair[0]] * 4, range(4))) == [work(pair[1], number) for number in range(4)]


class Recorder(TorchDispatchMode):
    """Notes each operation and launch with its arguments, which is all that a CUDA graph would keep of them."""

    def __init__(self):
        super().__init__()
        self.calls, self.addresses = [], set()

    def note(self, name, arguments):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        self.addresses |= {each.untyped_storage().data_ptr() for each in tensors}
        self.calls.append([name, *((x.data_ptr(), x.shape) if torch.is_tensor(x) else x for x in arguments)])

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.note(operation, [*arguments, *options.values()])
        result = operation(*arguments, **options)
        assert torch.is_tensor(result), f"{operation} reads a value on the host"
        assert result.untyped_storage().data_ptr() in self.addresses, f"{operation} allocates"
        return result


def test_a_step_is_one_fixed_graph_and_one_wait(pair, tokens, monkeypatch):
    """Passes of other depths, tokens, forks, draws and constraints replay the very same calls."""
    decoder, recordings, waits, fetch = pair[0], {}, [], gpu_decoder._fetch

    def record(key, launches):
        with Recorder() as recorder, monkeypatch.context() as patch:
            kernel = type(gpu_decoder.compression.compress)
            patch.setattr(kernel, "run", lambda self, *a, **k: recorder.note(self, [*a, *k.values()]))
            launches()
        recordings.setdefault(key, []).append(recorder.calls)

    monkeypatch.setattr(decoder._graphs, "run", record)
    monkeypatch.setattr(gpu_decoder, "_fetch", lambda values: waits.append(1) or np.full_like(fetch(values), 40))
    for depth, options in [
        (1, {}),
        (60, {"sampling": SamplingSettings(temperature=1, top_p=0.5)}),
        (130, {"constraint": Constraint.regex("(?s).*")}),
    ]:
        (root := decoder.start()).append(tokens[:depth], outputs=0)
        waits.clear()
        replies = [Completion(root.fork(), [3], max_tokens=9, speculate=False, **options) for _ in range(2)]
        assert all(advance(replies)) and all(advance(replies)) and len(waits) == 2
    [steps] = [calls for (launch, _), calls in recordings.items() if launch.outputs]
    assert len(steps) == 6 and len(steps[0]) > 15 and all(calls == steps[0] for calls in steps)
