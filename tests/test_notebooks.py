"""Every notebook runs from top to bottom. Run this file to store fresh outputs in them."""

import os
import re
import sys
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image
from traitlets.config import Config

FOLDER = Path(__file__).parents[1] / "notebooks"
MACHINE_PATH = re.compile(r"/(home|Users|root|tmp|work|usr|opt|var)/|\b[A-Z]:\\|site-packages")
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem
)


def execute(path):
    """The notebook with fresh outputs, in the form in which it is stored."""
    notebook = nbformat.read(path, as_version=4)
    with TemporaryDirectory() as empty:
        # Kernels that start together race for TCP ports, so use socket files where they exist.
        sockets = {"transport": "ipc", "ip": f"{empty}/kernel"} if os.name == "posix" else {}
        client = NotebookClient(
            notebook,
            config=Config(KernelManager=sockets),
            record_timing=False,
            store_widget_state=False,
            timeout=300,  # a first run compiles the native solvers
        )
        # nbclient's stand-in for an Output widget writes back to the kernel, which can hang it.
        # Without it, what a slider's callback draws or raises lands in the cell.
        client.comm_open_handlers.clear()
        client.execute(cwd=empty, env=os.environ | {"IPYTHONDIR": empty, "MPLBACKEND": "inline"})
    notebook.metadata.language_info = {"name": "python"}
    for cell in code_cells(notebook):
        cell.outputs = [output for output in cell.outputs if not is_transient(output)]
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = with_palette(output.data["image/png"])
    return notebook


def with_palette(png):
    """The same picture in a third of the space."""
    picture, smaller = Image.open(BytesIO(b64decode(png))).convert("RGB"), BytesIO()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return b64encode(smaller.getvalue()).decode()


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def is_transient(output):
    """Progress lines and sliders mean nothing without a running kernel."""
    is_progress = output.get("text", "").startswith("\r")
    return is_progress or "application/vnd.jupyter.widget-view+json" in output.get("data", {})


def assert_tidy(notebook):
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert len(nbformat.writes(notebook)) < 200_000
    outputs = [output for cell in cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        assert output.output_type != "error"
        assert output.get("name") != "stderr", output.text
        texts = [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
        for text in output.get("text", ""), *texts:
            assert not MACHINE_PATH.search(text), text
            assert " at 0x" not in text
            assert len(text) < 15_000


@each_notebook
def test_runs_from_top_to_bottom_without_a_warning(path):
    assert_tidy(execute(path))


@each_notebook
def test_stored_outputs_are_small_and_name_no_machine(path):
    assert_tidy(nbformat.read(path, as_version=4))


@each_notebook
def test_is_listed_and_its_links_resolve(path):
    assert f"({path.name})" in (FOLDER / "README.md").read_text(encoding="utf-8")
    for link in re.findall(r"\]\((\w+\.ipynb)\)", path.read_text(encoding="utf-8")):
        assert (FOLDER / link).exists()


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("*.ipynb")):
        nbformat.write(execute(path), path)
