from unittest.mock import Mock

import pytest
from mcp import types
from pydantic import ValidationError

from support.flows import output
from support.mcp_servers import configure, raw


async def test_a_message_is_parsed_before_it_is_validated(workspace, call, monkeypatch):
    adapter = types.jsonrpc_message_adapter
    monkeypatch.setattr(adapter, "validator", validator := Mock(wraps=adapter.validator))
    configure(workspace, s=raw())
    assert output(await call("s.echo", {"text": "Hi"})) == "Hi"
    assert validator.validate_python.called and not validator.validate_json.called
    with pytest.raises(ValidationError, match="json_invalid"):
        adapter.validate_json("{")
