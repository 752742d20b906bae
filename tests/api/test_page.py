"""The web page, in a real browser: Chromium, or Firefox if ASKSPAN_TEST_BROWSER is "firefox"."""

import io
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import askspan
from askspan import Document
from askspan.explain.explainer import Explainer

IS_FIREFOX = os.environ.get("ASKSPAN_TEST_BROWSER") == "firefox"
KILN_QUESTION = "Who lit the first kiln at Harrow Lane?"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<script>"
MILL_TEXT = "🦉🦉 Ida Voss bought the mill in 1931."
PHONE = {"viewport": {"width": 340, "height": 700}}
PROXY_PREFIX = "/tools/qa"
HANDBOOK = """# Handbook

## Kiln

### Equipment

The kiln kit contains these items:

- leather gloves
- iron tongs
- a face shield

### Lighting the kiln

To light the kiln:

1. Open the damper.
2. Turn on the gas.
3. Press the igniter.
"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(find_executable):
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # An unpatched Firefox, over WebDriver BiDi.
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=find_executable("firefox-esr"))
        else:
            yield playwright.chromium.launch(executable_path=find_executable("chromium"))


@pytest.fixture
def open_page(browser, server):
    """Return a function that opens the page. A script error, CSP violation or request outside `url` fails the test."""
    pages, errors = [], []

    def create_page(fragment="", url=server.url, **device):
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text.replace("-", " ") and errors.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.goto(f"{url}/{fragment}")
        return page

    yield create_page
    for page in pages:
        page.close()
    assert errors == []


class PrefixProxy(ThreadingHTTPServer):
    """A reverse proxy that serves `upstream` under PROXY_PREFIX, and drops each request that `should_drop` matches."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}{PROXY_PREFIX}"
        self.should_drop = lambda path, body: False


class ProxyHandler(BaseHTTPRequestHandler):
    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith(PROXY_PREFIX) or self.server.should_drop(self.path, body):
            return
        path = self.path.removeprefix(PROXY_PREFIX)
        response = self.server.upstream.client.request(self.command, path, headers=dict(self.headers), content=body)
        self.send_response_only(response.status_code)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_DELETE = forward_request


@pytest.fixture
def proxy(server):
    with PrefixProxy(server) as prefix_proxy:
        Thread(target=prefix_proxy.serve_forever).start()
        yield prefix_proxy
        prefix_proxy.shutdown()


@pytest.fixture
def empty_engine(open_engine, tmp_path):
    askspan.create(tmp_path / "empty", dense=False).close()
    return open_engine(tmp_path / "empty")


def build_fragment(**state):
    return f"#{urlencode(state)}"


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def select_view(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute("aria-current", "page")


def submit_question(page, question, context=None):
    if context:
        page.get_by_label("My text").check()
        page.get_by_label("Text to read").fill(context)
    page.get_by_label("Ask a question").fill(question)
    page.get_by_label("Ask a question").press("Enter")


def submit_key(page, api_key):
    page.get_by_label("API key").fill(api_key)
    page.get_by_label("API key").press("Enter")


def drop_files(page, content_by_name):
    """Drop files whose content is a string or bytes."""
    page.evaluate(
        """(files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
        }""",
        [[name, list(data.encode() if isinstance(data, str) else data)] for name, data in content_by_name.items()],
    )


def assert_no_horizontal_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_keyboard_query_shows_evidence_and_url_reproduces_it(open_page):
    page = open_page()
    expect(page.locator(".examples")).to_be_visible()
    page.keyboard.type(f"{KILN_QUESTION}\n")
    for current_page in (page, open_page("#" + page.url.partition("#")[2])):
        expect(current_page.locator(".answer-text")).to_have_text("Oda Brenn")
        expect(current_page.locator("article > figure mark")).to_have_text("Oda Brenn")
        expect(current_page.locator("article > figure cite")).to_have_text("Harrow Lane Pottery")
        expect(current_page.locator(".parts > .part > .alignment")).to_contain_text("kiln")
        expect(current_page.locator(".legend")).to_contain_text("retrieve")
    page.bring_to_front()
    for _ in range(10):
        if page.locator("article > figure button:focus").count() == 0:
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".document mark")).to_have_text("Oda Brenn")
    page.evaluate("history.back()")
    expect(page.locator(".examples")).to_be_visible()
    expect(page.get_by_label("Ask a question")).to_have_value("")


