"""Writes a self-contained HTML page from a template. Whatever goes into it stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from evergym.rendering.numbers import format_score
from evergym.storage.files import write_atomically

SUFFIXES = ".html", ".htm"


def write_page(path: Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("evergym.rendering"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["score"] = format_score
    page = templates.get_template(template).render(**values)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page.encode())


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
