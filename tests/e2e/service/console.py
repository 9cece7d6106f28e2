#!/usr/bin/python3
"""The console in headless Chromium, against a running weir. No test may leave an error in the browser's log, or a request
to anywhere else."""

import http.client
import http.server
import json
import sys
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from browser import Browser  # noqa: E402
from selenium.webdriver.common.keys import Keys  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import report  # noqa: E402

RULES = """
param limit = 100
rule login {
  key user
  match fail{2,} where outcome == "failure"
    then ok where outcome == "success"
  within 10m
  alert "{user} got in with {note}"
}
rule optional { key user match a? where kind == "never" then b where outcome == "failure" then c where kind == "nor this" within 1h }
rule shuffled { key user match all of (a where outcome == "failure", b where kind == "never", c) then d within 1h }
rule märker { match e quiet }
rule unreached { match e where kind == "never" }
rule hot { key user window 1h when max(celsius) > $limit resolve alert "{user} is hot" }
"""
MARKUP = '<img src="x" onerror="document.title=1"><b id="injected">&amp;</b>'
PATTERNS = {
    "loops": "a+ where n == 1 then any b* consecutive where n == 2 next c{2,4} where n == 3 then d where n == 4",
    "groups": "a then ((b next c)+ then d?){2,} then e",
    "negations": "a where n == 1 next not b where n == 2 then not c where n == 3 then d? then e then not f where n == 4",
    "any_order": "all of (a where n == 1, b where n == 2, c where n == 3, d where n == 4) then e",
    "fifty": "a{25} where n == 1 then (b then c){12}",
    "beyond_the_limit": "a{300} where n == 1 then b",
    "long_names": f'{"a" * 90}+ where note == "{"語" * 90}" then b',
}

# The pairs among a drawing's labels and boxes that overlap, and those that stick out of it.
OVERLAPS = """
const drawing = document.querySelector(".scroller > .drawing"), frame = drawing.getBoundingClientRect();
const parts = [...drawing.querySelectorAll("text, foreignObject")].filter((part) => part.textContent)
  .map((part) => [part.textContent, part.getBoundingClientRect()]);
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
return parts.flatMap(([text, a], i) => [
  ...parts.slice(0, i).filter(([, b]) => meet(a, b)).map(([other]) => `${text} and ${other}`),
  ...(a.left < frame.left - 1 || a.right > frame.right + 1 ? [`${text} sticks out`] : []),
]);
"""
LOOPS = """return document.querySelectorAll(".drawing path.line[d*='a8 8']").length"""


@contextmanager
def console(browser, rules=RULES, expected=(), **config):
    """`expected` names the failed requests that the browser may log."""
    with Served(rules, **config) as weir:
        weir.site = weir.url + "/"
        try:
            yield weir
        finally:
            browser.driver.get("about:blank")
            errors, requests = browser.errors(), browser.requests()
            browser.emulate()
        assert not [error for error in errors if not any(text in error for text in expected)], errors
        assert requests and all(url.startswith(weir.site) for url in requests), requests


def visit(browser, weir, view):
    browser.driver.get(f"{weir.site}#/{view}")


def log_in(weir, user, **more):
    weir.send(*[{"user": user, "outcome": outcome} | more for outcome in ("failure", "failure", "success")])


def markup_and_long_integers_stay_as_they_are(browser):
    with console(browser) as weir:
        log_in(weir, MARKUP, note=MARKUP, id=18446744073709551615, least=-9007199254740993)
        weir.send({"user": MARKUP, "outcome": "failure", "id": 9007199254740993, MARKUP: 1, "celsius": 500})
        visit(browser, weir, "")
        browser.find("[aria-label='Open incidents']", f"{MARKUP} is hot")
        assert not browser.texts("#injected, main img")
        browser.find("a.message", f"{MARKUP} got in with {MARKUP}").click()
        assert browser.find(".alert h2", "got in").text == f"{MARKUP} got in with {MARKUP}"
        assert browser.texts(".alert .chip") == [f"user {MARKUP}"]
        assert browser.texts(".lane-name") == ["fail ×2", "ok"]
        assert browser.run(
            "return [...document.querySelectorAll('.lane circle')].map((dot) => dot.cx.baseVal.valueInSpecifiedUnits)"
        ) == [0, 50, 100]
        event = json.loads(browser.find("details[open] .json").text)
        assert (event["note"], event["id"], event["least"]) == (MARKUP, 18446744073709551615, -9007199254740993)
        assert not browser.texts("#injected, main img")

        browser.find(".alert a", "Look up").click()
        browser.find(".partial", "Waits for fail")
        assert browser.find(".lookup input").get_property("value") == MARKUP
        assert json.loads(browser.texts(".partial .json")[0])["id"] == 9007199254740993
        assert not browser.texts("#injected, main img")