def test_forced_answer_is_labelled_as_guess_with_reason(open_page):
    page = open_page()
    submit_question(page, "Who sold the mill in 1742?", MILL_TEXT)
    expect(page.locator(".answer-text")).to_have_text("No answer")
    expect(page.locator(".reason")).to_contain_text("nothing supports")
    expect(page.locator("tr.unsupported").first).to_be_visible()
    page.get_by_role("button", name="Answer anyway").press("Enter")
    expect(page.locator(".answer-text")).to_have_text("Ida Voss")
    assert page.locator("article > figure mark").text_content() == "Ida Voss"
    expect(page.locator("#result")).to_be_focused()
    page.reload()
    expect(page.locator(".guess")).to_be_visible()
    expect(page.locator(".reason")).to_contain_text("nothing supports")

    select_view(page, "Explain")
    click_button(page, "Explain")
    expect(page.locator(".answer-span").first).to_be_visible()
    expect(page.locator(".guess")).to_be_visible()
    expect(page.locator(".reason")).to_contain_text("nothing supports")

    page.goto(page.url.partition("#")[0] + build_fragment(view="check", q="Penguins can fly."))
    expect(page.locator(".answer-text")).to_have_text("No answer")
    expect(page.get_by_role("heading", name="Scores, if it had to answer")).to_be_visible()
    expect(page.locator(".confidence")).to_contain_text("for the best guess")
    click_button(page, "Answer anyway")
    expect(page.locator(".guess + .answer-text")).to_have_text(page.locator(".scored > span").first.text_content())
    expect(page.locator(".reason")).to_be_visible()


def test_unsubmitted_text_survives_navigation_and_stale_answer_is_removed(open_page):
    page = open_page()
    page.get_by_label("My text").check()
    page.get_by_label("Text to read").fill(MILL_TEXT)
    page.get_by_label("Ask a question").fill("Who bought the mill?")
    select_view(page, "Search")
    page.evaluate("history.back()")
    expect(page.get_by_label("Text to read")).to_be_visible()
    expect(page.get_by_label("Text to read")).to_have_value(MILL_TEXT)
    expect(page.get_by_label("Ask a question")).to_have_value("Who bought the mill?")
    expect(page.locator("#result[aria-busy=false] .examples")).to_be_visible()

    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copiedText = text; }; }")
    page.get_by_label("Ask a question").fill("When did Ida Voss buy the mill?")
    click_button(page, "Copy a link to this view")
    page.goto(page.evaluate("window.copiedText"))
    expect(page.locator(".answer-text")).to_have_text("1931")
    page.get_by_label("The index", exact=True).check()
    expect(page.locator(".answer-text")).to_have_count(0)


def test_failed_request_keeps_finished_results_and_can_be_retried(open_page, proxy):
    proxy.should_drop = lambda path, body: b'"balanced"' in body
    page = open_page(build_fragment(q=KILN_QUESTION, mode="compare"), proxy.url, **PHONE)
    expect(page.locator(".label")).to_have_text(["fast", "balanced failed", "accurate"])
    expect(page.locator(".answer-text")).to_have_text(["Oda Brenn"] * 2)
    proxy.should_drop = lambda path, body: b'"test"' in body and b'"comparatives"' not in body
    click_button(page, "Retry")
    expect(page.locator(".answer-text")).to_have_text(["Oda Brenn"] * 3)
    assert_no_horizontal_overflow(page)

    test_names = [test["name"] for test in proxy.upstream.client.get("/v1/lab").json()["tests"]]
    page.goto(f"{proxy.url}/{build_fragment(view='test', test='all', cases=2)}")
    expected_labels = [f"{name} failed" for name in test_names if name != "comparatives"]
    expect(page.locator(".failed-test .label")).to_have_text(expected_labels)
    expect(page.locator("details.test")).to_contain_text("of 2 cases")


def test_first_example_of_each_view_succeeds(open_page):
    page = open_page()
    for view_name, selector, expected_text in [
        ("Yes or no", ".answer-text", "yes"),
        ("Choose", ".answer-text", "a road"),
        ("Attack", "ins", "designed"),
        ("Explain", ".answer-text", "county"),
        ("Check", ".answer-text", "supported"),
    ]:
        select_view(page, view_name)
        page.locator("#result[aria-busy=false] .examples a").first.click()
        expect(page.locator(selector).first).to_contain_text(expected_text)
        expect(page.locator(".guess")).to_have_count(0)
    expect(page.locator("figure mark")).to_have_text(
        "It carries the coast road over the estuary on seven granite arches."
    )


