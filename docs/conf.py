"""Sphinx configuration. The source root is the repository, so relative links need no rewriting."""

import importlib
import subprocess
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

ROOT = Path(__file__).parents[1]
DOXYGEN_DIRECTORY = ROOT / "build" / "doxygen"

project = "somite"
release = importlib.import_module(project).__version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "bench/*.md"]
exclude_patterns = ["build", ".venv"]
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4

default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # The docstrings state the types.
napoleon_google_docstring = False
napoleon_use_ivar = True

breathe_projects = {project: DOXYGEN_DIRECTORY / "xml"}
breathe_default_project = project


def run_doxygen(app: Sphinx) -> None:
    """Write the XML description of the public headers that Breathe reads."""
    DOXYGEN_DIRECTORY.mkdir(parents=True, exist_ok=True)
    subprocess.run(["doxygen", "docs/Doxyfile"], cwd=ROOT, check=True)


def unlink_directories(app: Sphinx, doctree: nodes.document) -> None:
    """Replace links to directories of the repository, which the site lacks, with their text."""
    page_directory = (ROOT / app.env.docname).parent
    for link in list(doctree.findall(pending_xref)):
        if link["reftype"] == "myst" and (page_directory / link["reftarget"]).is_dir():
            link.replace_self(link.children)


def skip_sklearn_members(
    app: Sphinx, kind: str, name: str, member: object, *_: object
) -> bool | None:
    """Omit methods inherited from scikit-learn, whose docstrings link into its own manual."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn.") else None


def setup(app: Sphinx) -> None:
    """Register the event handlers."""
    app.connect("builder-inited", run_doxygen)
    app.connect("autodoc-skip-member", skip_sklearn_members)
    app.connect("doctree-read", unlink_directories)