def a_rule_says_why_it_is_quiet(browser):
    with console(browser) as weir:
        visit(browser, weir, "rules/login")
        browser.find(".hints", "Time has not started")
        weir.send(*[{"user": "ann", "outcome": "failure"}] * 3)
        browser.find(".hints", "No event has met the step “ok”")
        browser.find(".hints", "Time is held back by")
        browser.find(".box .met", "3 met it")
        assert browser.texts(".box.unmet .title") == ["ok"]
        assert browser.texts(".box .held") == [f"{weir.get('/v1/rules/login')['partial_matches']} waiting here"]
        browser.find(".lookup input").send_keys("ann", Keys.ENTER)
        browser.find(".partial summary", "ok")
        for rule, hint in [
            ("optional", "the step “c”"),
            ("shuffled", "the step “b”"),
            ("märker", "declared quiet"),
            ("unreached", "No event has reached"),
            ("hot", "Its condition has not held"),
        ]:
            visit(browser, weir, f"rules/{rule}")
            browser.find(".hints", hint)

        browser.find("button", "Disable").click()
        browser.find("dialog[open] button", "Disable").send_keys(Keys.ENTER)
        browser.find(".hints", "This rule is off")
        assert not weir.get("/v1/rules/hot")["enabled"]
        browser.find("button", "Enable").click()
        browser.find(".heading button", "Disable")
        assert weir.get("/v1/rules/hot")["enabled"]


def the_editor_checks_and_applies_and_history_rolls_back(browser):
    with console(browser) as weir:
        before = weir.get("/v1/rules/login")["source"]
        visit(browser, weir, "editor/login")
        area = browser.find("textarea")
        assert area.get_property("value").strip() == before
        area.send_keys(Keys.CONTROL, "a")
        area.send_keys('rule login {\n match a where s == "é" and $nowhere then b within 1m }')
        assert browser.find("mark.error", "$nowhere").text == "$nowhere"
        assert browser.find("button", "Apply").get_attribute("aria-disabled") == "true"
        browser.find(".findings button", "line 2:29").click()
        browser.driver.switch_to.active_element.send_keys("n > $limit")
        browser.find(".box .condition", 's == "é" and n > $limit')
        assert not browser.texts("mark, .findings li")
        assert weir.get("/v1/rules/login")["source"] == before
        area.send_keys(Keys.CONTROL, Keys.ENTER)
        browser.find("#outcome", "Applied")
        assert weir.get("/v1/rules/login")["source"] == area.get_property("value")

        visit(browser, weir, "rules/login")
        browser.find("[aria-label=History] details:last-child summary").click()
        browser.find("button", "Roll back to this").click()
        browser.find("dialog[open] button", "Roll back").click()
        browser.find("[aria-label=Text]", "fail{2,}")
        assert weir.get("/v1/rules/login")["source"] == before


def a_param_is_set_or_refused(browser):
    with console(browser, expected=["status of 422"]) as weir:
        visit(browser, weir, "params")
        for text, outcome in [("plenty", "must be a number"), ("9007199254740993", "$limit is set")]:
            browser.find(".setting input").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)
            browser.find("#outcome", outcome)
        assert weir.get("/v1/params")["params"][0]["value"] == 9007199254740993


def a_refresh_keeps_focus_selection_and_scroll(browser):
    with console(browser) as weir:
        for number in range(30):
            log_in(weir, f"user{number}")
        wait_for("the alerts", lambda: weir.get("/v1/alerts")["latest"] == 30)
        visit(browser, weir, "alerts")
        browser.find(".feed [aria-current]").send_keys(Keys.DOWN * 20)
        chosen = browser.find(".feed [aria-current] .message").text
        assert browser.texts(".feed .message").index(chosen) == 20
        browser.run("getSelection().selectAllChildren(document.querySelector('.alert h2'))")
        state = "return [document.activeElement, String(getSelection()).trim(), Math.round(document.activeElement.getBoundingClientRect().top)]"
        before = browser.run(state)
        log_in(weir, "newcomer")
        browser.find(".feed li:first-child", "newcomer")
        after = browser.run(state)
        assert after[:2] == before[:2] and after[1] == chosen.strip() and abs(after[2] - before[2]) <= 1, (before, after)


