import pytest

from cortex.errors import SettingsError
from cortex.settings import Settings, load_settings


def size(**arguments):
    return load_settings(**arguments).adaptive_engine.council_size


def test_each_layer_overrides_the_one_before(home, write, tmp_path, monkeypatch):
    def yaml(value):
        return f"adaptive_engine:\n  council_size: {value}\n"

    assert size() == 3
    write(home / "config" / "settings.yaml", yaml(4) + "  turbo_quant:\n    bits: 2\n")
    assert size() == 4
    write("config/settings.yaml", yaml(5))
    monkeypatch.chdir(tmp_path)
    assert size() == 4, "a config folder counts only when the user points to it"
    assert size(config="config") == 5
    write("config/settings.local.yaml", yaml(6))
    monkeypatch.setenv("CORTEX_CONFIG", "config")
    assert size() == 6
    monkeypatch.setenv("CORTEX_ADAPTIVE_ENGINE__COUNCIL_SIZE", "7")
    assert size() == 7
    assert size(overrides={"adaptive_engine.council_size": "8"}) == 8
    assert load_settings().adaptive_engine.turbo_quant.bits == 2


def test_variables_fill_in_and_are_never_read_as_yaml(write, monkeypatch):
    folder = write("c/settings.yaml", "backends:\n  api:\n    key: ${KEY}\n    base_url: http://${HOST}/v1\n").parent
    monkeypatch.setenv("KEY", "a: [b")
    monkeypatch.setenv("HOST", "localhost")
    settings = load_settings(folder)
    assert settings.backends.api.key.get_secret_value() == "a: [b"
    assert settings.backends.api.base_url == "http://localhost/v1"
    assert "a: [b" not in repr(settings) + settings.model_dump_json()

    monkeypatch.delenv("KEY")
    assert load_settings(folder).backends.api.key is None
    monkeypatch.delenv("HOST")
    with pytest.raises(SettingsError, match="HOST"):
        load_settings(folder)


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("adaptive_engine:\n  turbo_quant:\n    bitz: 3", r"turbo_quant\.bitz.*Did you mean .*turbo_quant\.bits"),
        ("memroy:\n  max_file_mb: 3", r"memroy\.max_file_mb"),
        ("memory:\n  max_file:", r"memory\.max_file "),
        ("adaptive_engine:\n  turbo_quant:\n    bits: 9", r"bits in .*settings\.yaml"),
        ("backends:\n  api:\n    kee: hunter2", "kee"),
        ("backends:\n  api:\n    key: [hunter2]", "key"),
        ("backends:\n  key: 'hunter2\n", "not valid YAML at line"),
        ("- hunter2", "must hold"),
        ("a: &a\n  b: *a", "nests deeper"),
    ],
)
def test_bad_settings_are_named_and_their_values_are_not(write, yaml, message):
    with pytest.raises(SettingsError, match=message) as error:
        load_settings(write("c/settings.yaml", yaml).parent)
    assert "hunter2" not in str(error.value)


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("CORTEX_MEMORY__MAX_FILE", "3")
    with pytest.raises(SettingsError, match="CORTEX_MEMORY__MAX_FILE"):
        load_settings()


def test_empty_headings_and_other_encodings_change_nothing(write, monkeypatch):
    monkeypatch.delenv("CORTEX_MEMORY__MODEL")
    assert load_settings(write("c/settings.yaml", "memory:\nbackends:\n".encode("utf-16")).parent) == Settings()
    assert load_settings(write("d/settings.yaml", "adaptive_engine.router:\n").parent) == Settings()


def test_every_setting_is_described():
    assert [name for name, field in Settings.declared().items() if not field.description] == []
