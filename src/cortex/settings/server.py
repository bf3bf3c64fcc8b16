"""Settings of `cortex serve`."""

from cortex.settings.section import Section


class ServerSettings(Section):
    pass