def a_thousand_rules_are_searched(browser):
    with console(browser, "".join(f"rule r{number:04} {{ match e where n == {number} }}\n" for number in range(1000))) as weir:
        visit(browser, weir, "rules")
        browser.find(".heading", "1,000 rules")
        weir.send({"n": 777})
        browser.find("button.sort", "Alerts").click()
        browser.find("tbody tr:first-child", "r0777")
        browser.find("input[type=search]").send_keys("r099")
        assert browser.texts("tbody a") == [f"r099{digit}" for digit in range(10)]


def older_alerts_are_found_in_the_log(browser):
    with console(browser, 'rule each { match e where n != null alert "Number {n}." }') as weir:
        weir.send(*({"n": n} for n in range(1500)), after_ms=1)
        visit(browser, weir, "alerts")
        browser.find(".feed li:first-child", "Number 1499.")
        browser.find("button", "Older alerts").click()
        browser.find(".feed li:first-child", "Number 1299.")
        browser.find("input[type=search]").send_keys("number 7.")
        browser.find("button", "Search older alerts").click()
        browser.find(".feed li:only-child", "Number 7.")
        browser.find("button", "Resume").click()
        browser.find(".card", "None of these alerts has that text.")


def drawings_have_no_overlaps_and_views_fit_a_phone(browser):
    rules = RULES + "".join(f"rule {name} {{ match {pattern} within 1m }}\n" for name, pattern in PATTERNS.items())
    with console(browser, rules) as weir:
        for name in PATTERNS:
            automaton = weir.get(f"/v1/rules/{name}")["automaton"]
            visit(browser, weir, f"rules/{name}")
            browser.find("h1", name)
            for choice, boxes in [("step", len(automaton["steps"]) + 2), ("state", len(automaton["states"]) + 1)]:
                browser.find(".choices button", choice).click()
                assert len(browser.texts(".box")) == boxes
                assert choice == "state" or browser.run(LOOPS) == sum(
                    step["quantifier"] not in "?" for step in automaton["steps"]
                ), name
                assert not (overlaps := browser.run(OVERLAPS)), (name, choice, overlaps)
        visit(browser, weir, "operators")
        browser.find(".box.operator")
        assert browser.texts(".box .title") == [node["name"] for node in weir.get("/v1/plan")["stream_graph"]["nodes"]]
        assert not browser.run(OVERLAPS)

        log_in(weir, "x" * 300)
        browser.emulate(360, 700, "dark")
        views = {
            "": "a.message",
            "alerts": ".alert",
            "rules": "td",
            "rules/long_names": ".box",
            "params": ".setting",
            "operators": ".operator",
            "editor": ".terminal",
        }
        for view, sign in views.items():
            visit(browser, weir, view)
            browser.find(sign)
            assert browser.run("return document.documentElement.scrollWidth") <= 360, view


