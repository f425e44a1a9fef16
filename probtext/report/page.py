"""report.html: the whole report in one file that loads no other."""

__lazy_modules__ = ["jinja2"]

from base64 import b64encode
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from probtext.experiment.manifest import Manifest
from probtext.files import escape_control_characters
from probtext.report.blocks import Section


def format_page(
    title: str, sections: Sequence[Section], images: Mapping[str, bytes], manifest: Manifest
) -> str:
    """`images` has the PNG of each plot, by its name."""
    environment = Environment(
        loader=PackageLoader("probtext.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = escape_control_characters
    return environment.get_template("report.html").render(
        title=title,
        sections=sections,
        images={name: b64encode(png).decode() for name, png in images.items()},
        manifest=manifest.to_json(),
    )
