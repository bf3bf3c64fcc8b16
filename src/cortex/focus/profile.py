"""What focus has learnt of this user: their baseline, their labels and the classifier trained on them."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cortex.errors import InputError, StorageError
from cortex.focus.files import focus_folder, write_whole
from cortex.focus.state import Baseline, Classifier, Signals, State, add_label, train

Model = TypeVar("Model", bound=BaseModel)


class Profile:
    def __init__(self) -> None:
        self._folder = focus_folder()
        self._labels = self._folder / "labels.jsonl"

    def baseline(self) -> Baseline:
        return self._load(Baseline, "calibrate") or Baseline()

    def classifier(self) -> Classifier | None:
        return self._load(Classifier, "train")

    def update_baseline(self, measured: Baseline) -> None:
        """Signals that were not measured this time keep their earlier values."""
        self._save(Baseline(personal=self.baseline().personal | measured.personal))

    def keep_learnt(self, start: Baseline, learnt: Baseline) -> Baseline:
        """Save what a session has learnt since `start`, and return it. A calibration made meanwhile comes first."""
        calibrated = {
            name: usual for name, usual in self.baseline().personal.items() if usual != start.personal.get(name)
        }
        merged = Baseline(personal=learnt.personal | calibrated)
        if learnt != start:
            self._save(merged)
        return merged

    def label(self, state: str, signals: Signals) -> None:
        """Record what the user says that their state is, beside the signals of the moment."""
        if state.upper() not in set(State):
            raise InputError(f"The state is one of flow, hyper, hypo and recovery, not {state}.")
        if not signals:
            raise InputError("Nothing is being measured just now, so there is nothing to label.")
        add_label(self._labels, State(state.upper()), signals)

    def train(self) -> Classifier:
        classifier = train(self._labels, self.baseline())
        self._save(classifier)
        return classifier

    def _save(self, model: BaseModel) -> None:
        write_whole(self._folder / _file_name(type(model)), model.model_dump_json(indent=2))

    def _load(self, kind: type[Model], command: str) -> Model | None:
        file = self._folder / _file_name(kind)
        try:
            return kind.model_validate_json(file.read_bytes()) if file.exists() else None
        except ValidationError:
            raise StorageError(f"{file} is damaged. Delete it, then run `cortex focus {command}`.") from None


def _file_name(kind: type[BaseModel]) -> str:
    return f"{kind.__name__.lower()}.json"
