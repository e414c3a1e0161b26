"""`cmdp convert` is `cmdp_lp.save`."""

from dataclasses import dataclass

from cmdp_lp import CMDP, save
from cmdp_lp.inputs.files import JsonObject, will_write
from cmdp_lp.progress import Listener
from verify.report.document import Document
from verify.report.result import Reported


@dataclass(frozen=True, eq=False, repr=False)
class Converted(Reported):
    model: CMDP
    path: str

    def to_json(self) -> JsonObject:
        return {"format": "cmdp-result/1", "path": self.path, "notes": self.model.notes}

    def _document(self) -> Document:
        return Document("convert", f"Wrote {self.path}.", "yes", [], {"model": repr(self.model)}, self.model.notes)


def from_flags(model: CMDP, target: str, progress: Listener) -> Converted:
    will_write(target)
    save(model, target)
    return Converted(model, target)
