"""The manual's examples run, its links lead somewhere, and its flags exist."""

import re
import shlex
from pathlib import Path
from textwrap import dedent
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import nbformat
import pyro
import pytest
import torch

from pyro_survlda.cli import main
from pyro_survlda.cli.arguments import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
RUN_ELSEWHERE = {"extending.md"}  # by test_extending.py
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def text_of(page):
    if page.suffix == ".md":
        return page.read_text(encoding="utf-8")
    cells = nbformat.read(page, as_version=4).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def examples(page):
    """The Python blocks, padded so that a traceback gives the page's own line numbers."""
    text = text_of(page)
    blocks = [block for block in FENCE.finditer(text) if block[1] == "python"]
    return ["\n" * text.count("\n", 0, block.start(2)) + dedent(block[2]) for block in blocks]


def prose(page):
    return FENCE.sub("", text_of(page))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The arguments of each `pyro-survlda` command in a shell block."""
    shell = "\n".join(code for kind, code in FENCE.findall(text_of(page)) if kind != "python")
    pattern = r"^[ $]*(?:\S*/)?(?:pyro-survlda|python -m pyro_survlda) +([^|>&;\n]+)"
    lines = re.findall(pattern, shell.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@each([page for page in PAGES if examples(page) and page.name not in RUN_ELSEWHERE])
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    with torch.random.fork_rng(devices=[]), pyro.get_param_store().scope():
        torch.manual_seed(0)
        for code in examples(page):
            exec(compile(code, page, "exec"), names)
    plt.close("all")


@each(PAGES + NOTEBOOKS)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        assert target.exists(), link
        if url.fragment and target.suffix == ".md":
            assert unquote(url.fragment) in anchors(target), link


@each([page for page in PAGES if commands(page)])
def test_the_commands_parse(page):
    for arguments in commands(page):
        if "--help" not in arguments:
            assert parse(arguments).command == arguments[0]


def test_flags_in_prose_exist_and_the_manual_has_them_all(capsys):
    for command in ("demo", "fit", "predict", "validate"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
    options = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    flags = set(FLAG.findall(" ".join(options)))

    assert flags <= set(FLAG.findall(text_of(ROOT / "docs" / "command-line.md")))
    for page in PAGES:
        spans = re.findall(r"`([^`]+)`", prose(page))
        if page.name != "command-line.md":  # elsewhere a bare flag may be another program's
            spans = [span for span in spans if span.startswith("pyro-survlda ")]
        assert set(FLAG.findall(" ".join(spans))) <= flags, page.name
