"""A served weir whose every answer is checked against docs/openapi.yaml."""

import re

import jsonschema
import yaml
from served import Served
from support import ROOT

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())


def as_json_schema(node):
    """With references followed, and OpenAPI 3.0's `nullable` spelt out."""
    if isinstance(node, list):
        return [as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return as_json_schema(SPEC["components"][kind][name])
    plain = {name: as_json_schema(value) for name, value in node.items()}
    return {"anyOf": [{"type": "null"}, plain]} if plain.pop("nullable", False) else plain


class Described(Served):
    def request(self, path, body=None, **headers):
        status, answer = super().request(path, body, **headers)
        described = SPEC["paths"].get(re.sub("^/v1/(rule|sink)s/[^/]+", r"/v1/\1s/{\1}", path.partition("?")[0]), {})
        if operation := described.get("get" if body is None else "post"):
            response = as_json_schema(operation["responses"].get(str(status)) or operation["responses"].get("default"))
            for content in response["content"].values() if response else []:
                jsonschema.validate(answer, content["schema"])
        return status, answer