def test_lab_reports_unscored_attack_groups_and_missing_methods(open_page, server, monkeypatch):
    monkeypatch.setattr(Explainer, "list_methods", lambda _: ("occlusion",))
    monkeypatch.setattr(Explainer, "list_unavailable_methods", lambda _: {"gradient": "Install askspan[torch]."})
    state = {"q": "Who sold the mill in 1742?", "context": MILL_TEXT}
    page = open_page(build_fragment(view="attack", attack="homoglyph", rate=1, **state), **PHONE)
    expect(page.locator(".outcome.neutral")).to_contain_text("not scored")

    page.goto(f"{server.url}/{build_fragment(view='explain', method='gradient', draft='on', **state)}")
    expect(page.locator("#missing-methods")).to_have_text("Not installed: gradient. Install askspan[torch].")
    expect(page.locator("[name=method] :checked")).to_have_text("gradient (not installed)")
    page.goto(f"{server.url}/{build_fragment(view='explain', method='lime', **state)}")
    expect(page.get_by_role("alert")).to_contain_text("method=lime")

    page.goto(f"{server.url}/{build_fragment(view='test', test='gender-and-profession', cases=4)}")
    expect(page.locator(".groups tbody th")).to_have_text(["men", "women"])
    expect(page.locator(".groups tbody td").nth(2)).to_contain_text("%")
    assert_no_horizontal_overflow(page)


def test_upload_ask_filter_and_delete_on_empty_index(open_page, proxy, start_server, empty_engine, tmp_path):
    proxy.upstream = start_server(empty_engine)
    page = open_page(url=proxy.url, **PHONE)
    expect(page.locator("#empty-index")).to_be_visible()
    drop_files(page, {"handbook.md": HANDBOOK, "broken.docx": "Not a ZIP archive.", "empty.txt": ""})
    expect(page.locator("#upload-summary")).to_have_text("3 files: 1 indexed, 1 skipped, 1 failed")
    expect(page.locator("#upload-list .failed")).to_contain_text(re.compile(r"broken\.docx.*not in DOCX format"))
    expect(page.locator("#upload-list .skipped")).to_contain_text("no text")
    expect(page.locator(".documents b")).to_have_text(["Handbook"])
    click_button(page, "Open")
    expect(page.locator(".document strong").last).to_have_text("Lighting the kiln")
    expect(page.locator(".metadata")).to_contain_text("file.type")
    assert_no_horizontal_overflow(page)

    text_by_path = {
        "sites/north/gate.txt": "The gate code is 5182.",
        "sites/northeast/gate.txt": "The gate code is 7340.",
        "sites/north/old/rooms.jsonl": '{"id": "loft", "text": "The loft has two gates.", "floor": 3}',
        "sites/.private/notes.txt": "The safe code is 9911.",
    }
    if IS_FIREFOX:  # Playwright cannot set a directory input over WebDriver BiDi.
        drop_files(page, text_by_path)
    else:
        for path, text in text_by_path.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        page.get_by_label("Choose a directory").set_input_files(tmp_path / "sites")
    expect(page.locator("#corpus")).to_have_text("4 documents in the index")
    expect(page.locator("#upload-list .skipped")).to_contain_text("sites/.private")

    select_view(page, "Ask")
    submit_question(page, "What does the kiln kit contain?")
    expect(page.locator("ul.answer-text li")).to_have_text(["leather gloves", "iron tongs", "a face shield"])
    expect(page.locator("article > figure .section")).to_have_text("Kiln › Equipment")
    submit_question(page, "How do I light the kiln?")
    expect(page.locator("ol.answer-text li")).to_have_count(3)
    submit_question(page, "What are the leathr gloves part of?")
    expect(page.locator(".correction q")).to_contain_text("leather gloves")

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Directory", exact=True).fill("sites/northeast")
    submit_question(page, "What is the gate code?")
    expect(page.locator(".answer-text")).to_have_text("7340")
    page.reload()
    expect(page.locator(".answer-text")).to_have_text("7340")
    expect(page.get_by_label("Directory", exact=True)).to_have_value("sites/northeast")

    for filters, expected_count in [
        ({"directory": "sites/north/"}, 2),
        ({"file": "gate.txt"}, 2),
        ({"file": "sites/north/gate.txt"}, 1),
        ({"type": ".TXT, jsonl", "from": "2001-01-01"}, 3),
        ({"until": "2001-01-01"}, 0),
        ({"metadata": "floor >= 2\nfloor!=4"}, 1),
    ]:
        page.goto(f"{proxy.url}/{build_fragment(view='search', q='the gates', **filters)}")
        expect(page.locator("#result[aria-busy=false] h2")).to_contain_text(f"{expected_count} passage")
    expect(page.locator("figure mark")).to_have_text(["gates"])
    for metadata, message in [("floor", "KEY=VALUE"), ("flor=3", "Unknown filter key")]:
        page.goto(f"{proxy.url}/{build_fragment(view='check', q='The loft has gates.', metadata=metadata)}")
        expect(page.get_by_role("alert")).to_contain_text(message)

    page.goto(f"{proxy.url}/{build_fragment(view='documents', directory='sites/north')}")
    click_button(page, "Delete all 2")
    click_button(page, "Confirm delete")
    expect(page.locator("#corpus")).to_have_text("2 documents in the index")
    click_button(page, "Clear filters")
    expect(page.locator(".documents > li")).to_have_count(2)
    click_button(page.locator(".documents > li").last, "Delete")
    click_button(page, "Confirm delete")
    expect(page.locator(".documents b")).to_have_text(["Handbook"])
    assert empty_engine.info()["documents"] == 1


