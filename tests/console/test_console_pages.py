"""What holds for every page: it loads, shows text as text, fits a phone, passes axe, and respects the key's role."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.console import MENU, missing
from support.people import observe
from support.samples import ALL_KINDS, ago, item

pytestmark = pytest.mark.sqlite_only

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
MARKUP = '<script>window.ran = 1</script><img src="/planted" onerror="window.ran = 1"><b>bold</b>'
ADMIN_PAGES = {"keys", "policy", "audit", "llm"}
READING = re.compile("Apply|Preview|Search|Refresh")
# Only colours differ between the themes.
FINDINGS = """async (part) => {
  const found = [];
  for (const [theme, runOnly] of [["light", undefined], ["dark", ["color-contrast", "link-in-text-block"]]]) {
    document.documentElement.dataset.theme = theme;
    const {violations} = await axe.run(part, {resultTypes: ["violations"], preload: false, ...(runOnly && {runOnly})});
    const grave = violations.filter((each) => ["serious", "critical"].includes(each.impact));
    found.push(...grave.map((each) => `${theme} ${each.id}: ${each.nodes[0].html}`));
  }
  return found;
}"""
OFF_SCREEN = """() => [...document.querySelectorAll("main, main :is(a, button, input, select, textarea)")]
  .filter((each) => each.getBoundingClientRect().right > innerWidth || each.scrollWidth > innerWidth)
  .map((each) => each.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def filled(plain_server):
    """A project with markup in everything, and the pages that show it."""
    api = plain_server.client().using(session="s1")
    api.batch([item(kind, content=MARKUP) for kind in ALL_KINDS])
    api.batch([item("fact", content=f"The walrus {verb} awake {MARKUP}") for verb in ("is", "is not")])
    api.set_state(MARKUP)
    uid = api.store(title=MARKUP, content=f"walrus {MARKUP}", pinned=True, tags=["x" * 60], timestamp=ago(days=2))[
        "uid"
    ]
    observe(api, "prompt", text=f"walrus {MARKUP}")
    api.update(uid, content=f"The walrus {MARKUP}")
    assert api.run("review")["conflicts"]
    showing = {name: {} for name in ("knowledge", "review", "memories", "state")} | {
        "memory": {"id": uid},
        "lab": {"q": "walrus"},
        "preview": {"prompt": "walrus", "expected": uid},
        "session": {"id": "s1", "private": "yes"},
        "jobs": {"type": "week"},
    }
    return api, showing


def test_every_page_shows_markup_as_text_fits_a_phone_and_passes_axe_in_light_and_dark(console, filled):
    """One test, because a visit to every page is what takes the time."""
    api, showing = filled
    requests, findings = [], {}
    page, has_axe = console.page, AXE.exists()

    def check(name, part):
        findings[name] = page.evaluate(FINDINGS, part) if has_axe else []

    page.on("request", lambda request: requests.append(request.url))
    console.project = api.project
    page.goto(console.address("knowledge"))
    if has_axe:
        page.evaluate(AXE.read_text(encoding="utf-8"))
    console.expect_signed_out()
    check("signing in", "html")
    console.enter(api.as_admin().key)
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    assert console.menu.get_by_role("link").evaluate_all(r"all => all.map((a) => a.hash.match(/\w+/)[0])") == list(MENU)
    console.errors.clear()  # the 401 by which the page learnt that nobody was signed in
    check("the frame", "html")
    console.button("Add a skill").click()
    check("a dialog", "dialog")
    page.keyboard.press("Escape")

    page.set_viewport_size({"width": 360, "height": 650})
    for name, params in ({name: {} for name in MENU} | showing).items():
        console.open(name, **params)
        text = page.text_content("main")
        assert "cannot be shown" not in text, name
        # The preview is exactly what an agent is given, in which closing tags are defused.
        assert name not in showing or (MARKUP.replace("</", "&lt;/") if name == "preview" else MARKUP) in text, name
        assert page.evaluate("[window.ran, document.querySelector('main :is(script, img)')]") == [None, None], name
        assert (console.errors, page.evaluate(OFF_SCREEN)) == ([], []), name
        check(name, "main")
    page.get_by_role("button", name="Menu").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    own = (f"{api.server.url}/admin", f"{api.server.url}/openapi.json")
    assert [url for url in requests if not url.startswith(own)] == []
    assert {name: each for name, each in findings.items() if each} == {}
    if not has_axe:
        missing("all passed but the accessibility checks, which need axe-core (npm install)")


def test_a_read_key_sees_no_write_controls_and_no_other_project(console, filled, plain_server):
    (api, showing), other = filled, plain_server.client()
    other.store(content="Not for the reader")
    console.sign_in(plain_server.client(api.project, role="read"))
    expect(console.switcher.get_by_role("option")).to_have_text([api.project])
    expect(console.menu.get_by_role("link")).to_have_count(len(MENU) - len(ADMIN_PAGES))
    for name in ("review", "knowledge", "memories", "memory", "state", "jobs", "people", "projects"):
        console.open(name, **showing.get(name, {}))
        expect(console.main.get_by_role("button").filter(has_not_text=READING), name).to_have_count(0)
        expect(console.main.get_by_role("checkbox"), name).to_have_count(0)
    assert console.errors == []

    console.open("memories", project=other.project)
    expect(console.switcher).to_have_value(api.project)
    assert "Not for the reader" not in console.page.content()
    body = {"project": api.project, "content": "overwritten"}
    url = f"{plain_server.url}/admin/api/set_state"
    assert console.context.request.post(url, data=body, headers={"X-Agentmem-Console": "1"}).status == 403
    assert api.state()["content"] == MARKUP
