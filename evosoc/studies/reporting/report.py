"""Rendering of a study as plain text, as HTML, and as the files of an output directory."""

import base64
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy import jinja2

from evosoc.io.files import write_atomically, write_csv
from evosoc.studies.design import Design
from evosoc.studies.reporting.content import Section
from evosoc.studies.reporting.tables import flag_numeric_columns, format_latex_table, format_rows
lazy from evosoc.plots.style import encode_figure
lazy from evosoc.studies.study import Study

_MAX_HTML_ROWS = 200

type _Images = list[tuple[str, bytes]]
"""The caption and the SVG data of each figure."""


def _describe_design(design: Design) -> str:
    size = f"{design.replicates:,} runs"
    if len(design.cells) > 1:
        size = f"{len(design.cells):,} settings x {size}"
    return "; ".join(filter(None, [size, design.budget, f"seed {design.seed}"]))


def render_text(study: Study) -> str:
    """Return the heading, the main tables, the notes and the verdict as plain text."""
    presenter = study.create_presenter()
    blocks = [f"{presenter.get_heading()}\n{_describe_design(study.design)}"]
    if study.successful_records:
        blocks += presenter.list_text_blocks()
    blocks.append("\n".join(f"Note: {note}" for note in study.notes))
    return "\n\n".join(filter(None, [*blocks, study.verdict]))


@functools.cache
def _get_template_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("evosoc.studies.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _create_template_context(
    study: Study, images: _Images, sections: Sequence[Section]
) -> dict[str, Any]:
    return {
        "heading": study.create_presenter().get_heading(),
        "outline": _describe_design(study.design),
        "verdict": study.verdict.splitlines(),
        "notes": study.notes,
        # Embedded as images, so that a figure's labels can never be markup.
        "figures": [(caption, base64.b64encode(svg).decode()) for caption, svg in images],
        "sections": [
            {
                "title": section.title,
                "text": section.text,
                "columns": list(section.table.columns),
                "numeric": flag_numeric_columns(section.table),
                "rows": format_rows(section.table.head(_MAX_HTML_ROWS)),
                "omitted_row_count": max(0, len(section.table) - _MAX_HTML_ROWS),
            }
            for section in sections
        ],
    }


def _list_all_sections(study: Study) -> list[Section]:
    sections = study.get_sections() if study.successful_records else []
    if study.failed_count:
        text = "Each can be repeated alone from its seed."
        table = study.failures.drop(columns="traceback")
        sections.append(Section("failures", "Failed runs", text, table))
    return sections


def _render_images(
    study: Study, output_directory: Path | None = None, max_count: int | None = None
) -> _Images:
    """Draw the figures. With `output_directory`, save each there as SVG, PNG and PDF."""
    images = []
    for name, figure in list(study.get_figures().items())[:max_count]:
        files = encode_figure(figure.draw, ("svg", "png", "pdf") if output_directory else ("svg",))
        if output_directory:
            for suffix, data in files.items():
                write_atomically(output_directory / f"{name}.{suffix}", data)
        images.append((figure.caption, files["svg"]))
    return images


def render_page(studies: Sequence[Study], output_directory: Path | None = None) -> str:
    """Return one self-contained HTML page for `studies`.

    Parameters
    ----------
    studies
        At least one study.
    output_directory
        If given, each figure is also saved there as SVG, PNG and PDF.
    """
    contexts = [
        _create_template_context(
            study, _render_images(study, output_directory), _list_all_sections(study)
        )
        for study in studies
    ]
    versions = ", ".join(f"{name} {version}" for name, version in studies[0].versions.items())
    template = _get_template_environment().get_template("page.html.jinja")
    return template.render(studies=contexts, versions=versions)


def render_fragment(study: Study) -> str:
    """Return the verdict, the main table and the main figure as HTML, for a notebook."""
    images, sections = _render_images(study, max_count=1), _list_all_sections(study)[:1]
    template = _get_template_environment().get_template("study.html.jinja")
    return template.render(study=_create_template_context(study, images, sections))


def write_report_files(study: Study, output_directory: Path) -> None:
    """Write each table as CSV, the main one as `table.tex`, the figures and `report.html`."""
    sections = _list_all_sections(study)
    for section in sections:
        write_csv(output_directory / f"{section.name}.csv", section.table)
    if not study.failed_count:
        (output_directory / "failures.csv").unlink(missing_ok=True)
    if sections:
        write_atomically(
            output_directory / "table.tex", format_latex_table(sections[0].table).encode()
        )
    write_atomically(
        output_directory / "report.html", render_page([study], output_directory).encode()
    )
