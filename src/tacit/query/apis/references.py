"""How APIs and their operations are named, so that knowledge can be filed against them."""

import re

from tacit.references import mcp_reference

_REFERENCE = re.compile(r"mcp:(?:connection:\(api,\s*([^,()]+)\)|endpoint:\(([^,()]+),\s*(.+)\))", re.DOTALL)


def operation_reference(connection: str, operation_key: str) -> str:
    return mcp_reference("endpoint", f"({connection},{operation_key})")


def parse_api_reference(text: str) -> tuple[str, str | None] | None:
    """The connection of `mcp:connection:(api,crm)`; the connection and operation of `mcp:endpoint:(crm,getUser)`."""
    match = _REFERENCE.fullmatch(text.strip())
    return (match[1] or match[2], match[3]) if match else None