def test_document_viewer_scrolls_retries_and_detects_changes(open_page, proxy, start_server, empty_engine):
    filler = "🦉 Rain fell all day on the hills. " * 400
    text = f"{filler}\f{filler}\fThe gate code is 5182 {MARKUP}.\f{filler}"
    documents = [Document(id=f"note {number}", text="Wind.") for number in range(50)]
    document = Document(id=f"a/{MARKUP}?#", title=MARKUP, text=text, metadata={"url": "javascript:alert(3)"})
    empty_engine.add([*documents, document])
    proxy.upstream = start_server(empty_engine, keys=("sesame",))
    page = open_page(build_fragment(q=f"What is the gate code? {MARKUP}"), proxy.url, **PHONE)
    expect(page.locator("#key-message")).to_have_text("This server needs an API key.")
    submit_key(page, "barley")
    expect(page.locator("#key-message")).to_have_text("The server refused this API key.")
    submit_key(page, "sesame")
    figure = page.locator("article > figure")
    expect(figure.locator("cite")).to_have_text(MARKUP)

    proxy.should_drop = lambda path, body: True
    click_button(figure, "Show in document")
    expect(figure.get_by_role("alert")).to_have_text("The server is unreachable.")
    proxy.should_drop = lambda path, body: False
    proxy.upstream = start_server(empty_engine, keys=("rotated",))
    click_button(figure, "Retry")
    submit_key(page, "rotated")
    expect(page.locator(".document mark").first).to_contain_text("5182")
    expect(page.locator(".document mark").first).to_be_in_viewport()
    expect(page.locator(".page-number")).to_have_text(["Page 2", "Page 3", "Page 4"])
    click_button(figure, "Show earlier text")
    expect(page.locator(".page-number").first).to_have_text("Page 1")
    expect(page.locator(".document")).to_contain_text(MARKUP)
    expect(page.locator("#result :is(img, script, a)")).to_have_count(0)
    click_button(figure, "Hide document")
    expect(page.locator(".document")).to_have_count(0)

    empty_engine.add([Document(id=document.id, title=MARKUP, text=f"Revised. {text}")])
    click_button(figure, "Show in document")
    expect(figure.locator(".changed")).to_contain_text("has changed")
    expect(page.locator(".document mark")).to_have_count(0)

    select_view(page, "Documents")
    expect(page.locator(".documents > li")).to_have_count(50)
    click_button(page, "Show more")
    expect(page.locator(".documents b").last).to_have_text(MARKUP)
    drop_files(page, {f"{MARKUP}.docx": MARKUP})
    expect(page.locator("#upload-list .failed > span")).to_have_text(f"{MARKUP}.docx")
    expect(page.locator("main :is(img, script)")).to_have_count(0)
    assert_no_horizontal_overflow(page)
    assert "rotated" not in page.url
    assert "default-src 'none'" in proxy.upstream.client.get("/").headers["Content-Security-Policy"]


