import os
import signal
import subprocess
import sys

import pytest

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


# The real command, but for a pause once all files except the last have been staged.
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
            assert len(list(tmp_path.glob(".partial-*/*"))) == 4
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
