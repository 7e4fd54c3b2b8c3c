"""Writes a self-contained HTML page from a template. Whatever goes into it stays text."""

from pathlib import Path
from typing import Any

import jinja2

from evergym.core.files import write_atomically
from evergym.runs.progress import format_score

SUFFIXES = ".html", ".htm"


def write_page(path: Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("evergym.analysis"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["score"] = format_score
    page = templates.get_template(template).render(**values)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page.encode())
