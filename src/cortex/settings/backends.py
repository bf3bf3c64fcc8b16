"""Settings of the model backends, which all three parts share."""

import os
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt

from cortex.settings.section import Secret, Section


def _web_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must begin with http:// or https:// and a host")
    return address


Address = Annotated[str, AfterValidator(_web_address)]
Provider = Literal["bedrock", "vertex", "direct"]


class ApiSettings(Section):
    base_url: Address | None = None
    """The address of an OpenAI-compatible server. Unset, it is OPENAI_BASE_URL, or else OpenAI's."""
    model: str | None = None
    """The model to request from it."""
    key: Secret = None
    """Its API key."""


class BackendSettings(Section):
    default: Literal["local", "api"] = "local"
    """Where a model runs when none is named."""
    api: ApiSettings = ApiSettings()
    llm_backend: str | None = None
    """The model behind the llm worker and the experts. Unset, it is the one that answers."""
    expert_backends: Annotated[dict[str, str], BeforeValidator(lambda value: value or {})] = Field(default={})
    """A model for each kind of worker that should have its own, such as `math: openai:gpt-4o-mini`."""
    timeout_seconds: float = Field(default=300, gt=0, le=86_400)
    """How long a server may stay silent before a request fails."""
    retries: NonNegativeInt = 2
    """How often a request is sent again after a time-out, a rate limit or a server's error."""


class LlmSettings(Section):
    provider: Provider | None = None
    """How an `anthropic:` model is reached. Unset, it is the one whose credentials are present."""
    key: Secret = None
    """The API key for direct or Bedrock, or an access token for Vertex. Unset, the provider's usual ones are used."""
    region: str | None = None
    """The region on Bedrock or Vertex. Unset, it is AWS_REGION or CLOUD_ML_REGION."""
    project: str | None = None
    """The Google Cloud project on Vertex. Unset, it is ANTHROPIC_VERTEX_PROJECT_ID."""
    base_url: Address | None = None
    """An address to use in place of the provider's own, such as a gateway's."""
    fallback_mode: Literal["rule_based", "none"] = "rule_based"
    """What focus does when its model fails: use the rule-based plan, or show no card."""

    def provider_for(self, model: str = "") -> Provider:
        """Bedrock comes last, since AWS's credentials may be on a server that only a request can find."""
        key = self.key.get_secret_value().strip() if self.key else ""
        if self.provider:
            return self.provider
        if "anthropic." in model or model.startswith("arn:"):  # Bedrock's ids, which no other takes
            return "bedrock"
        if key.startswith("sk-ant-") if key else _has_any("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE"):
            return "direct"
        return "vertex" if self.project or _has_any("ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION") else "bedrock"


def _has_any(variables: str) -> bool:
    return any(map(os.environ.get, variables.split()))
