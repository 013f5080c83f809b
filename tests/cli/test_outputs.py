import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pyro_survlda.atomic import atomic_path
from pyro_survlda.cli.outputs import Destination
from pyro_survlda.survival import SURVIVAL_MODELS
from pyro_survlda.topics import TOPIC_MODELS

FILES = {"model.survlda", "topics.csv", "subjects.csv", "summary.json", "report.html"}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_writes_every_file(cli, tmp_path):
    done = cli("demo", "--out", tmp_path / "new" / "results")
    done.folder = tmp_path / "new" / "results"
    assert contents(done.folder).keys() == FILES
    assert (done.summary["n_subjects"], done.summary["n_events"]) == (686, 299)
    assert done.summary["cv_concordance"] > 0.65
    assert "positive_nodes" in (done.folder / "report.html").read_text(encoding="utf-8")


def test_only_an_earlier_result_is_replaced_and_only_when_asked(fit, patients, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert fit(patients, out=tmp_path).status == 0
    before = contents(tmp_path)
    assert fit(patients[:100], out=tmp_path).refuses("--overwrite")
    assert fit(tmp_path / "subjects.csv", "--overwrite", out=tmp_path).refuses("is an input")
    assert fit(patients, out=tmp_path / "notes.txt").refuses("Cannot write in")
    assert contents(tmp_path) == before
    assert fit(patients[:100], "--overwrite", out=tmp_path).summary["n_subjects"] == 100
    assert contents(tmp_path).keys() == FILES | {"notes.txt"}
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_predict_never_writes_over_its_inputs(cli, fitted, saved, patients, tmp_path):
    path, model, out = saved(patients), fitted.folder / "model.survlda", tmp_path / "risks.csv"
    (tmp_path / "link").symlink_to(path)
    for target in (path, model, tmp_path / "link"):
        assert cli("predict", model, path, "--out", target, "--overwrite").refuses("is an input")
    assert cli("predict", model, path, "--out", tmp_path).refuses("not a plain file")
    assert cli("predict", model, path, "--out", out).status == 0
    assert cli("predict", model, path, "--out", out).refuses("--overwrite")
    assert cli("predict", model, path, "--out", out, "--overwrite").status == 0
    assert out.read_text() == cli("predict", model, path).out


def write_three(folder, overwrite=True, meanwhile=lambda: None):
    with Destination(folder, ["a.csv", "b.csv", "c.csv"], overwrite).staged() as scratch:
        for name in "abc":
            (scratch / f"{name}.csv").write_text("new")
        meanwhile()


@pytest.mark.parametrize("locked", ["a.csv", "b.csv", "c.csv"])
@pytest.mark.parametrize("earlier", ["abc", "bc"])
def test_a_locked_file_loses_neither_result(tmp_path, monkeypatch, earlier, locked):
    def replace(source, target):
        if target == tmp_path / locked:
            raise PermissionError(13, "Permission denied")
        os.replace(source, target)

    for name in earlier:
        (tmp_path / f"{name}.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(ValueError, match=f"Cannot replace .*{locked}") as refusal:
        write_three(tmp_path)
    [kept] = filter(Path.is_dir, tmp_path.iterdir())
    assert str(kept) in str(refusal.value)
    assert contents(kept) == {f"{name}.csv": b"new" for name in "abc"}
    assert {p.stem: p.read_text() for p in tmp_path.glob("*.csv")} == dict.fromkeys(earlier, "old")


def test_a_run_that_finishes_second_keeps_its_result_aside(tmp_path):
    with pytest.raises(ValueError, match="b.csv exists.*new results are in"):
        write_three(tmp_path, False, (tmp_path / "b.csv").touch)
    assert len([*tmp_path.glob("new-results-*/*.csv")]) == 3


def test_the_next_run_removes_what_a_kill_left(tmp_path):
    killed = Destination(tmp_path, ["a.csv"], True).staged()
    (killed.__enter__() / "a.csv").write_text("a subject's row")
    assert not [*tmp_path.glob(".*")]
    write_three(tmp_path)
    assert contents(tmp_path).keys() == {"a.csv", "b.csv", "c.csv"}


def test_nothing_is_written_in_a_private_folder(tmp_path):
    """On Windows, a file keeps the permissions of the folder that it was made in."""
    (tmp_path / "plain").mkdir()
    with Destination(tmp_path, ["a.csv"], True).staged() as scratch:
        assert scratch.stat().st_mode == (tmp_path / "plain").stat().st_mode
        with atomic_path(scratch / "a.csv") as path:
            assert path.parent == scratch
            path.touch()


# The real command, but for a pause once the slow files have been staged.
PAUSING = """
import sys, time
from pyro_survlda import SurvLDA
from pyro_survlda.cli import analysis, main

SurvLDA.report = lambda self, path: path.write_text("")
analysis.write_json = lambda *_: (print("staged", flush=True), time.sleep(60))
print([main(sys.argv[1:]) for _ in range(2)])
"""


def test_signals_leave_the_earlier_result_and_nothing_else(saved, patients, tmp_path):
    (tmp_path / "topics.csv").write_text("earlier")
    flags = "--time time --event event --topics 2 --eta 10 --penalty 1 --steps 5 --overwrite"
    command = [sys.executable, "-c", PAUSING, "fit", saved(patients), "--out", tmp_path]
    with subprocess.Popen(
        command + flags.split(),
        # A shell's background job, as a test run may be, inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        for number in (signal.SIGINT, signal.SIGTERM):
            assert "staged\n" in process.stdout
            staged = {path.name for path in tmp_path.glob("*unfinished*/*")}
            assert staged == FILES - {"summary.json", "subjects.csv"}
            process.send_signal(number)
        out, err = process.communicate()
    assert out.strip() == "[130, 143]" and "Traceback" not in err
    assert contents(tmp_path) == {"topics.csv": b"earlier"}


def test_a_closed_pipe_ends_predict_quietly(fitted, saved, patients):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pyro_survlda", "predict", fitted.folder, saved(patients)]
    done = subprocess.run(command, **PIPES | {"stdout": writer})
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "status", "spared"),
    [
        ("fit --help", 0, "numpy"),
        ("fit {} --time time --event age --out out", 2, "torch"),
        ("predict absent {}", 2, "torch"),
    ],
)
def test_help_and_refusals_import_little(saved, patients, tmp_path, arguments, status, spared):
    command = [sys.executable, "-X", "importtime", "-m", "pyro_survlda"]
    command += [word.format(saved(patients)) for word in arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, **PIPES)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status and "Traceback" not in done.stderr
    assert "argparse" in imported and spared not in imported
    if status == 0:
        assert all(name in done.stdout for name in TOPIC_MODELS | SURVIVAL_MODELS)
