"""The report and the page of `check`, in a browser, with names that try to be markup."""

import pytest
from support.data import COLOURS, write
from support.decisions import (
    CALIBRATED_EXPORT,
    SHORT,
    STRIPES,
    overlapping_folders,
    overruled_photo,
    strict_run,
)
from support.torch_weights import made_up_weights, save_model, timm_config

CLASS = "<img src=x onerror=document.title='run'>\"&amp;"
FILE = "\"><script>document.title='run'<!--\u202e" + "long" * 40
IMAGES_ARE_WHOLE = "return [...document.images].every(image => image.complete && image.naturalWidth > 0)"
PAGE_FITS = "return document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = overlapping_folders(
        tmp_path_factory.mktemp("pages") / "<b>data", {CLASS: COLOURS["red"], "blue": COLOURS["blue"]}
    )
    for path in list(root.rglob("*.png")):
        path.rename(path.with_name(FILE + path.name))
    write(root / "val/blue" / f"{FILE}copy.png", (root / "train" / CLASS / f"{FILE}0.png").read_bytes())
    return root


def open_page(browser, path):
    """Returns the text of each figure with pictures, and their number."""
    browser.get(path.as_uri())
    assert (
        browser.title != "run"
        and browser.find_elements("css selector", "script, h1 b, img:not([src^='data:'])") == []
    )
    assert browser.execute_script(IMAGES_ARE_WHOLE)
    for width in (500, 1300):
        browser.set_window_size(width, 900)
        assert browser.execute_script(PAGE_FITS)
    figures = browser.find_elements("css selector", "figure:has(img)")
    return [
        (figure.get_attribute("textContent"), len(figure.find_elements("tag name", "img")))
        for figure in figures
    ]


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_the_report(resnet, browser, data, tmp_path, task):
    resnet("train", "--data_dir", data, "--task", task, *SHORT, "--model_dir", tmp_path)
    figures = open_page(browser, tmp_path / "report.html")
    text, pictures = figures[0]
    assert "<script>" in text and pictures == 2, "the worst mistake has a heat map"
    assert any(CLASS in text for text, _ in figures)
    assert len(browser.find_elements("css selector", ".gallery img")) == 12
    assert len(browser.find_elements("css selector", "polyline.class0, polyline.class1")) == 4
    head = browser.find_element("tag name", "dl").text + browser.find_element("class name", "meaning").text
    assert all(fact in head for fact in [str(data), "ResNet-8", "80 images of the validation split"])


def test_a_picture_fills_the_window_on_a_click_and_goes_back_on_the_next(resnet, browser, data, tmp_path):
    resnet("train", "--data_dir", data, *SHORT, "--model_dir", tmp_path)
    open_page(browser, tmp_path / "report.html")
    picture = browser.find_element("css selector", ".mistakes img")
    small = picture.size
    picture.click()
    assert picture.size["width"] > 1200 > 4 * small["width"]
    picture.click()
    assert picture.size == small


def test_the_page_of_check(resnet, browser, data, tmp_path):
    network = save_model(tmp_path / "network", made_up_weights(), timm_config())
    resnet("check", "--data_dir", data, "--pretrained", network, "--report", tmp_path / "page.html")
    figures = open_page(browser, tmp_path / "page.html")
    assert {pictures for text, pictures in figures if "copy.png" in text and CLASS in text} == {1, 2}


def test_the_servers_page_tells_what_is_present_and_unknown(browser, serve, tmp_path):
    server = serve(base=CALIBRATED_EXPORT)
    browser.get(f"http://127.0.0.1:{server.rest_port}/")
    browser.find_element("id", "file").send_keys(str(write(tmp_path / "stripes.png", STRIPES)))
    server.wait_until(lambda: "is unknown" in browser.find_element("id", "message").text)
    shown = [cell.text for cell in browser.find_elements("css selector", "td:first-child")]
    reply = server.predict(STRIPES)[1]
    assert shown == [
        "✓ " * present + label for label, present in zip(reply["labels"], reply["present"], strict=True)
    ]


def test_the_servers_page_shows_the_decision_first_with_its_threshold(resnet, browser, serve, tmp_path):
    run = strict_run(resnet, tmp_path)
    resnet("export", "--model_dir", run, "--export_dir", tmp_path / "export")
    server, row = serve(base=tmp_path / "export"), overruled_photo(resnet, run)
    browser.get(f"http://127.0.0.1:{server.rest_port}/")
    browser.find_element("id", "file").send_keys(row["file"])
    server.wait_until(lambda: "by version" in browser.find_element("id", "message").text)
    probability, threshold = (
        resnet("predict", "--model_dir", run, row["file"]).stdout.splitlines()[1].split()[2:4]
    )
    lines = browser.find_element("tag name", "body").text.splitlines()
    after_message = lines.index(browser.find_element("id", "message").text) + 1
    assert lines[after_message : after_message + 2] == [
        "Decision: defective",
        f"defective, at {probability}, reaches its threshold of {threshold}.",
    ]