@contextmanager
def proxy(weir, prefix):
    """It outlives weir's restarts, and answers 502 between them."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                status, body = weir.request(self.path.removeprefix(prefix), Authorization=self.headers.get("Authorization", ""))
            except (OSError, http.client.HTTPException):
                status, body = 502, "Bad Gateway"
            self.send_response(status)
            self.send_header("Content-Type", self.extensions.get(Path(self.path).suffix, "text/html; charset=utf-8"))
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

        extensions = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # The browser hangs up when it leaves the page.
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{prefix}/"
        server.shutdown()


def behind_a_proxy_it_asks_for_the_token_and_outlasts_a_restart(browser):
    access = {"listen": "127.0.0.1:0", "token": "open-sesame-0123456789"}
    with (
        console(browser, expected=["status of 401", "status of 502"], http=access) as weir,
        proxy(weir, "/tools/weir") as weir.site,
    ):
        log_in(weir, "before")
        visit(browser, weir, "alerts")
        browser.find("#token[open] input").send_keys("wrong", Keys.ENTER)
        browser.find("#token[open]", "refused")
        browser.find("#token[open] input").send_keys(access["token"], Keys.ENTER)
        browser.find(".feed", "before")
        browser.driver.refresh()
        browser.find(".feed", "before")
        assert browser.run("return [Object.values(sessionStorage), localStorage.length]") == [[access["token"]], 0]

        weir.stop()
        browser.find("#trouble", "weir is unreachable")
        assert "Unreachable" in browser.driver.title
        weir.start()
        log_in(weir, "after")
        browser.find(".feed", "after")
        assert browser.texts("#trouble") == [""]
        browser.driver.get("about:blank")


def the_overview_shows_the_status(browser):
    with console(browser) as weir:
        log_in(weir, "ann")
        weir.process.stdin.write(b"not JSON\n")
        weir.process.stdin.flush()
        visit(browser, weir, "")
        browser.find(".tile", "4 since the start")
        browser.find("[aria-label=Time]", "Rejected1 event")
        browser.find("[aria-label=Time]", "Held back bystandard input")
        problems = weir.get("/v1/status")["problems"]
        browser.find(".verdict", f"weir has {len(problems)} problem" if problems else "weir is healthy")
        assert len(browser.texts(".verdict li")) == len(problems)


def a_field_that_no_event_has_is_named(browser):
    with console(browser, 'rule typo { match e where outcom == "failure" }') as weir:
        log_in(weir, "ann")
        visit(browser, weir, "")
        browser.find(".fields", "outcom, read by typo. Did you mean outcome?")
        browser.find(".fields a").click()
        browser.find(".hints", "No event has had the field “outcom”")
        browser.find(".hints", "Did you mean “outcome”?")


def a_resolved_alert_shows_its_reason_and_every_digit(browser):
    rule = r"""rule hot { key user when celsius > 50 and path != 'C:\#' resolve after 1h field at = now() field c = celsius }"""
    with console(browser, rule) as weir:
        weir.send({"user": "ann", "celsius": 60, "path": "a"})
        members = '"user":"ann","path":"a","celsius":41.2500000000000001,"price":1.10,"far":1e400'
        weir.process.stdin.write(f'{{"time":{weir.time_ms},{members}}}\n'.encode())
        weir.send()
        visit(browser, weir, "alerts")
        browser.find(".feed button", "resolved").click()
        browser.find(".alert", "condition Its condition resolved it")
        shown = browser.find("details[open] .json").text
        assert all(digits in shown for digits in (": 41.2500000000000001,", ": 1.10,", ": 1e400")), shown
        visit(browser, weir, "rules/hot")
        browser.find("[aria-label=Text] .string")
        assert browser.texts("[aria-label=Text] .string") == [r"'C:\#'"] and not browser.texts("[aria-label=Text] .comment")
        assert {"resolve", "after", "now"} <= set(browser.texts("[aria-label=Text] .keyword"))


def late_retracted_and_unplaced_are_shown(browser):
    rules = """rule unpaid { key n match order where s == "order" then not paid where s == "paid" within 10s alert "order {n}" }
        rule pair { key n match a where s == "a" then b where s == "b" within 1h alert "pair {n}" }"""
    with console(browser, rules) as weir:
        start = weir.time_ms
        weir.send({"n": 1, "s": "order"}, {"n": 2, "s": "a"})
        weir.send({}, after_ms=20000)
        visit(browser, weir, "alerts")
        browser.find(".alert h2", "order 1")
        weir.send_late({"ts": start + 5000, "n": 1, "s": "paid"}, {"ts": start, "n": 2, "s": "b"})
        weir.send_late({"ts": start, "n": 3, "s": "a"}, {"ts": start + 1000, "n": 3, "s": "b"})
        browser.find("[aria-label='The late event that took it back']", "paid")
        browser.find(".alert header", "taken back")
        browser.find(".feed button", "taken back")
        browser.find(".feed button", "retracted").click()
        browser.find("[aria-label='The alert that it takes back']", "order")
        browser.find(".feed button", "pair 3").click()
        browser.find(".alert .badges", "late")
        visit(browser, weir, "rules/pair")
        browser.find(".hints", "could not place 1 late event")
        assert [rule["unplaced"] for rule in weir.get("/v1/rules")["rules"] if rule["name"] == "unpaid"] == [0]


TESTS = [
    late_retracted_and_unplaced_are_shown,
    a_field_that_no_event_has_is_named,
    a_resolved_alert_shows_its_reason_and_every_digit,
    the_overview_shows_the_status,
    markup_and_long_integers_stay_as_they_are,
    a_rule_says_why_it_is_quiet,
    the_editor_checks_and_applies_and_history_rolls_back,
    a_param_is_set_or_refused,
    a_refresh_keeps_focus_selection_and_scroll,
    a_thousand_rules_are_searched,
    older_alerts_are_found_in_the_log,
    drawings_have_no_overlaps_and_views_fit_a_phone,
    behind_a_proxy_it_asks_for_the_token_and_outlasts_a_restart,
]

if __name__ == "__main__":
    with Browser() as shared:
        report([(test.__name__.replace("_", " "), partial(test, shared)) for test in TESTS])
