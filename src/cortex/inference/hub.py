"""A model's files: from a local folder, the Hugging Face cache or, failing those, a download."""

import copy
import hashlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from cortex import progress
from cortex.errors import ModelError

_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"


class ModelFiles:
    """The files of one model at one revision. What is already cached is used with no network call."""

    def __init__(self, model: str, revision: str | None = None) -> None:
        self.name = model
        self._revision = revision or "main"
        self._announced = False
        self._cache: Path | None = None
        self._folder = Path(model).expanduser().resolve()
        self.is_local = bool(model) and self._folder.is_dir()
        if not self.is_local:
            if not _REPOSITORY.fullmatch(model):
                raise ModelError(
                    f"The model {model!r} is neither a folder nor a GGUF file, nor a Hugging Face id like owner/name."
                )
            from huggingface_hub.constants import HF_HUB_CACHE

            # The cache's layout is documented. Reading it here saves 0.2 s of importing an HTTP client.
            repository = Path(HF_HUB_CACHE, "--".join(["models", *model.split("/")]))
            if (branch := repository / "refs" / self._revision).is_file():
                self._revision = branch.read_text().strip()
            self._folder = repository / "snapshots" / self._revision

    @property
    def folder(self) -> Path:
        """Where the files that have been fetched lie."""
        return self._folder

    def downloading_to(self, cache: Path) -> "ModelFiles":
        """The same model in a cache of its own, which no other program uses."""
        twin = copy.copy(self)
        twin._cache, twin._folder = cache, cache.joinpath(*self._folder.parts[-3:])
        return twin

    def has(self, names: Sequence[str]) -> bool:
        return all((self._folder / name).is_file() for name in names)

    def has_weights(self) -> bool:
        """Whether `weights` would download nothing."""
        return (
            self.is_local or self.has([_WEIGHTS]) or (self.has([_INDEX]) and self.has(_shards(self._folder / _INDEX)))
        )

    def weights_size(self) -> int:
        """In bytes, found without downloading them."""
        index = self.optional(_INDEX)
        return sum(map(self.size, _shards(index) if index else [_WEIGHTS]))

    def size(self, name: str) -> int:
        """The bytes of a file on the hub, or 0 if the hub does not say."""
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        constants.HF_HUB_DISABLE_TELEMETRY = True
        with suppress(Exception):  # the download that follows explains any failure
            return get_hf_file_metadata(hf_hub_url(self.name, name, revision=self._revision)).size or 0
        return 0

    def listing(self) -> tuple[list[str], str | None]:
        """The names of the files on the hub, and the architecture that it reports for GGUF files."""
        from huggingface_hub import HfApi

        with self._asking_hub("list the files"):
            info = HfApi().model_info(self.name, revision=self._revision)
        return [file.rfilename for file in info.siblings or []], (info.gguf or {}).get("architecture")

    def fetch(self, *choices: Sequence[str]) -> list[Path]:
        """The paths of a group of files: the first group that is here whole, or else that can be downloaded."""
        for names in choices:
            if self.has(names):
                return [self._folder / name for name in names]
        for names in () if self.is_local else choices:
            if all(self._download(name) for name in names):
                return [self._folder / name for name in names]
        wanted = ", or ".join(" with ".join(names) for names in choices)
        raise ModelError(f"The model {self.name} lacks a file that Cortex needs: {wanted}.")

    def optional(self, name: str) -> Path | None:
        """The path of a file that a model need not have."""
        if (self._folder / name).is_file():
            return self._folder / name
        if self.is_local:
            return None
        from huggingface_hub.constants import is_offline_mode

        # This is where huggingface_hub notes the files that a commit lacks, so that each is asked for once.
        lacking = self._folder.parents[1] / ".no_exist" / self._revision / name
        if lacking.exists() or is_offline_mode():
            return None
        if self._download(name):
            return self._folder / name
        with suppress(OSError):  # it takes no note of a mirror's bare 404
            lacking.parent.mkdir(parents=True, exist_ok=True)
            lacking.touch()
        return None

    def weights(self) -> list[Path]:
        """The model's safetensors: one file, or all of its shards."""
        [path] = self.fetch([_WEIGHTS], [_INDEX])
        if path.suffix != ".json":
            return [path]
        shards, facts = _shards(path), read_json(path).get("metadata")
        size = facts.get("total_size") if isinstance(facts, dict) else None
        if isinstance(size, int) and not self.is_local and not self.has(shards):
            progress.note(f"The weights of {self.name} are {size / 1e9:.1f} GB.")
        return self.fetch(shards)

    def _download(self, name: str) -> bool:
        """Whether the model has this file."""
        from huggingface_hub import constants, errors, hf_hub_download

        if not self._announced and not constants.is_offline_mode():
            progress.note(f"Downloading {self.name} from {constants.ENDPOINT}. This happens once.")
            self._announced = True
        with self._asking_hub(f"download {name}"), ExitStack() as bars:
            options: dict[str, Any] = {"revision": self._revision, "cache_dir": self._cache}
            try:
                bar = _bar_class(f"Downloading {self.name}", bars)
                path = Path(str(hf_hub_download(self.name, name, tqdm_class=bar, **options)))
            except errors.RemoteEntryNotFoundError:
                return False
            except Exception as error:
                cause, is_named = error.__cause__, isinstance(error, errors.HfHubHTTPError)
                if not is_named and isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == 404:
                    return False  # from a mirror, which leaves out the header that says what was not found
                raise
        if not _is_as_published(path):
            for stored in (path.resolve(), path.parent / path.readlink(), path):
                stored.unlink(missing_ok=True)
            raise ModelError(f"{name} of {self.name} arrived damaged. Check the connection and run the command again.")
        # The folder is named after the commit. Staying on it keeps the files in step if a branch moves meanwhile.
        folder = path.parents[name.count("/")]
        self._folder, self._revision = folder, folder.name
        return True

    @contextmanager
    def _asking_hub(self, purpose: str) -> Iterator[None]:
        from huggingface_hub import constants, errors

        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            yield
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise ModelError(
                f"Hugging Face has no model {self.name} at revision {self._revision} that you may read. "
                "Check the name, or run `hf auth login` if it is private or gated."
            ) from error
        except Exception as error:  # the HTTP client, the Xet client and the disk each raise their own kinds
            raise ModelError(
                f"Could not {purpose} of {self.name} ({type(error).__name__}: {error}). "
                "Check the connection and run the command again, or name a folder that holds the model."
            ) from error


def _shards(index: Path) -> list[str]:
    places = read_json(index).get("weight_map")
    shards = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
    if not shards or any(Path(shard).name != shard for shard in shards):
        raise ModelError(f"{index} does not list the model's shards by name. Fetch the model again.")
    return shards


def _is_as_published(path: Path) -> bool:
    """huggingface_hub checks only a download's length. It links a large file to a blob named by the hub's SHA-256."""
    if not (path.is_symlink() and re.fullmatch("[0-9a-f]{64}", published := path.readlink().name)):
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == published


def _bar_class(description: str, bars: ExitStack) -> Any:
    """The tqdm class that huggingface_hub asks for, drawing nothing itself and reporting to our progress."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO()})
            self._advance = bars.enter_context(progress.task(description, options.get("total"), "bytes"))
            self._advance(options.get("initial", 0))

        def update(self, n: int = 1) -> None:
            self._advance(n)

        # With these two, a Xet download reports to this one bar and does not open a second.
        def update_transfer(self, n: int) -> None: ...

        def set_transfer_postfix_str(self, text: str, refresh: bool = True) -> None: ...

    return Bar


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path} is not a readable JSON object ({error}). Fetch the model again.") from error
