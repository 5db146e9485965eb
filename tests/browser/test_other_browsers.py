"""A survey, a game and a kiosk in Firefox, and in WebKit, which is the engine of Safari."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from support import EXAMPLES, PASSWORD, ROOT, exported

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:setting remote_server_addr"),  # Selenium warns of itself.
]

FIREFOX = ROOT / ".venv" / "firefox" / "bin"


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    if found := shutil.which(name, path=path):
        return found
    stop = pytest.fail if os.environ.get("PROBAND_TEST_ALL_BROWSERS") else pytest.skip
    return stop(f"{name} is not installed. CONTRIBUTING.md says how to get it.")


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", FIREFOX / "FirefoxApp")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It must reach only our own server.
    service = webdriver.FirefoxService(program("geckodriver", FIREFOX))
    with webdriver.Firefox(options, service) as driver:
        yield driver


@contextmanager
def webkit():
    path = program("WebKitWebDriver")
    line = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as screen:
        try:
            env = {**os.environ, "DISPLAY": f":{screen.stdout.readline().strip()}"}
            env |= {"NO_AT_BRIDGE": "1", "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
            service = webdriver.WebKitGTKService(path, env=env)
            with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                yield driver
        finally:
            screen.terminate()


class Person:
    """Uses one window, and waits for each thing before touching it."""

    def __init__(self, driver):
        self.driver = driver
        self.window = driver.current_window_handle

    def front(self):
        self.driver.switch_to.window(self.window)
        return self

    def until(self, condition, what=""):
        wait = WebDriverWait(self.driver, 30, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: condition(), what)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector), selector)[0]

    def click(self, selector):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def type(self, name, text):
        self.find(f"[name='{name}']").send_keys(text)

    def value(self, name):
        return self.find(f"[name='{name}']").get_property("value")

    def sees(self, text):
        script = "return document.body?.innerText ?? ''"
        self.until(lambda: text in self.driver.execute_script(script), text)

    def page(self):
        """The name of the page, or "ending"."""
        found = self.find("#screen[data-ready] :is([data-page], .ending)")
        return found.get_attribute("data-page") or "ending"

    def send(self):
        visit = self.find("#screen").get_attribute("data-visit")
        self.click("#_next")
        self.find(f"#screen[data-ready]:not([data-visit='{visit}'])")
        self.pause(600)  # A driver's clicks in one place would count as a double click.

    def pause(self, milliseconds):
        self.driver.execute_async_script(f"setTimeout(arguments[0], {milliseconds})")

    def start(self, link):
        self.driver.get(link)
        self.click("#_start")
        self.find("#screen[data-ready]")
        return self


@pytest.fixture(params=[firefox, webkit])
def person(request):
    """Gives a function that opens one more window of the browser."""
    with ExitStack() as stack:
        driver, opened = stack.enter_context(request.param()), []

        def open_window():
            if opened:
                driver.switch_to.new_window("window")
            opened.append(Person(driver))
            return opened[-1]

        yield open_window


def answer_survey_page(ann, name, photo):
    match name:
        case "week":
            for field, text in {"cooked": "4", "ate_out": "2", "spent": "61.50"}.items():
                ann.type(field, text)
        case "views":
            for row in ("enjoy", "time", "new"):
                ann.click(f"label:has([name*={row}][value='4'])")
            for option in ("Price", "Taste", "Origin", "Health"):
                ann.click(f".ranking button[value={option}]")
        case "plate":
            boxes = ann.all("[data-field=share] input")
            for box, text in zip(boxes, ("50", "30", "20"), strict=True):
                box.send_keys(text)
            assert ann.find("output").text == "100"
            ann.click("[type=range]")
        case "menu":
            ann.click("label:has([name=order][value='2'])")
        case "favourite":
            ann.type("meal", "Käsespätzle")
            ann.type("when", "Noon")
            ann.click("label:last-child:has([name=more])")
        case "rules":
            ann.click("label:has([name=quiz][value='20'])")
        case "till":
            ann.sees("even if you have not sent")
            ann.type("sum", "7")
        case "bakery":
            for option in ("loaf][value=roll", "bake][value=Never", "spread][value=Jam"):
                ann.click(f"label:has([name={option}])")
            for row in ("fun", "cost"):
                ann.click(f"label:has([name=baking__{row}][value='2'])")
            for slider in ("hunger", "wasted"):
                ann.click(f"[data-field={slider}] [type=range]")
        case "hint":
            ann.click("[type=range]")
            ann.find("#_wait[data-over]")
        case "last":
            ann.type("comments", "None at all")
            ann.type("photo", str(photo))
            ann.sees("Attached")
    ann.send()


def test_the_survey(serve, person, tmp_path):
    link = serve(ROOT / "studies" / "survey")
    ann = person().start(link)
    own = ann.driver.current_url
    assert ann.start(link).driver.current_url == own
    ann.click("[name=consent]")
    ann.type("age", "200" + Keys.ENTER)
    ann.sees("That seems high")
    assert ann.driver.switch_to.active_element.get_attribute("name") == "age"
    ann.type("age", Keys.END + Keys.BACKSPACE)
    ann.driver.refresh()
    assert (ann.page(), ann.value("age")) == ("welcome", "20")

    # The connection fails once, and the form is locked until the retry.
    ann.driver.execute_script(
        "window.works = fetch; window.fetch = () => Promise.reject(new TypeError('offline'))"
    )
    ann.click("#_next")
    ann.sees("connection is lost")
    ActionChains(ann.driver).click(ann.find("[name=age]")).send_keys("9").perform()
    assert ann.value("age") == "20"
    ann.driver.execute_script("window.fetch = works")
    ann.find("[data-page=habits]")

    ann.click("[name=diet][value=vegan]")
    ann.click("label:first-child:has([name=coffee])")
    ann.type("cups", "2.5")
    ann.click("[name=shops][value=Market]")
    ann.send()
    ann.driver.execute_script("history.back()")
    ann.find("[data-page=habits]")
    assert ann.value("cups") == "2.5"
    ann.send()

    (photo := tmp_path / "meal.png").write_bytes((ROOT / "docs/images/survey.png").read_bytes())
    while (name := ann.page()) != "ending":
        answer_survey_page(ann, name, photo)
    ann.sees("FOOD42")
    (row,) = exported(tmp_path / "x.db", "survey")
    names = "status", "age", "diet", "cups", "cooked", "comments"
    assert [row[name] for name in names] == ["finished", "20", "vegan", "2.5", "4", "None at all"]
    assert row["priorities"] == '["Price", "Taste", "Origin", "Health"]'
    assert 45 <= float(row["waste"]) <= 55 and int(row["screen_width"]) > 0 and row["photo"]


def test_an_auction_with_a_chat(serve, person, tmp_path):
    link = serve(EXAMPLES / "auction")
    ann = person().start(link)
    ann.sees("2 people are still missing")
    bob, cy = person().start(link), person().start(link)
    ann.front().type("text", "half a sente")
    bob.front().type("price", "40" + Keys.ENTER)
    ann.front().sees("Standing bid: 40")
    assert ann.driver.switch_to.active_element.get_attribute("name") == "text"
    ann.driver.refresh()
    ann.page()
    ann.type("text", Keys.END + "nce" + Keys.ENTER)
    cy.front().sees("half a sentence")
    cy.type("price", "30" + Keys.ENTER)
    cy.sees("The standing bid is 40.")
    bob.front().type("price", "200")
    bob.click("[value=bid]:not([aria-disabled])")
    ann.front().sees("You earned 0.")
    bids = exported(tmp_path / "x.db", "auction", "records:bids")
    assert [(row["bidder"], row["price"]) for row in bids] == [("2", "40"), ("2", "200")]


def test_an_unattended_kiosk(serve, person, tmp_path):
    link = serve('study = Study("T", Page("who", Text("name", "Name?")), Page("why", Text("why")))')
    visitor = person()
    driver = visitor.driver
    driver.get(link.partition("/join/")[0] + "/admin")
    visitor.type("password", PASSWORD + Keys.ENTER)
    visitor.click("a[href$=rooms]")
    visitor.find("[name=count]").clear()
    visitor.type("count", "1")
    visitor.type("name", "lab" + Keys.ENTER)
    seat = visitor.find("#seats input[readonly]").get_property("value")
    driver.find_element(By.LINK_TEXT, "Seat map").click()
    for field, text in {"#start [name=name]": "foyer", "[name=idle]": "10"}.items():
        visitor.find(field).clear()
        visitor.find(field).send_keys(text)
    driver.find_element(By.XPATH, "//button[normalize-space()='Open unattended']").click()
    visitor.sees("Anyone at a seat")

    def begin(name):
        visitor.click("#_start")
        driver.switch_to.frame(visitor.find("#frame"))
        assert (visitor.page(), visitor.value("name")) == ("who", "")
        visitor.type("name", name)
        visitor.send()

    driver.get(seat)
    begin("Ada")
    visitor.type("why", "Half a thought")
    driver.switch_to.default_content()
    visitor.find("#still[open]")
    visitor.find("#_start")
    assert driver.execute_script("return sessionStorage.length") == 0
    begin("Bob")
    for _ in range(2):
        driver.switch_to.default_content()
        driver.execute_script("history.back()")
        visitor.pause(500)
        assert driver.current_url == seat
    driver.switch_to.frame(visitor.find("#frame"))
    visitor.type("why", "Rain" + Keys.ENTER)
    visitor.sees("Thank you")
    rows = exported(tmp_path / "x.db", "foyer")
    assert [(row["status"], row["name"], row["why"]) for row in rows] == [
        ("dropped", "Ada", ""),
        ("finished", "Bob", "Rain"),
    ]


def test_a_task_gets_its_files_and_the_keyboard_but_not_the_address(serve, person, tmp_path):
    html = """<!doctype html><link rel="stylesheet" href="a.css"><p>Press a key
    <script type="module">
    import five from "./five.js";
    let address;
    try { address = parent.location.href } catch { address = document.referrer }
    const colour = getComputedStyle(document.querySelector("p")).color;
    onkeydown = ({ key }) => (proband.record({ key }), proband.finish());
    onload = () => proband.record({ five, address, colour, data: proband.data });
    </script>"""
    link = serve(
        'study = Study("T", Task("t", "t.html", data=7), Page("a", "Well done"))',
        static__t_html=html,
        static__a_css="p { color: rgb(1, 2, 3) }",
        static__five_js="export default 5",
    )
    ann = person().start(link)
    (first,) = ann.until(lambda: exported(tmp_path / "x.db", "s", "records:t"))
    found = [first[name] for name in ("five", "address", "colour", "data")]
    assert found == ["5", "", "rgb(1, 2, 3)", "7"]
    ActionChains(ann.driver).send_keys("j").perform()
    ann.sees("Well done")
    assert exported(tmp_path / "x.db", "s", "records:t")[1]["key"] == "j"
