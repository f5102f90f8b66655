import logging
from datetime import timedelta

import pytest

from tacit.config import load_settings
from tacit.errors import ConfigError, InvalidArguments
from tests.support.server import run_tacit


@pytest.fixture
def load(tmp_path):
    def load(text, flags=None, encoding="utf-8", **environment):
        path = tmp_path / "tacit.yaml"
        path.write_bytes(text.encode(encoding))
        return load_settings(path, flags, environment)

    return load


def test_every_fault_is_reported_at_once_with_its_key_and_line(load):
    text = (
        "server:\n  address: nowhere\n"
        "sessions:\n  handles:\n    ttl: soon\n"
        "auth:\n  oidc:\n    enabled: true\n"
        "audit:\n  delivery: later\n"
        "personas:\n  default_persona: admin\n"
    )
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert [line.strip().split(": ")[:2] for line in raised.value.message.splitlines()[1:]] == [
        ["line 2", "server.address"],
        ["line 5", "sessions.handles.ttl"],
        ["line 7", "auth.oidc"],
        ["line 10", "audit.delivery"],
        ["line 12", "personas.default_persona"],
    ]


def test_keys_that_do_nothing_share_one_warning(load, caplog):
    with caplog.at_level(logging.WARNING):
        load("tuning: {rules: 1}\nserver:\n  prompts: [a]\nicons: {enabled: true}\n")
    assert len(caplog.messages) == 1
    assert caplog.messages[0].endswith("do nothing: icons, server.prompts, tuning")


def test_an_unknown_key_warns_with_the_nearest_and_fails_when_strict(load, caplog):
    load("server:\n  nmae: x\n")
    assert "line 2: server.nmae: is not a known key; did you mean name?" in caplog.text
    with pytest.raises(ConfigError, match="nmae"):
        load("config: {strict: true}\nserver:\n  nmae: x\n")


def test_a_misspelt_persona_rule_is_always_fatal(load):
    with pytest.raises(ConfigError, match="did you mean deny"):
        load("personas:\n  analyst:\n    tables: {denny: [a.b.c]}\n")
    with pytest.raises(ConfigError, match=r"catalog\.schema\.table"):
        load("personas:\n  analyst:\n    tables: {deny: [salaries]}\n")


@pytest.mark.parametrize("secret", ["0123", "no", "a: b # c", "'\"", "x\nadmin: {enabled: false}", "[1]"])
def test_a_variable_is_text_whatever_it_holds(load, secret):
    settings = load("auth:\n  api_keys:\n    keys:\n      - {name: a, key: ${KEY}}\n", KEY=secret)
    assert settings.auth.api_keys.keys[0].key.get_secret_value() == secret
    assert settings.admin.enabled


def test_variables_have_fallbacks_and_may_sit_inside_text(load):
    settings = load('server:\n  name: "${A}-${B:-two}"\n  description: ${UNSET}\nsessions: {ttl: 1h30m}\n', A="one")
    assert (settings.server.name, settings.server.description) == ("one-two", "")
    assert settings.sessions.ttl == timedelta(minutes=90)


def test_an_empty_api_key_is_refused_and_no_error_shows_a_secret(load):
    with pytest.raises(ConfigError, match="environment variable"):
        load('auth: {api_keys: {keys: [{name: a, key: "${UNSET}"}]}}')
    with pytest.raises(ConfigError) as raised:
        load("auth: {api_keys: {keys: [{name: a, key: hunter2}, {name: b, key: hunter2}]}}")
    assert "hunter2" not in str(raised.value)


def test_flags_beat_the_environment_which_beats_the_file(load):
    assert load("profile: a0").profile == "a0"
    assert load("profile: a0", TACIT_PROFILE="a1").profile == "a1"
    assert load("profile: a0", {"profile": "a2"}, TACIT_PROFILE="a1").profile == "a2"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_reads_alike_however_it_was_saved(load, encoding):
    assert load("server:\r\n  name: Café\r\n", encoding=encoding).server.name == "Café"


def test_broken_files_get_a_clear_error(load):
    with pytest.raises(ConfigError, match="line 2"):
        load("server:\n\tname: x\n")
    with pytest.raises(ConfigError, match="set twice"):
        load("profile: a0\nprofile: a1\n")
    with pytest.raises(ConfigError, match="without end"):
        load("a: &a [*a]\n")
    with pytest.raises(InvalidArguments, match="not a text file"):
        load("server:\0 1 and a good deal more")


def test_anchors_and_merges_work(load):
    settings = load("personas:\n  a: &base {roles: [a], priority: 3}\n  b: {<<: *base, roles: [b]}\n")
    assert (settings.personas["b"].roles, settings.personas["b"].priority) == (["b"], 3)


def test_each_data_folder_has_a_home_of_its_own(tmp_path):
    folders = [tmp_path / "a" / "data", tmp_path / "b" / "data"]
    for folder in folders:
        folder.mkdir(parents=True)
    assert len({load_settings(flags={"data": folder}, environment={}).home for folder in folders}) == 2


def test_init_writes_a_config_that_is_valid_with_every_example_switched_on(tmp_path, load):
    path = tmp_path / "new.yaml"
    assert run_tacit("init", path).returncode == 0
    assert "File exists" in run_tacit("init", path).stderr
    (tmp_path / "data").mkdir()
    lines = path.read_text().splitlines()
    examples = [
        line.replace("# ", "", 1) if line.lstrip("# ")[:1].islower() and line.lstrip().startswith("#") else line
        for line in lines
    ]
    settings = load("config: {strict: true}\n" + "\n".join(examples))
    assert settings.auth.oidc.enabled
    assert list(settings.toolkits.trino.instances) == ["warehouse"]
