"""Works out what a study's options and texts mean for the look of all its pages."""

from dataclasses import dataclass

from markupsafe import Markup

from proband.study.loading.plan import Plan
from proband.study.loading.written_texts import written_texts
from proband.study.text import styles

_FILES_FOR_PICTURES = (
    "templates/screen.html",
    "static/page.js",
    "static/watch.js",
    "static/theme.css",
)


@dataclass(frozen=True)
class Look:
    """Holds what the templates read as `look`. The defaults are for pages of no study."""

    logo: str = ""
    """The logo's URL, for a page that is one folder deep."""
    accent: Markup = Markup()  # noqa: RUF009 (it cannot be changed)
    """The attributes that give an element, and all inside it, the study's accent."""
    hosts: str = ""
    """The allowed hosts. When they change, the browser must load the document anew."""
    light: bool = False
    """True if the study's texts set colours, so that its pages stay light in dark mode."""
    own_dark_mode: bool = False
    """True if the study's stylesheet has rules for dark mode, which a light page would break."""
    waits_for_pictures: bool = False
    """False if the study has copies of theme files from before pages waited for pictures."""


def look_of(plan: Plan | None) -> Look:
    """Return the look of one version of a study."""
    if plan is None:
        return Look()
    study, attributes = plan.study, Markup()
    if accent := study.accent:
        attributes = Markup(
            ' data-accent style="--own: {}; --on-own: {}; --own-light: {}; --own-dark: {}"'
        ).format(accent.given, accent.on_given, accent.light, accent.dark)
    contents = {path: file.content or b"" for path, file in plan.files.items()}
    own_dark_mode = b"prefers-color-scheme" in contents.get("static/study.css", b"")
    return Look(
        logo=plan.texts.static(study.logo) if study.logo else "",
        accent=attributes,
        hosts=" ".join(study.allow),
        light=not own_dark_mode and any(styles.sets_colours(t.text) for t in written_texts(plan)),
        own_dark_mode=own_dark_mode,
        waits_for_pictures=all(
            b"pictures" in contents[path] for path in _FILES_FOR_PICTURES if path in contents
        ),
    )


def has_pictures(html: str, has_styles: bool) -> bool:
    """Return True if a page has a picture, a video's poster or a picture as a background."""
    if "<img" in html or "<IMG" in html or ' poster="' in html:
        return True
    return has_styles and any("url(" in style for style in styles.styles_in(html))
