"""Requests made up from the OpenAPI schema, valid and not, get the replies that it describes."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.mark.parametrize(("mode", "examples"), [(GenerationMode.POSITIVE, 4), (GenerationMode.NEGATIVE, 2)])
def test_replies_follow_the_schema(server, mode, examples):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema, statuses = schemathesis.openapi.from_url(f"{server.url}/openapi.json", config=config), set()
    for operation in (each.ok() for each in schema.get_all_operations()):
        if mode is GenerationMode.NEGATIVE and not any(each.media_type.endswith("json") for each in operation.body):
            continue

        @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            response = case.call_and_validate(headers={"Authorization": f"Bearer {server.token}"}, checks=CHECKS)
            statuses.add(response.status_code)

        check()
    assert 400 in statuses
    assert 401 not in statuses