def test_hops_comparison_and_conflict_show_their_sources(open_page, start_server, empty_engine):
    files = {
        "orders.txt": "🦉 Large orders are approved by Oda Brenn.",
        "phones.txt": "Oda Brenn's extension is 4471. Ida Voss's extension is 2210.",
        "shop.csv": "Product,Price\nAsh oar,140\nBirch paddle,85\n",
        "rules-2024.txt": "The annual fee is 120 euros.",
        f"rules {MARKUP}.txt": "The annual fee is 150 euros.",
    }
    empty_engine.add_uploads((name, io.BytesIO(text.encode())) for name, text in files.items())
    page = open_page(url=start_server(empty_engine).url, **PHONE)
    expect(page.locator(".examples")).to_be_visible()

    submit_question(page, "What is the extension of the person who approves large orders?")
    expect(page.locator("article > .hops mark")).to_have_text(["Oda Brenn", "4471"])
    click_button(page.locator("article > .hops > li").first, "Show in document")
    expect(page.locator(".document mark")).to_have_text("Oda Brenn")
    assert_no_horizontal_overflow(page)

    submit_question(page, "Which is cheaper, the Ash oar or the Birch paddle?")
    expect(page.locator(".compared > p")).to_have_text(["Birch paddle 85", "Ash oar 140"])
    click_button(page.locator(".compared").last, "Show in document")
    expect(page.locator(".document mark")).to_have_text("140")
    assert_no_horizontal_overflow(page)

    submit_question(page, "What is the annual fee?")
    expect(page.locator(".conflict")).to_have_count(2)
    expect(page.locator(".conflict > p", has_text="120 euros")).to_contain_text("rules-2024.txt")
    expect(page.locator(".conflict > p", has_text="150 euros")).to_contain_text(MARKUP)
    assert_no_horizontal_overflow(page)


def test_choice_shows_graph_paths(open_page, start_server, tmp_path):
    (tmp_path / "triples.tsv").write_text("kiln\tAtLocation\tworkshop\nkiln\t<b>Bakes\tclay\nclay\tAtLocation\triver\n")
    askspan.build_graph(tmp_path / "triples.tsv", tmp_path / "graph")
    server = start_server(askspan.open(graph=tmp_path / "graph"))
    fragment = build_fragment(
        view="choose", q="Where would you find a kiln?", options="river\nworkshop", source="memory"
    )
    page = open_page(fragment, server.url, **PHONE)
    expect(page.locator(".paths[open] .path")).to_have_text("kilnAtLocation → workshop")
    page.locator(".paths summary", has_text="river").click()
    expect(page.locator(".paths").last.locator(".relation")).to_contain_text(["<b>Bakes", "AtLocation"])
    assert_no_horizontal_overflow(page)


def test_image_question_outlines_answer_in_rotated_picture(open_page, server, page_picture):
    document_count = server.app_state.engine.info()["documents"]
    page = open_page(**PHONE)
    page.get_by_label("An image", exact=True).check()
    submit_question(page, page_picture.question)
    expect(page.locator("#image:invalid")).to_have_count(1)

    drop_files(page, {f"{MARKUP}.jpg": page_picture.data})
    expect(page.locator("#image-name")).to_have_text(f"{MARKUP}.jpg")
    click_button(page, "Ask")
    expect(page.locator(".answer-text")).to_have_text(page_picture.answer)
    canvas, box = (page.locator(f"#result {selector}").bounding_box() for selector in ("canvas", ".box"))
    scale = page_picture.width / canvas["width"]
    center = (box["x"] + box["width"] / 2 - canvas["x"], box["y"] + box["height"] / 2 - canvas["y"])
    assert [scale * value for value in center] == pytest.approx(page_picture.answer_center, abs=20)
    assert_no_horizontal_overflow(page)
    assert server.app_state.engine.info()["documents"] == document_count

    drop_files(page, {"notes.png": "Not an image."})
    expect(page.locator(".answer-text")).to_have_count(0)
    click_button(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("JPEG")


@pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot emulate a color scheme over WebDriver BiDi")
def test_colors_follow_system_color_scheme(open_page):
    page = open_page()
    for scheme, background_color in [("light", "rgb(247, 244, 236)"), ("dark", "rgb(21, 20, 15)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", background_color)


def test_server_without_index_hides_index_controls(open_page, start_server, open_engine):
    page = open_page(url=start_server(open_engine(None)).url)
    expect(page.locator("#corpus")).to_contain_text("no index")
    expect(page.get_by_label("The index", exact=True)).to_be_hidden()
    expect(page.get_by_role("link", name="Documents")).to_be_hidden()
    submit_question(page, " ", "Some text.")
    expect(page.get_by_role("alert")).to_have_text("The question is blank.")
