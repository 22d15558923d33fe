import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.datasets import make_blobs

from affinitas import AffinityPropagation
from affinitas.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
X, TRUTH = make_blobs([150, 30, 20], random_state=1)


@pytest.fixture(scope="module")
def model():
    return AffinityPropagation(n_clusters=3).fit(X)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a report offline. It must log no error and ask for nothing but itself."""
    path, page = tmp_path / "report.html", browser.new_page(offline=True)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def opened(*arguments, **options):
        write_report(path, *arguments, **options)
        page.goto(path.as_uri())
        page.wait_for_selector(".cluster")
        return page

    yield opened
    page.close()
    assert not problems
    assert requests == [path.as_uri()]


def test_clusters_by_size_with_their_members(show, model):
    page = show(model, X, row_numbers=np.arange(200) + 1001)
    expect(page.locator("#summary")).to_have_text("200 rows in 3 clusters")
    expect(page.locator(".cluster .count")).to_have_text(["150", "30", "20"])
    expect(page.locator("#panel")).to_contain_text(
        f"no add, drop or swap helps, after {model.n_iter_} iterations"
    )

    page.locator(".cluster").first.click()
    members = np.flatnonzero(TRUTH == 0)
    distance = np.linalg.norm(
        X[members] - model.cluster_centers_[model.labels_[members[0]]], axis=1
    )
    first, *rest = members[np.argsort(distance)] + 1001
    expect(page.locator(".trait").first).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(100)
    page.locator("tbody tr").last.click()
    page.locator(".rows .more").scroll_into_view_if_needed()
    expect(page.locator("tbody td:first-child")).to_have_text([f"★ {first}", *map(str, rest)])


def test_search(show, model):
    names = ["São Paulo", "北京市", *(f"town {i}" for i in range(198))]
    page = show(model, X, names=names, columns={"city": names, "code": ["NA"] * 200})
    for query, row in [("PAULO sao", 0), ("北京", 1), ("200", 199)]:
        page.fill("#search", query)
        expect(page.locator("tbody td:nth-child(3)")).to_have_text([names[row]])
        expect(page.locator(".cluster")).to_have_count(1)
    expect(page.locator("th")).to_have_text(["cluster", "row", "city", "code", "similarity"])
    page.fill("#search", "nowhere")
    expect(page.locator("h2")).to_have_text("0 rows with “nowhere”")
    page.keyboard.press("Escape")
    expect(page.locator(".cluster")).to_have_count(3)


def test_the_map_finds_rows_and_moves(show):
    line = np.array([[-1, -1], [0, 0], [1, 1], [0.1, 0.1], [-0.1, -0.1]])
    page = show(AffinityPropagation(n_clusters=3).fit(line), line, names=list("abcde"))
    box = page.locator("#map").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    expect(page.locator("#tip > b")).to_have_text("b")
    page.mouse.down()
    page.mouse.move(x + 120, y)
    page.mouse.up()
    expect(page.locator("h2")).to_have_text("Overview")
    page.mouse.click(x + 120, y)
    expect(page.locator("h2")).to_have_text("b")
    page.click("#zoom-in")
    page.mouse.move(x + 240, y)
    expect(page.locator("#tip > b")).to_be_visible()
    expect(page.locator("#tip > b")).to_have_text("b")


def test_text_stays_text(show, model):
    text = '</script><u>$title & "quoted"</u><!-- 数据'
    page = show(
        model,
        X,
        title=text,
        names=[text] * 200,
        columns={text: [text] * 200},
        features={text: X[:, 0]},
        terms=[[text]] * 3,
        settings={text: text},
    )
    assert page.title() == text
    expect(page.locator("dd").last).to_have_text(text)
    page.locator(".cluster").first.click()
    for place in ("h1", "h2", ".term", ".trait span", "th:nth-child(2)", "td:nth-child(2)"):
        expect(page.locator(place).first).to_have_text(text)
    expect(page.locator("u")).to_have_count(0)


def test_a_hundred_thousand_rows_keep_the_page_small(show):
    data = make_blobs(100_000, centers=300, cluster_std=0.1, random_state=0)[0]
    model = AffinityPropagation(n_clusters=300).fit(data[:2000])
    model.labels_ = model.predict(data)
    page = show(model, data, names=[f"item {i}x" for i in range(len(data))])
    page.fill("#search", "item")
    expect(page.locator("h2")).to_have_text("100,000 rows with “item”")
    assert page.locator("*").count() < 3000
    page.fill("#search", "99999x")
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["100000"])
