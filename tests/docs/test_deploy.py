"""The examples in deploy/ name only what the product has. tests/check-deploy runs them through their own tools."""

import json
import re
from collections import defaultdict

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.files import CHECKOUT

from sidecar.errors import Problem
from sidecar.operations import OPERATIONS
from sidecar.settings import PREFIX, Settings

DEPLOY = CHECKOUT / "deploy"
RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "monitoring/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
DASHBOARD = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())

# Each query, with the text in which its result's labels are shown.
QUERIES = {
    **{rule["alert"]: (rule["expr"], rule["annotations"]["summary"]) for rule in RULES},
    **{
        f"{panel['title']} {target['refId']}": (target["expr"], target["legendFormat"])
        for panel in DASHBOARD["panels"]
        for target in panel["targets"]
    },
    **{
        f"variable {variable['name']}": re.sub(r"label_values\((.*), (\w+)\)", r"\1|{{\2}}", variable["query"]).split(
            "|"
        )
        for variable in DASHBOARD["templating"]["list"]
        if variable["type"] == "query"
    },
}
SCRAPE_LABELS = {"job", "instance"}
GROUPING = re.compile(r"\bby \((.*?)\)")
# Any word that is not a function, an operator or part of a number is taken for a metric.
SELECTOR = re.compile(r"(?<![\w.$])(?!(?:and|or|unless|offset)\b)([a-z_]\w*)\b(?!\s*\()(?:\{(.*?)\})?")
MATCHER = re.compile(r'(\w+)[=!~]+"(.*?)"')


@pytest.fixture(scope="module")
def exported(plain_server):
    """Metric -> label -> the values seen."""
    plain_server.client().search("a labelled series exists only once it has been counted")
    found = defaultdict(lambda: defaultdict(set), up={})
    for family in text_string_to_metric_families(plain_server.admin.request("GET", "/metrics").text):
        for sample in family.samples:
            labels = found[sample.name]
            for label, value in sample.labels.items():
                labels[label].add(value)
    return dict(found)


def codes(problem):
    return {problem.code}.union(*map(codes, problem.__subclasses__()))


def statuses(problem):
    return {str(problem.status)}.union(*map(statuses, problem.__subclasses__()))


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.sqlite_only
def test_a_query_names_only_exported_metrics_and_labels(exported, name):
    query, text = QUERIES[name]
    # Values that a healthy server has not shown yet.
    possible = {
        "outcome": codes(Problem),
        "status": statuses(Problem),
        "operation": set(OPERATIONS),
        "route": {"/health", "/metrics"},
    }
    grouped = {label for labels in GROUPING.findall(query) for label in labels.split(", ")}
    shown = set(re.findall(r"\{\{\s*(?:\$labels\.)?(\w+)", text))
    assert not grouped or shown <= grouped
    selectors = SELECTOR.findall(GROUPING.sub("", query))
    assert selectors
    for metric, matchers in selectors:
        assert metric in exported
        matched = dict(MATCHER.findall(matchers))
        assert grouped | shown | set(matched) <= set(exported[metric]) | SCRAPE_LABELS
        for label in set(matched) - SCRAPE_LABELS:
            assert set(matched[label].split("|")) <= exported[metric][label] | possible.get(label, set())


def test_every_alert_is_seen_to_fire_in_a_rule_test():
    tests = yaml.safe_load((DEPLOY / "monitoring/alerts.test.yaml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES}


def test_every_variable_in_the_examples_is_a_setting():
    fields = {PREFIX + name.upper(): field for name, field in Settings.model_fields.items()}
    real = {*fields, *(f"{name}_FILE" for name, field in fields.items() if "SecretStr" in str(field.annotation))}
    files = [CHECKOUT / "compose.yaml", CHECKOUT / "Dockerfile", CHECKOUT / "docs/deploy.md", *DEPLOY.rglob("*")]
    files = [file for file in files if file.is_file() and not {"__pycache__", "secrets"} & set(file.parts[-2:])]
    files = [file for file in files if not file.is_relative_to(DEPLOY / "plugins")]  # those configure no server
    named = {name: file for file in files for name in re.findall(rf"{PREFIX}\w+", file.read_text(encoding="utf-8"))}
    assert named
    assert {name: file for name, file in named.items() if name not in real} == {}
