"""A document as a folder of files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cmdp_lp import Infeasible, InputError, Mixture, Optimum, UndecidedError
from cmdp_lp.inputs.files import Location, guarding_inputs, will_read, write_text, writing
from cmdp_lp.proofs import writer
from verify.report.csv import write_csv
from verify.report.document import Document, Plot, Table
from verify.report.html import page
from verify.report.latex import latex
from verify.report.markdown import markdown
from verify.report.outputs import replacing, require_replaceable
from verify.report.pictures import as_pdf, pictures_of

ToProve = Callable[[], tuple[Optimum | Infeasible, Mixture | None] | None]


def write_folder(document: Document, folder: Location, to_prove: ToProve = lambda: None) -> None:
    with guarding_inputs():
        for path in filter(None, [*document.inputs, *(model.dynamics.file for model in document.models)]):
            will_read(path)
        with replacing(folder) as draft:
            if note := _add_proof(to_prove, Path(folder), draft):
                document = replace(document, notes=[*document.notes, note])
            _write(document, draft)


def _add_proof(to_prove: ToProve, folder: Path, draft: Path) -> str:
    """Gives a note on what came of it. The proof was not asked for, so it must not cost the report."""
    try:
        if (subject := to_prove()) is None:
            return ""
        if not writer.is_small(*subject):
            return "At this size a report has no proof files, unless they are asked for."
        files = writer.proof_of(*subject).files
        require_replaceable(folder, files)
    except UndecidedError as error:
        return str(error)
    except InputError as error:
        return f"No proof files were written: {error}"
    except Exception as error:
        return f"No proof could be made, for a fault in cmdp-verify ({type(error).__name__}: {error})."
    for name, text in files.items():
        write_text(draft / name, text)
    return "The folder has a proof that can be checked without this program: see proof.txt."


def _write(document: Document, target: Path) -> None:
    if document.policy is not None:
        document.policy.save(target / "policy.json")
    for name, write in document.files.items():
        write(target / name)
    tables = [section for section in document.sections if isinstance(section, Table)]
    for table in [*tables, *document.data]:
        with writing(target / f"{table.name}.csv") as stream:
            write_csv(table, stream)
    for table in tables:
        write_text(target / f"{table.name}.tex", latex(table))
    pictures = pictures_of(document)
    for_print = [as_pdf(section) for section in document.sections if isinstance(section, Plot)]
    for picture in [*pictures.values(), *for_print]:
        with writing(target / picture.file) as stream:
            stream.write(picture.data)
    write_text(target / "report.md", markdown(document, pictures))
    write_text(target / "report.html", page(document, pictures))
