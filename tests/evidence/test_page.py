"""The page in a real browser."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lab.ui.desk import Desk
from tests.conftest import read_jsonl
from tests.evidence.texts import MARKUP, TEXT


@pytest.fixture
def faults(page):
    """Script errors, and all that the content security policy had to stop."""
    found = []
    page.on("pageerror", lambda error: found.append(error))
    page.on("console", lambda message: "Content Security" in message.text and found.append(message.text))
    expect.set_options(timeout=20_000)
    return found


def done(page):
    expect(page.locator("#status")).to_contain_text("Done")


def test_by_keyboard_a_text_with_markup_and_emoji_is_scored_marked_and_exported(page, faults, ui, lab, detector):
    Path("in.txt").write_text(TEXT)
    lab("evidence", "in.txt", "--out", "out.jsonl", "--detector", "page-detector", "--language-model", "off")
    [row], [score] = read_jsonl("out.jsonl"), detector.score([TEXT])
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := ui())
    for _ in range(8):  # the link that skips, six views, and the box
        page.keyboard.press("Tab")
    page.keyboard.insert_text(TEXT)
    page.keyboard.press("Control+Enter")
    done(page)
    expect(page.locator("#score")).to_have_text(str(score.score))
    expect(page.locator("#as-high")).to_contain_text("10 of 40 human texts")
    expect(page.locator("#windows tr")).to_have_count(len(score.windows) + 2)
    expect(page.locator("#opinions")).to_contain_text(f"{score.score} of 100")
    assert page.locator("#marked-text").text_content() == TEXT
    assert page.locator("a.span").all_text_contents() == [span["text"] for span in row["spans"]] != []

    for _ in range(5):  # three buttons and the choice of detector come first
        page.keyboard.press("Tab")
    for span, key in zip(row["spans"], ["Enter", "Space"], strict=False):
        expect(page.locator("#shown-reason")).to_have_count(0)
        page.keyboard.press(key)
        expect(page.locator("#shown-reason")).to_contain_text(span["reason"])
        expect(page.locator("#shown-reason")).to_contain_text("Toward AI" if span["score"] > 0 else "Toward human")
        page.keyboard.press("Tab")
    page.locator("a.span").first.click()
    expect(page.locator("#shown-reason")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#shown-reason")).to_have_count(0)
    cues = "(s) => [getComputedStyle(s).borderBottomStyle, getComputedStyle(s, '::after').content]"
    assert not set.intersection(*(set(each.evaluate(cues)) for each in page.locator(".legend .span").all()))
    assert all(each.startswith(url) for each in requests)

    with page.expect_download() as download:
        page.locator("#export").press("Enter")
    download.value.save_as(case := Path("case.html").absolute())
    assert (page.title(), lab("replay", case).code) == ("Check a text · paritylab", 0)
    page.goto(case.as_uri())
    assert (page.locator("#marked-text").text_content(), page.locator("img").count(), faults) == (TEXT, 0, [])


def test_an_answer_is_never_shown_beside_newer_text(page, faults, ui, monkeypatch):
    asked, answer, spans = threading.Event(), threading.Event(), Desk.spans

    def slow(self, name, text, stop=None):
        if text == TEXT:
            asked.set()
            assert stop.wait(20)  # the page has hung up
            answer.set()
        return spans(self, name, text)

    monkeypatch.setattr(Desk, "spans", slow)
    page.goto(ui())
    page.fill("#text", TEXT)
    page.click("#go")
    expect(page.locator("#score")).to_be_visible()
    assert asked.wait(20)
    edit = """(box) => {
      box.value = "Far too short.";
      box.dispatchEvent(new Event("input"));
      return document.body.innerText;
    }"""
    assert "of 100" not in page.locator("#text").evaluate(edit)
    done(page)
    expect(page.locator("#headline")).to_have_text("Too short to judge")
    expect(page.locator("#as-high")).to_contain_text("too few")
    assert (page.locator("#marked-text").text_content(), answer.is_set(), faults) == ("Far too short.", True, [])

    Path("texts.csv").write_bytes(f'id,essay\r\na,"Caf\xe9 one.\r\nTwo."\r\n{MARKUP[:8]},Three.\r\n'.encode("cp1252"))
    page.set_input_files("#file", "texts.csv")
    for field, value, problem in [("encoding", "cp1252", "not in UTF-8"), ("column", "essay", "has no text column")]:
        expect(page.locator("#problem")).to_contain_text(problem)
        page.fill(f"[name={field}]", value)
        with page.expect_request("**/open?*"):
            page.keyboard.press("Enter")
    done(page)
    with page.expect_request("**/verdict") as request:
        page.click("#go")
    assert request.value.post_data_json["text"] == "Café one.\r\nTwo."
    page.select_option("#row", index=1)
    expect(page.locator("#marked-text")).to_have_text("Three.")


def test_another_site_cannot_call_or_frame_the_page_even_with_its_address(page, ui, tmp_path):
    url, statuses = ui(), []
    (tmp_path / "index.html").write_text(f'<iframe src="{url}"></iframe>')
    call = """async (url) => {
      const options = { method: "POST", body: JSON.stringify({ text: "Some words.", model: "tiny" }) };
      await fetch(url + "api/verdict", { ...options, mode: "no-cors" }).catch(() => {});
      return fetch(url + "sets").then(() => "read", () => "blocked");
    }"""
    devtools = page.context.new_cdp_session(page)  # it also sees the answers that the browser withholds
    devtools.on("Network.responseReceivedExtraInfo", lambda event: statuses.append(event["statusCode"]))
    devtools.send("Network.enable")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, args=[0.02], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        outcome = page.evaluate(call, url)
        assert page.frames[1].locator("#text").count() == 0
        other.shutdown()
    assert (outcome, statuses.count(403)) == ("blocked", 3)


def test_a_rewrite_shows_the_words_that_changed_and_why_a_paragraph_did_not(page, faults, ui, scripted, facts_guard):
    safe, unsafe = "The council repaired the old bridge 😀 and the traffic is lighter.", "It took about 40 days to do."
    scripted(lambda text: text.replace("repaired", "fixed").replace("lighter", "thinner").replace("40", "50"), "paged")
    page.goto(ui(guards=["facts-guard"]) + "rewrite")
    page.select_option("#model", "paged")
    page.fill("#text", text := f"# {MARKUP}\n\n{safe}\n\n{unsafe}")
    page.click("#go")
    done(page)
    heading, rewritten, refused = page.locator(".paragraphs > li").all()
    expect(heading).to_contain_text(f"only prose is rewritten # {MARKUP}")
    assert rewritten.locator("del").all_text_contents() == ["repaired", "lighter"]
    assert rewritten.locator("ins").all_text_contents() == ["fixed", "thinner"]
    expect(refused).to_contain_text("no candidate passed: number")
    assert page.input_value("#result") == text.replace("repaired", "fixed").replace("lighter", "thinner")
    assert faults == []
