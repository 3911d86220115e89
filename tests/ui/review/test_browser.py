"""The page as a reviewer meets it: `labelstore review`, and a keyboard in headless Chromium."""

import os
import re
import shutil
from contextlib import ExitStack

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.invoking import invoke
from tests.support.reviewing import SCRIPT, add_animals, add_task, card_of, review_process
from tests.support.stores import rows

CHROMIUM = "/usr/bin/chromium"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which(CHROMIUM):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{CHROMIUM} is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def served(browser, copy_animals):
    """A store and its link. Each test adds a task of its own."""
    store = copy_animals()
    with review_process(store) as (server, link):
        yield store, link
    assert server.returncode == 0


@pytest.fixture
def shared(served):
    return served[0]


@pytest.fixture
def open_page(browser, served):
    """Opens a page as a new reviewer. A script error, or a request elsewhere, fails the test."""
    link, faults = served[1], []
    with ExitStack() as contexts:

        def opened(address, reviewer="first"):
            page = contexts.enter_context(browser.new_context()).new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(link) or faults.append(sent.url))
            page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(link + address)
            if reviewer:
                page.get_by_label("Your name").fill(reviewer)
                page.keyboard.press("Enter")
                page.wait_for_selector("#reviewer:not(:empty)")
                page.wait_for_selector(".card, .tile")
            return page

        yield opened
    assert not faults


def on_show(page):
    return page.locator(".card h1").inner_text()


def press(page, *keys, saving):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saving")).to_have_text(f"✓ Saved: {saving}")


def decisions(store, task):
    query = f"SELECT item, action, label FROM decisions WHERE task = '{task}' ORDER BY revision"
    return rows(store, query)


def labels_of(store, task):
    return dict(rows(store, f"SELECT item, label FROM item_quality WHERE task = '{task}'"))


def test_decisions_by_keyboard_survive_a_reload_and_reach_sql_and_export(
    shared, open_page, tmp_path
):
    before = labels_of(add_animals(shared, task="keys"), "keys")
    page = open_page("?task=keys")
    assert page.wait_for_function("() => document.querySelector('.viewer img').naturalWidth == 20")
    page.keyboard.press("z")
    expect(page.locator(".viewer img")).to_have_css("scale", "2.5")

    press(page, "a", saving=f"{(kept := on_show(page))} → {before[kept]}")
    press(page, "3", saving=f"{(picked := on_show(page))} → owl")
    press(page, "c", "O", "Enter", saving=f"{(typed := on_show(page))} → owl")
    skipped = on_show(page)
    page.keyboard.press("n")
    press(page, "r", saving=f"removed {(removed := on_show(page))}")
    press(page, "3", saving=f"{(undone := on_show(page))} → owl")
    expect(page.locator("#proved-right")).to_have_text("80%")

    page.reload()
    expect(page.locator("#proved-right")).to_have_text("80%")
    press(page, "u", saving=f"undid {undone}")
    expect(page.locator(".card h1")).to_have_text(undone)
    expect(page.locator("#waiting")).to_have_text("2")

    now = before | {picked: "owl", typed: "owl", removed: None}
    assert labels_of(shared, "keys") == now
    query = "SELECT item FROM flags WHERE task = 'keys' AND state = 'open'"
    assert set(invoke(shared, "sql", query, "--format", "csv").stdout.split()[1:]) == {
        skipped,
        undone,
    }
    assert rows(shared, "SELECT DISTINCT reviewer FROM decisions WHERE task = 'keys'") == [
        ("first",)
    ]
    shared.export(tmp_path / "out", task="keys")
    exported = pd.concat(map(pd.read_parquet, (tmp_path / "out").glob("*.parquet")))
    assert dict(zip(exported.item, exported.label, strict=True)) | {removed: None} == now


def test_quick_keys_each_decide_on_one_item_and_a_held_key_on_only_one(shared, open_page):
    add_animals(shared, ties=14, task="quick")
    page = open_page("?task=quick")
    for _ in range(3):
        page.keyboard.down("r")
    page.keyboard.up("r")
    for _ in range(13):
        page.wait_for_selector(".card")
        page.keyboard.press("3")
    expect(page.locator("#finished")).to_be_visible()
    made = decisions(shared, "quick")
    assert [action for _, action, _ in made] == ["remove"] + ["label"] * 13
    assert len({item for item, _, _ in made}) == 14


def test_a_transcription_is_compared_edited_and_shown_as_text(shared, open_page, tmp_path):
    given = [("l1", "1", "old mill road"), ("l1", "2", "old hill road"), ("l1", "3", SCRIPT)]
    add_task(shared, "lines", "text", *given)
    page = open_page("?task=lines&pool=undecided")
    label = page.locator("textarea").input_value()
    other = ({"mill", "hill"} - set(label.split())).pop()
    expect(page.locator("mark", has_text=other)).to_have_count(1)
    expect(page.locator(".aligned")).to_contain_text("<script>document.title=")

    page.keyboard.press("2")
    expect(page.locator("textarea")).to_have_value("old hill road")
    page.keyboard.press("e")
    page.keyboard.type(", Ars")
    page.keyboard.press("Shift+Enter")
    page.keyboard.insert_text(SCRIPT)
    edited = f"old hill road, Ars\n{SCRIPT}"
    press(page, "Enter", saving=f"l1 → {edited}")

    page.get_by_label("Go to item").fill("l1")
    page.keyboard.press("Enter")
    expect(page.locator("textarea")).to_have_value(edited)
    expect(page).to_have_title("l1 · lines · labelstore")
    shared.export(tmp_path / "out", task="lines")
    exported = pd.concat(map(pd.read_parquet, (tmp_path / "out").glob("*.parquet")))
    assert list(exported.label) == [edited] == [labels_of(shared, "lines")["l1"]]


