"""Helps browser tests to click through the admin, and to sit at a lab's seats."""

from playwright.sync_api import expect


def press(page, label, note, within="main"):
    page.bring_to_front()
    page.locator(within).get_by_role("button", name=label, exact=True).click()
    expect(page.locator("#note")).to_contain_text(note)


def go(page, *links):
    page.bring_to_front()
    for link in links:
        with page.expect_navigation():
            page.get_by_role("link", name=link, exact=True).first.click()


def new_room(admin, **fields):
    go(admin, "Rooms")
    admin.fill("[name=name]", "lab")
    if "file" in fields:
        admin.set_input_files("[name=file]", fields["file"])
    else:
        admin.fill("[name=count]", fields["count"])
    press(admin, "Create the room", "The room has")
    return [box.input_value() for box in admin.locator("#seats input[readonly]").all()]


class Machine:
    """A browser of its own at one seat."""

    def __init__(self, context, link):
        self.page = context.new_page()
        self.page.goto(link)
        self.frame = self.page.frame_locator("#frame")

    def sees(self, text):
        self.page.bring_to_front()
        expect(self.frame.locator("#screen[data-ready]")).to_contain_text(text)

    def answer(self, page, **answers):
        self.page.bring_to_front()
        form = self.frame.locator(f"#screen[data-ready] form[data-page={page}]")
        for name, value in answers.items():
            form.locator(f"[name={name}]").fill(str(value))
        form.locator("#_next").click()
