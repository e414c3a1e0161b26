"""Plots as files. Matplotlib is imported only if there is one to draw."""

import base64
import io
import re
from dataclasses import dataclass

from verify.report.document import Document, Plot

_LARGEST_SVG = 300_000  # bytes; a denser plot is smaller as pixels


@dataclass(frozen=True)
class Picture:
    file: str
    data: bytes

    @property
    def uri(self) -> str:
        kind = "svg+xml" if self.file.endswith(".svg") else "png"
        return f"data:image/{kind};base64,{base64.b64encode(self.data).decode()}"


def pictures_of(document: Document) -> dict[str, Picture]:
    return {section.name: render(section) for section in document.sections if isinstance(section, Plot)}


def as_pdf(plot: Plot) -> Picture:
    from verify.report.figure import drawn

    with drawn(plot, for_print=True) as figure:
        stream = io.BytesIO()
        figure.savefig(stream, format="pdf", metadata={"CreationDate": None, "Creator": None})
        return Picture(f"{plot.name}.pdf", stream.getvalue())


def render(plot: Plot) -> Picture:
    from verify.report.figure import drawn

    with drawn(plot, for_print=False) as figure:
        vector = io.BytesIO()
        figure.savefig(vector, format="svg", metadata={"Date": None, "Creator": None})
        if vector.tell() <= _LARGEST_SVG:
            # The comments repeat each label, and a control character in one would make the file invalid.
            return Picture(f"{plot.name}.svg", re.sub(rb"(?s)<!--.*?-->|(?<=\n) +", b"", vector.getvalue()))
        pixels = io.BytesIO()
        figure.savefig(pixels, format="png", dpi=150, metadata={"Software": None})
        return Picture(f"{plot.name}.png", pixels.getvalue())