def test_sets_are_ticked_and_a_class_with_markup_stays_text(shared, open_page):
    ticks = [["p", "q"], ["p", "q"], ["p", SCRIPT]]
    add_task(shared, "tags", "multilabel", *[("a", str(i), each) for i, each in enumerate(ticks)])
    page = open_page("?task=tags&pool=undecided")
    expect(page.get_by_label(SCRIPT)).not_to_be_checked()
    press(page, "1", "3", "Enter", saving=f"a → {SCRIPT}, p")
    expect(page).to_have_title("Queue · tags · labelstore")
    assert card_of(shared, "a", "tags").evidence[0].in_label
    assert '"q"' not in labels_of(shared, "tags")["a"]


def test_a_kind_with_no_card_of_its_own_accepts_types_and_removes_labels(browser, duck_store):
    add_task(duck_store, "plain", "text", *[(item, "1", "old") for item in "abc"])
    with_plain_card = """import runpy
from labelstore.kinds.texts import TextKind
from labelstore.protocols.card import CardLayout
TextKind.card = property(CardLayout)
runpy.run_module("labelstore", run_name="__main__")"""
    serving = review_process(duck_store, ("-c", with_plain_card))
    with serving as (_, link), browser.new_context() as context:
        context.add_init_script("localStorage.reviewer = 'first'")
        page = context.new_page()
        page.goto(f"{link}?pool=undecided")
        press(page, "a", saving=f"{(kept := on_show(page))} → old")
        press(page, "c", *"new", "Enter", saving=f"{(typed := on_show(page))} → new")
        press(page, "r", saving=f"removed {(removed := on_show(page))}")
    assert labels_of(duck_store, "plain") == {kept: "old", typed: "new", removed: None}


def test_the_suggestion_is_taken_on_an_ordinal_task(shared, open_page):
    add_task(shared, "stars", "ordinal", ("a", "1", "10"), ("b", "1", "2"), ("c", "1", "9"))
    shared.decide("a", accept=True, task="stars")
    shared.import_(pd.DataFrame({"item": "a", "annotator": ["2", "3"], "label": "9"}), task="stars")
    page = open_page("?task=stars&reason=disputed")
    expect(page.locator(".distribution th span")).to_have_text(["2", "9", "10"])
    press(page, "2", saving="a → 2")
    press(page, "u", saving="undid a")
    press(page, "s", saving="a → 9")
    assert labels_of(shared, "stars")["a"] == "9"


def test_a_failed_save_is_shown_kept_through_a_reload_and_saved_once(shared, open_page):
    add_animals(shared, task="faults")
    page = open_page("?task=faults")
    item = on_show(page)
    page.route("**/api/decisions", lambda route: route.abort())
    page.keyboard.press("3")
    expect(page.locator("#failures")).to_contain_text(f"Not saved: {item} → owl")
    following = on_show(page)
    page.keyboard.press("a")
    assert on_show(page) == following, "nothing more is taken until that one is saved"

    page.reload()
    expect(page.locator("#failures")).to_contain_text(f"Not saved: {item} → owl")
    assert decisions(shared, "faults") == []
    page.unroute("**/api/decisions")
    press(page, saving=f"{item} → owl")
    expect(page.locator("#failures")).to_be_empty()
    assert decisions(shared, "faults") == [(item, "label", "owl")]

    shared.decide(following := on_show(page), remove=True, reviewer="second", task="faults")
    page.keyboard.press("a")
    expect(page.locator("#failures")).to_contain_text(f"second decided on {following}")
    page.keyboard.press("u")
    expect(page.locator("#saving")).to_have_text("Nothing to undo.")
    assert labels_of(shared, "faults")[following] is None


def test_the_grid_confirms_a_class_but_for_what_is_set_aside(shared, open_page):
    before = labels_of(add_animals(shared, ties=8, task="sheet"), "sheet")
    page = open_page("grid?task=sheet&pool=flags")
    shown = [tile.get_attribute("title") for tile in page.locator(".tile").all()]
    (label,) = {before[item] for item in shown}
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    aside = shown.pop(1)
    press(page, "Enter", saving=f"{len(shown)} items → {label}")
    expect(page.locator("#aside a")).to_have_text([aside])
    assert sorted(decisions(shared, "sheet")) == [(item, "accept", label) for item in sorted(shown)]

    press(page, "u", saving=f"undid {len(shown)} items")
    expect(page.locator(".tile")).to_have_count(len(shown))
    assert not rows(shared, "SELECT 1 FROM flags WHERE task = 'sheet' AND state = 'decided'")


def test_a_ban_is_previewed_before_it_is_made(shared, open_page):
    before = labels_of(add_animals(shared, task="bans"), "bans")
    page = open_page("annotators?task=bans", reviewer=None)
    page.get_by_role("link", name="1", exact=True).press("Enter")
    page.wait_for_load_state()
    page.get_by_role("button", name="Preview the ban").press("Enter")
    expect(page.locator("#effect")).to_contain_text("would change")
    foretold = int(re.match(r"\d+", page.locator("#effect").inner_text())[0])
    assert labels_of(shared, "bans") == before

    page.get_by_role("button", name="Ban 1").press("Enter")
    expect(page.locator("h1")).to_contain_text("banned")
    after = labels_of(shared, "bans")
    assert sum(after[item] != before[item] for item in before) == foretold > 0
