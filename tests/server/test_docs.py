import re

from tacit.cli.main import COMMANDS
from tacit.config import load_settings
from tacit.config.loader import ENVIRONMENT_KEYS
from tacit.tools.toolbox import declared_tools
from tests.server import config_reference

ROOT = config_reference.PAGE.parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_configuration_page_is_up_to_date():
    assert config_reference.PAGE.read_text() == config_reference.page()
    assert [name for name in ENVIRONMENT_KEYS if name not in config_reference.page()] == []


def test_every_tool_command_and_page_is_documented():
    tools = (ROOT / "docs/tools.md").read_text()
    assert [tool.name for tool in declared_tools() if f"`{tool.name}`" not in tools] == []
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"tacit {name}" not in manual] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_every_relative_link_leads_somewhere():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name


def test_the_compose_config_is_valid():
    environment = {"TACIT_ADMIN_KEY": "key", "MINIO_PASSWORD": "password"}
    settings = load_settings(ROOT / "deploy/compose.tacit.yaml", {"config.strict": True}, environment)
    assert settings.auth.active
