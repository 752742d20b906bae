"""The docs' examples run, their commands and options exist, and their links and limits match the code."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from askspan import limits
from askspan.api import request_body
from askspan.cli import commands, main
from askspan.index_build import validation
from askspan.skills import task

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def list_pages(language):
    return [pytest.param(page, id=page.name) for page in PAGES if extract_blocks(page, language)]


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def normalize_output(text):
    """Collapse white space, and remove confidences, which vary with the CPU."""
    return " ".join(re.sub(r"\(confidence [\d.]+\)", "", text).split())


def run_shell(script, directory):
    prelude = f'askspan() {{ {shlex.quote(sys.executable)} -m askspan "$@"; }}\n'
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        ["bash", "-ec", prelude + script], cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", list_pages("python"))
def test_python_examples_run(page, sample_index, tmp_path, monkeypatch):
    """A page's blocks share their names. Each `assert` in them is checked."""
    shutil.copytree(sample_index, tmp_path / "my-index")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in extract_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.model
@pytest.mark.parametrize("page", list_pages("console"))
def test_shell_sessions_print_documented_output(page, tmp_path):
    """Run a page's `console` blocks in order, with the `sh` blocks that create their files."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for block in extract_blocks(page, "(?:console|sh)"):
        if "<<'END'" in block:
            run_shell(block, tmp_path)
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *expected_lines = step.splitlines()
            output = normalize_output(run_shell(command, tmp_path))
            assert [line for line in expected_lines if normalize_output(line) not in output] == [], output


@pytest.mark.parametrize("page", list_pages("sh"))
def test_commands_and_their_options_exist(page):
    names = [path.stem.replace("_", "-") for path in Path(commands.__path__[0]).glob("[!_]*.py")]
    root_command = typer.main.get_command(main.create_app(names))
    for line in re.findall(
        r"^askspan ([^|>\n]*)", "".join(extract_blocks(page, "sh")).replace("\\\n", " "), re.MULTILINE
    ):
        command, words = root_command, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= {*options, "--help"}, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", read_prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_pages_cited_in_code_exist():
    sources = [path for suffix in ("py", "toml", "js") for path in (ROOT / "askspan").rglob(f"*.{suffix}")]
    cited = {name for path in sources for name in re.findall(r"docs/\w+\.md", path.read_text(encoding="utf-8"))}
    assert [name for name in cited if not (ROOT / name).exists()] == []


def test_readme_links_every_page():
    readme = read_prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    ("row_label", "values"),
    [
        ("question, query or claim", [limits.MAX_QUESTION_CHARACTERS, limits.MAX_QUESTION_TOKENS]),
        ("context", [limits.MAX_CONTEXT_CHARACTERS]),
        ("`top_k`", [limits.MAX_TOP_K]),
        ("options of a choice", [task.MAX_OPTIONS, task.MAX_OPTION_CHARACTERS, task.MAX_TOTAL_OPTION_CHARACTERS]),
        ("id or title", [validation.MAX_ID_CHARS, validation.MAX_TITLE_CHARS]),
        ("HTTP body", [request_body.MAX_BODY_BYTES >> 20, request_body.MAX_VALUE_COUNT]),
        ("HTTP upload", [request_body.MAX_UPLOAD_BYTES >> 20, request_body.MAX_UPLOAD_FILES]),
        ("HTTP batch", [limits.MAX_BATCH_SIZE]),
    ],
)
def test_limits_table_matches_constants(row_label, values):
    rows = dict(re.findall(r"^\| (.*?) \| (.*) \|$", read_prose(ROOT / "docs/limits.md"), re.MULTILINE))
    assert set(values) <= {int(number) for number in re.findall(r"\d+", rows[row_label].replace(",", ""))}
