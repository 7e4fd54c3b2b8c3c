"""Writes self-contained HTML pages from Jinja templates. Every value is escaped."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from evergym.rendering.numbers import format_cell, format_score
from evergym.storage.files import write_atomically

PAGE_SUFFIXES = ".html", ".htm"
_SHARED_TEMPLATES = Path(__file__).with_name("templates")


def render_template(template: str | Path, /, **values: Any) -> str:
    """Fill in a template, and return the HTML.

    Args:
        template: The name of one of this package's templates, or the absolute path of any other.
            It can include those of its own folder, and this package's.
        **values: The template's variables.
    """
    file = _SHARED_TEMPLATES / template
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([file.parent, _SHARED_TEMPLATES]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["score"] = format_score
    environment.filters["cell"] = format_cell
    return environment.get_template(file.name).render(values)


def write_page(path: Path, template: str | Path, /, **values: Any) -> None:
    """Fill in a template, as `render_template` does, and write the page atomically."""
    page = render_template(template, **values)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page.encode())


def data_uri(media_type: str, content: bytes) -> str:
    """Return a URI that holds the content itself, so that a page needs no other file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
