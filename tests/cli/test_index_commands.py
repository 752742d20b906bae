"""Tests of index, info, delete, export, backup and embed."""

import json
import os
import shutil

import pytest
from rich.console import Console

import askspan
from askspan.cli import console, progress
from askspan.runtime import hub
from askspan.store import create_store, open_store
from askspan.store.manifest import Manifest
from tests.store.support import get_documents_by_id

GERMAN_DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="de">
<siteinfo><dbname>dewiki</dbname><base>https://de.wikipedia.org/wiki/Hauptseite</base></siteinfo>
<page><title>Orm</title><ns>0</ns><id>1</id><revision><text>Die Häuser stehen am See.</text></revision></page>
</mediawiki>"""


@pytest.fixture
def run_command(run_main):
    """Return a function that runs a command on `index` and returns its exit status, stdout and stderr."""

    def run_command(command_line, index="index"):
        result = run_main(*command_line.split(), "--index", index)
        return result.returncode, result.stdout, result.stderr

    return run_command


def write_jsonl(path, **texts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items()))


def run_json(run_command, command_line, **options):
    code, out, err = run_command(f"{command_line} --json", **options)
    assert code == 0, err
    return json.loads(out)


@pytest.mark.model
def test_no_dense_index_is_searchable_and_rerun_adds_vectors(run_command, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", kiln="Oda Brenn lit the kiln.", weir="The weir is 41 m wide.")
    assert run_json(run_command, "index a.jsonl --no-dense")["added"] == 2
    assert (
        run_json(run_command, "info").items()
        >= {"documents": 2, "vectors": 0, "format_version": 2, "finished": True}.items()
    )
    with askspan.open("index") as engine:
        assert engine.search("kiln")[0].document_id == "kiln"
        assert run_json(run_command, "index a.jsonl").items() >= {"unchanged": 2, "embedded": 2}.items()
        assert engine.search("river dam", retriever="dense")[0].document_id == "weir"
    assert run_json(run_command, "index a.jsonl")["embedded"] == 0


def test_different_encoder_is_rejected_until_reembedding(run_command, tmp_path, sample_index):
    shutil.copytree(sample_index, tmp_path / "index")
    write_jsonl(tmp_path / "a.jsonl", kiln="Oda Brenn lit the kiln.")
    shutil.copytree(hub.resolve_model_path(hub.ENCODER), tmp_path / "other", copy_function=os.symlink)
    code, _, err = run_command("index a.jsonl --encoder other")
    assert (code, hub.ENCODER in err, "askspan embed" in err) == (1, True, True)
    assert run_json(run_command, "embed --encoder other")["embedded"] == run_json(run_command, "info")["passages"]
    assert run_json(run_command, "index a.jsonl")["embedded"] == 1


def test_prune_deletes_only_documents_removed_from_named_sources(run_command, tmp_path):
    write_jsonl(tmp_path / "docs/a.jsonl", kept="A.", removed="B.", moved="C.")
    for name in ("gone", "broken", "excluded"):
        write_jsonl(tmp_path / f"docs/{name}.jsonl", **{name: "D."})
    write_jsonl(tmp_path / "docs-2/b.jsonl", elsewhere="E.")
    run_json(run_command, "index docs docs-2 --no-dense")
    with askspan.open("index") as engine:
        engine.add([askspan.Document(id="from python", text="F.")])

    write_jsonl(tmp_path / "docs/a.jsonl", kept="A.")
    write_jsonl(tmp_path / "docs/new.jsonl", moved="C.")
    (tmp_path / "docs/gone.jsonl").unlink()
    shutil.rmtree(tmp_path / "docs-2")
    assert run_json(run_command, "index docs --no-dense").items() >= {"deleted": 0, "withdrawn": 2}.items()
    (tmp_path / "docs/broken.jsonl").write_text("{")
    code, out, err = run_command("index docs --no-dense --prune --exclude excluded.*")
    assert (code, "1 withdrawn, 3 deleted" in out) == (1, True)
    assert "broken.jsonl, line 1" in err and "excluded: 1" in err
    assert set(get_documents_by_id(open_store("index"))) == {"kept", "moved", "elsewhere", "from python"}
    assert run_json(run_command, "delete broken")["deleted"] == 1


def test_duplicate_id_reports_both_locations_and_keeps_duplicate_text(run_command, tmp_path):
    rows = [{"id": "a", "text": "Same."}, {"id": "b", "text": "Same."}, {"id": "a", "text": "Other."}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    code, _, err = run_command("index a.jsonl --no-dense")
    assert code == 1
    assert all(part in err for part in ("a.jsonl, line 3: Duplicate id 'a'", "a.jsonl, line 1"))
    assert {
        name: document.text for name, document in get_documents_by_id(open_store("index")).items()
    } == dict.fromkeys("ab", "Same.")


def test_index_inside_source_directory_is_excluded(run_command, tmp_path):
    write_jsonl(tmp_path / "docs/a.jsonl", a="Rain.")
    for _ in range(2):
        assert run_json(run_command, "index docs --no-dense", index="docs/[index]")["documents"] == 1


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("index", "Missing SOURCE"),
        ("index absent.jsonl", "No such file or directory: 'absent.jsonl'"),
        ("index empty.jsonl", "no documents in empty.jsonl"),
        ("index a.jsonl --stemmer klingon", "no stemmer for 'klingon'"),
        ("index a.jsonl --encoder ./absent", "absent"),
        ("index a.jsonl --shards 2", "--cluster"),
        ("index wikipedia:de", "--stemmer"),
        ("index dewiki.xml --stemmer german", "--encoder"),
        ("info", "no index at index"),
        ("delete a", "no index at index"),
    ],
)
def test_invalid_input_reports_cause_and_creates_no_index(run_command, tmp_path, command_line, expected_message):
    write_jsonl(tmp_path / "a.jsonl", a="Rain.")
    write_jsonl(tmp_path / "empty.jsonl")
    (tmp_path / "dewiki.xml").write_text(GERMAN_DUMP, encoding="utf-8")
    code, out, err = run_command(command_line)
    assert (code, out) == (1, "")
    assert expected_message in err
    assert not (tmp_path / "index").exists()


def test_non_english_language_is_persisted(run_command, tmp_path):
    (tmp_path / "dewiki.xml").write_text(GERMAN_DUMP, encoding="utf-8")
    run_json(run_command, "index dewiki.xml --stemmer german --no-dense")
    assert run_json(run_command, "info").items() >= {"language": "de", "stemmer": "german"}.items()
    write_jsonl(tmp_path / "a.jsonl", a="Regen.")
    assert "--encoder" in run_command("embed")[2]
    assert "--encoder" in run_command("index a.jsonl")[2]
    assert "german stemmer" in run_command("index dewiki.xml --stemmer french")[2]


def test_info_reports_unfinished_index(run_command):
    create_store("index", Manifest(finished=False))
    assert "unfinished" in run_command("info")[1]


def test_delete_by_source_accepts_removed_source(run_command, tmp_path):
    write_jsonl(tmp_path / "docs/a.jsonl", a="A.", b="B.")
    write_jsonl(tmp_path / "docs/c.jsonl", c="C.")
    write_jsonl(tmp_path / "docs-2/d.jsonl", d="D.")
    run_json(run_command, "index docs docs-2 --no-dense")
    assert "either ids or --source" in run_command("delete d --source docs")[2]
    assert "must not be empty" in run_command("delete --source=")[2]
    assert run_json(run_command, "delete --source docs/a.jsonl")["deleted"] == 2
    shutil.rmtree(tmp_path / "docs")
    assert run_json(run_command, "delete --source docs/")["deleted"] == 1
    code, _, err = run_command("delete --source docs")
    assert (code, "no document from source 'docs'" in err) == (1, True)
    assert set(get_documents_by_id(open_store("index"))) == {"d"}


def test_delete_reports_missing_id(run_command, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", a="Rain.", b="Sun.")
    run_json(run_command, "index a.jsonl --no-dense")
    code, out, err = run_command("delete a A --json")
    assert (code, json.loads(out)["deleted"], "'A'" in err) == (1, 1, True)
    assert list(get_documents_by_id(open_store("index"))) == ["b"]


def test_delete_suggests_source_option_for_relative_path(run_command, tmp_path):
    (tmp_path / "a.txt").write_text("Rain.")
    run_json(run_command, "index a.txt --no-dense")
    assert "--source a.txt" in run_command("delete a.txt")[2]
    assert run_json(run_command, f"delete {tmp_path}/a.txt")["deleted"] == 1


def test_export_and_backup_preserve_documents(run_command, tmp_path):
    row = {"id": "a", "title": "🦉", "text": " Rain.\r\n\fSun.\u2028", "site": "n", "by": {"name": "Ida"}}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    run_json(run_command, "index a.jsonl --no-dense")
    assert json.loads(run_command("export")[1])["metadata"].items() >= {"site": "n", "by": {"name": "Ida"}}.items()
    assert run_command("export out.jsonl.gz")[0] == run_command("backup copy")[0] == 0
    run_json(run_command, "index out.jsonl.gz --no-dense", index="reimported")
    assert (
        get_documents_by_id(open_store("index"))
        == get_documents_by_id(open_store("reimported"))
        == get_documents_by_id(open_store("copy"))
    )
    assert "already exists" in run_command("export a.jsonl")[2]


def test_progress_shows_rate_and_remaining_time(monkeypatch, capsys):
    assert (
        progress.format_progress(1_000, 25_000, 80, "passages")
        == "1,000 of 25,000 passages, 80.0 a second, 0:05:00 left"
    )
    monkeypatch.setattr(console, "stderr", Console(stderr=True, force_terminal=True, width=120))
    with progress.show_progress() as report_progress:
        report_progress("Reading", 0, 9_000_000)
        report_progress("Reading", 3_000_000, 9_000_000)
    assert "3.0 of 9.0 MB" in capsys.readouterr().err


def test_update_reports_skipped_files_and_withdrawn_documents(run_command, tmp_path):
    (directory := tmp_path / "notes").mkdir()
    for name in ("a.txt", "b.txt", "c.bin", "d.bin"):
        (directory / name).write_text(f"This is {name}.")
    _, _, err = run_command("index notes --no-dense")
    assert f"unknown format (.bin): 2, the first at {directory / 'c.bin'}" in err
    assert "--prune" not in err
    (directory / "b.txt").unlink()
    assert "--prune erases them" in run_command("index notes --no-dense")[2]
    assert "--prune" not in run_command("index notes --no-dense --prune")[2]
