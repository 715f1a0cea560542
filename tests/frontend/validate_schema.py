"""An outside validator, given the JSON Schema, takes valid specs and refuses bad outlines."""

import json
import sys
import unittest
from pathlib import Path

try:
    import jsonschema
    import yaml
except ImportError:
    print("this needs the jsonschema and PyYAML packages")
    sys.exit(77)

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "generator/frontend/spec.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)

# The parser refuses each of these too, in mistakes.txt.
BAD_OUTLINES = [
    "schedule: []",
    "format: 2",
    "kernel: my-kernel",
    "doc:",
    "include: base.yaml",
    "require: N > 0",
    "params: [N: dim]",
    "body: y[i] = 1",
    "body: [for: j in N]",
    "body: [{for: j in N, body: []}]",
    "body: [else: []]",
    "passes: {}",
    "passes: {p: {grd: {j: N}, body: []}}",
    "reference: {tiles: {}, body: []}",
    "variants: {half: f16}",
    "schedules: [persistent: 1]",
    "parity: {single: base.yaml}",
]


class Schema(unittest.TestCase):
    def test_is_well_formed(self):
        jsonschema.Draft202012Validator.check_schema(SCHEMA)

    def test_takes_every_valid_spec(self):
        paths = [*ROOT.glob("specs/**/*.yaml"), *ROOT.glob("tests/examples/*.yaml")]
        self.assertGreater(len(paths), 11)
        for path in paths:
            with self.subTest(path):
                VALIDATOR.validate(yaml.safe_load(path.read_text(encoding="utf-8")))

    def test_refuses_bad_outlines(self):
        for text in BAD_OUTLINES:
            with self.subTest(text):
                self.assertFalse(VALIDATOR.is_valid(yaml.safe_load(text)))


if __name__ == "__main__":
    unittest.main()
