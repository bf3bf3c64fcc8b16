"""Settings for all three parts. Each is declared once, with its default and its description."""

from cortex.settings.backends import BackendSettings, LlmSettings
from cortex.settings.cpu import CpuSettings
from cortex.settings.documents import read_yaml
from cortex.settings.engine import (
    DEFAULT_MODEL,
    AdaptiveEngineSettings,
    RouterSettings,
    SamplingSettings,
    TurboQuantSettings,
)
from cortex.settings.focus import FocusSettings
from cortex.settings.gpu import GpuSettings
from cortex.settings.interventions import EvalSettings, PlannerSettings, TriggerSettings
from cortex.settings.layers import Settings, load_settings
from cortex.settings.memory import MemorySettings, OcrSettings
from cortex.settings.server import ServerSettings
from cortex.settings.workers import CodeSettings, SearchSettings, WorkerSettings

__all__ = [
    "DEFAULT_MODEL",
    "AdaptiveEngineSettings",
    "BackendSettings",
    "CodeSettings",
    "CpuSettings",
    "EvalSettings",
    "FocusSettings",
    "GpuSettings",
    "LlmSettings",
    "MemorySettings",
    "OcrSettings",
    "PlannerSettings",
    "RouterSettings",
    "SamplingSettings",
    "SearchSettings",
    "ServerSettings",
    "Settings",
    "TriggerSettings",
    "TurboQuantSettings",
    "WorkerSettings",
    "load_settings",
    "read_yaml",
]
