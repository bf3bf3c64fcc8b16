"""Models from a stand-in for Hugging Face and from Ollama's store, through `cortex run` and `cortex models`."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from filelock import FileLock
from huggingface_hub import constants, hf_hub_download
from typer.testing import CliRunner
from werkzeug import Response

from cortex import machine
from cortex.cli.app import app
from cortex.inference import draft_models, llama_weights, load_decoder, loading
from cortex.inference.gguf.names import HubName

COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Cortex's cache, the Hugging Face cache and Ollama's store all start empty."""
    monkeypatch.setenv("CORTEX_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "home" / "cache" / "packs"


@pytest.fixture
def cortex(monkeypatch):
    def run(*arguments, status=0):
        monkeypatch.setattr(loading, "_loaded", {})  # as in a new process
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    run.reply = lambda model: run("run", "Hi", "--model", model, "--mode", "direct", "--max-tokens", 5, "--json")[
        "text"
    ]
    run.models = lambda: {model.pop("name"): model for model in run("models", "--json")["models"]}
    return run


@pytest.fixture
def hub(httpserver, monkeypatch):
    def respond(request):
        if request.path.startswith("/api/"):
            names = [{"rfilename": name} for name in httpserver.files]
            return Response(json.dumps({"id": "owner/model", "siblings": names, "gguf": httpserver.gguf}))
        if (content := httpserver.files.get(request.path.split("/", 5)[5])) is None:
            return Response(status=404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        return Response(content, headers={"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()})

    httpserver.files, httpserver.gguf = {}, None
    httpserver.downloads = lambda: [Path(sent.path).name for sent, _ in httpserver.log if sent.method == "GET"]
    httpserver.expect_request(re.compile("")).respond_with_handler(respond)
    endpoint = httpserver.url_for("").rstrip("/")
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    return httpserver


@pytest.fixture
def publish(hub, tmp_path, tiny_language_model, chat_tokenizer):
    def publish(kind="llama", **options):
        tiny_language_model(kind).save_pretrained(folder := tmp_path / "published", **options)
        chat_tokenizer.save_pretrained(folder)
        hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        return folder

    return publish


@pytest.fixture
def pull(write):
    """Stores a model as `ollama pull` does."""

    def pull(place, **blobs):
        digests = {kind: hashlib.sha256(content).hexdigest() for kind, content in blobs.items()}
        for kind, digest in digests.items():
            write(f"ollama/blobs/sha256-{digest}", blobs[kind])
        layers = [{"mediaType": f"application/vnd.ollama.image.{x}", "digest": f"sha256:{digests[x]}"} for x in blobs]
        return write(f"ollama/manifests/{place}", json.dumps({"schemaVersion": 2, "layers": layers}))

    return pull


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("shard", ["1GB", "500KB"])
def test_a_download_is_kept_only_as_its_pack(shard, cortex, hub, publish, cache, tmp_path):
    folder = publish(max_shard_size=shard)
    fetched = cortex("models", "fetch", "owner/model", "--json")
    [pack] = cache.glob("*.pack")
    sizes = {"packed_bytes": pack.stat().st_size, "download_bytes": 0, "original_bytes": 0, "original_in": None}
    sizes["four_bit_bytes"] = 0
    assert fetched == {"name": "owner/model"} | sizes and cortex.models() == {"owner/model": sizes}
    kept = sum(map(len, (contents(tmp_path / "hub") | contents(cache)).values()))
    assert kept < pack.stat().st_size + 100_000
    hub.clear_log()
    assert cortex.reply("owner/model") == cortex.reply(folder) and hub.log == []
    assert cortex("models", "--json", "remove", "owner/model")["freed_bytes"] == sizes["packed_bytes"]
    assert list(cortex.models()) == [str(folder)] and cortex.reply("owner/model") == cortex.reply(folder)


@pytest.mark.parametrize("model", ["owner/model", "owner/model:F16"])
def test_four_bits_are_one_pack_that_lives_beside_int8s(model, cortex, hub, publish, as_gguf, cache, monkeypatch):
    if ":" in model:
        hub.files = {"model-F16.gguf": as_gguf().read_bytes()}
    else:
        publish()
    fetched = cortex("models", "fetch", model, "--set", "cpu.weight_bits=4", "--json")
    [pack] = cache.rglob("*.pack")
    assert fetched["packed_bytes"] == fetched["four_bit_bytes"] == len(content := pack.read_bytes())
    assert fetched["download_bytes"] == 0 and re.search(r"of which [\d.]+ kB have 4-bit", cortex("models"))
    assert cortex("models", "fetch", model, "--json")["packed_bytes"] > 2 * len(content) and pack.exists()
    pack.unlink()
    hub.clear_log()
    monkeypatch.setenv("CORTEX_CPU__WEIGHT_BITS", "4")
    cortex.reply(model)
    assert pack.read_bytes() == content and hub.log == [], "it is made again from the int8 pack, with no download"
    cortex("models", "remove", model)
    assert not list(cache.rglob("*.pack"))


@pytest.fixture
def drafting(publish, monkeypatch):
    """Every model counts as large, and the stand-in has the draft model."""
    monkeypatch.setattr(draft_models, "_LEAST_BYTES", 0)
    monkeypatch.setattr(draft_models, "DRAFT_MODEL", "owner/draft")
    return publish()


def test_the_draft_model_comes_with_a_download_and_stays_away_once_removed(cortex, drafting):
    cortex.reply(drafting)
    assert list(cortex.models()) == [str(drafting)], "a model of the user's own causes no download"
    cortex("models", "fetch", "owner/model")
    assert cortex.models()["owner/draft"]["packed_bytes"]
    cortex("models", "remove", "owner/draft")
    cortex.reply("owner/model")
    assert "owner/draft" not in cortex.models()


def test_a_draft_model_that_cannot_be_had_stops_a_reply_only_if_it_was_named(cortex, hub, drafting):
    cortex("models", "fetch", "owner/model", "--set", "adaptive_engine.draft_model=none")
    hub.files, run = {}, ("run", "Hi", "--model", "owner/model", "--mode", "direct", "--max-tokens", 5)
    assert "more slowly" in cortex(*run) and "more slowly" not in cortex(*run)
    assert "owner/draft" in cortex(*run, "--set", "adaptive_engine.draft_model=owner/draft", status=2)


def test_a_model_that_fits_only_with_four_bits_says_so(cortex, publish, monkeypatch):
    publish()
    monkeypatch.setattr(machine, "memory_bytes", lambda: 250_000)
    assert "cpu.weight_bits=4" in cortex("models", "fetch", "owner/model", status=2)
    assert "is ready" in cortex("models", "fetch", "owner/model", "--set", "cpu.weight_bits=4")


def test_what_others_downloaded_and_a_users_folder_are_used_and_left(cortex, hub, publish, cache, tmp_path):
    folder = publish()
    for name in hub.files:
        hf_hub_download("owner/model", name)
    before = contents(tmp_path / "hub") | contents(folder)
    hub.clear_log()
    for model, where in ("owner/model", "huggingface"), (str(folder), "path"):
        assert "is ready" in cortex("models", "fetch", model)
        listed = cortex.models()[model]
        assert (listed["original_in"], listed["original_bytes"]) == (where, len(hub.files["model.safetensors"]))
        assert re.search(r"owner/model .* 1\.\d MB +HF cache", cortex("models"))
        assert re.search("frees .* stays in", cortex("models", "remove", model))
    assert contents(tmp_path / "hub") | contents(folder) == before
    assert hub.downloads() == [] and not list(cache.glob("*.pack"))


def test_a_download_that_was_not_packed_is_listed_and_used_again(cortex, hub, publish, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    publish()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(llama_weights, "pack", interrupt)
        load_decoder("owner/model")
    assert cortex.models()["owner/model"]["download_bytes"] == len(hub.files["model.safetensors"])
    assert cortex("models", "fetch", "owner/model", "--json")["download_bytes"] == 0
    assert hub.downloads().count("model.safetensors") == 1


def test_packs_of_an_earlier_release_can_be_removed_but_not_during_a_build(cortex, publish, cache):
    folder = publish()
    for model in "owner/model", folder:
        cortex("models", "fetch", model)
    for record in cache.glob("*.place"):
        record.unlink()
    [key] = cortex.models().keys() - {"owner/model"}
    with FileLock(next(cache.glob(f"{key}*.lock"))):
        assert "Another process" in cortex("models", "remove", key, status=2)
    for model in key, "owner/model":
        cortex("models", "remove", model)
    assert "No model" in cortex("models", "list") and "no model" in cortex("models", "remove", key, status=2)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gguf"])
def test_a_model_too_large_for_memory_is_refused_before_its_download(kind, cortex, hub, publish, as_gguf, monkeypatch):
    if kind == "gguf":
        hub.files = {"model-F16.gguf": as_gguf().read_bytes()}
    else:
        publish(kind)
    monkeypatch.setattr(machine, "memory_bytes", lambda: 200_000)
    refusal = cortex("models", "fetch", "owner/model" + ":F16" * (kind == "gguf"), status=2)
    assert "GB of memory" in refusal and not {"model.safetensors", "model-F16.gguf"} & set(hub.downloads())


def test_a_gguf_file_on_the_hub_is_fetched_once_under_all_its_names(cortex, hub, as_gguf, cache, tmp_path):
    as_gguf(name="m-Q8_0.gguf", split_max_tensors=12)
    hub.files = {f"Q8_0/{path.name}": path.read_bytes() for path in tmp_path.glob("m-*")} | {"m-Q4_0.gguf": b"other"}
    reply, full = cortex.reply("owner/m-GGUF"), "owner/m-GGUF/Q8_0/m-Q8_0-00001-of-00002.gguf"
    assert list(cortex.models()) == [full] and not list(cache.glob("*.downloads"))
    hub.clear_log()
    assert {cortex.reply(name) for name in ("owner/m-GGUF", "owner/m-GGUF:q8_0", full, as_gguf())} == {reply}
    assert hub.log == []
    assert "m-Q4_0.gguf" in cortex("models", "fetch", "owner/m-GGUF:Q2_K", status=2)
    assert "not a GGUF file" in cortex("models", "fetch", "owner/m-GGUF:Q4_0", status=2)
    for name in "owner/m-GGUF:Q4_0", "owner/m-GGUF", tmp_path / "model.gguf":
        cortex("models", "remove", name)
    assert cortex.models() == {} and (tmp_path / "model.gguf").exists()


def test_an_architecture_that_the_hub_reports_is_refused_before_the_download(cortex, hub):
    hub.files, hub.gguf = {"m.gguf": b"GGUF"}, {"architecture": "mamba"}
    assert "architecture mamba" in cortex("models", "fetch", "owner/m-GGUF", status=2)
    assert "m.gguf" not in hub.downloads()


def test_a_quantisation_is_matched_whole():
    files = ["m-BF16.gguf", "m-F16.gguf", "mmproj-Q8_0.gguf", "m.IQ4_0.gguf", "m-Q4_K_M.gguf", "m-UD-Q4_K_XL.gguf"]
    chosen = [HubName.parse(f"a/m-GGUF{tag}").choose(files) for tag in ("", ":f16", ":Q4_0", ":UD-Q4_K_XL")]
    assert chosen == ["m-Q4_K_M.gguf", "m-F16.gguf", None, "m-UD-Q4_K_XL.gguf"] and not HubName.parse("a/m")


def test_ollamas_models_run_and_its_store_is_only_read(cortex, pull, as_gguf, tmp_path):
    whole, bare = as_gguf(), as_gguf(metadata={"tokenizer.chat_template": None}, name="bare.gguf")
    pull("registry.ollama.ai/library/tiny/latest", model=whole.read_bytes())
    pull("hf.co/owner/tiny/Q4_0", model=bare.read_bytes(), template=b"<|im_start|>{{ .Role }}")
    before = contents(tmp_path / "ollama")
    assert cortex.reply("ollama:tiny") == cortex.reply("ollama:hf.co/owner/tiny:q4_0") == cortex.reply(whole)
    assert "no chat template" in cortex("models", "fetch", bare)
    assert cortex.models()["ollama:tiny:latest"]["original_bytes"] == whole.stat().st_size
    assert "ollama rm tiny:latest" in cortex("models", "remove", "ollama:library/tiny")
    assert cortex.models()["ollama:tiny:latest"]["packed_bytes"] == 0 and contents(tmp_path / "ollama") == before


def test_what_is_wrong_in_ollamas_store_is_named(cortex, pull, tmp_path):
    pull("registry.ollama.ai/library/lost/latest", model=b"lost")
    next((tmp_path / "ollama" / "blobs").iterdir()).unlink()
    pull("registry.ollama.ai/library/tuned/latest", model=b"a", adapter=b"b")
    pull("registry.ollama.ai/library/cloud/latest")
    pull("registry.ollama.ai/library/torn/latest").write_text('{"layers": [')
    reasons = {"lost": "is missing", "tuned": "LoRA", "cloud": "no GGUF file", "torn": "cannot be read"}
    for name, reason in (reasons | {"other:3b": "ollama pull other:3b", "../x": "not the name"}).items():
        assert reason in cortex("models", "fetch", f"ollama:{name}", status=2)
    assert cortex.models() == {}
