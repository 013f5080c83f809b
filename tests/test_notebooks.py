"""The notebooks run from top to bottom, and their results bear out their prose.

To store fresh outputs in them, run this file as a script, with `SURVLDA_DATA` set.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# Run as a last cell, among the notebook's own variables.
LESSONS = {
    "1_first_analysis": """
        assert names and set(names.values()) <= set(loaded.summary().index)
        assert validation.set_index("metric").loc["concordance", "lower"] > 0.6
        totals = parts.groupby("kind")["contribution"].sum()
        assert abs(totals - model.predict(patient)[0]).max() < 1e-4
        assert "<html" in open("report.html", encoding="utf-8").read()
    """,
    "2_uncertainty": """
        alarms = intervals.groupby("method")["false_alarm"].mean()
        assert alarms["cross-fitted"] <= 0.2 < 0.4 <= alarms["from training"], alarms
        assert hazard_ratio.quantile(0.025) > 1
    """,
    "3_inference_methods": """
        width, error = comparison["mean width"], comparison["mean error"]
        assert correlation[fitted, true].min() > 0.8
        assert width["svi"] < width["bootstrap"] and width["svi"] < 0.7 * width["nuts"], width
        assert error[["default", "nuts", "AutoNormal"]].max() < 0.5, error
    """,
    "4_text_and_components": """
        assert list(model.summary().index) == list(gompertz.summary().index) == list(PHRASES)
        assert correlation.max().min() > 0.75
        assert validation.loc["concordance_difference", "lower"] > 0
        assert abs(gompertz.details_["growth"].item() - TRUE_GROWTH) < 0.1
        error = curves.sub(curves["truth"], axis=0).abs()
        assert error["Gompertz"].max() < 0.08 and np.isnan(curves["Cox"].iloc[-1])
        assert list(ranking.index[[0, -1]]) == ["Gompertz", "no notes"], ranking
        assert ranking["difference"].iloc[-1] < 3 * ranking["difference"].iloc[-2], ranking
    """,
    "5_external_validation": """
        assert len(agreement) == 3 and np.allclose(*agreement.T.to_numpy(), rtol=1e-3), agreement
        assert ours["concordance"] > 0.64 and 0.8 < ours["observed_expected"] < 1.2
        assert model.compare_with_adjusters().loc["difference", "lower"] > 0
    """,
}


@each_notebook
def test_it_runs_and_shows_what_it_says(path, tmp_path, monkeypatch, request):
    if "SURVLDA_DATA" in path.read_text(encoding="utf-8"):
        monkeypatch.setenv("SURVLDA_DATA", str(request.getfixturevalue("data_dir").resolve()))
    monkeypatch.delenv("MPLBACKEND")  # so that plots are shown inline, as for a reader
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(LESSONS[path.stem]))
    execute(notebook, tmp_path)
    assert_plots_are_shown(notebook)


def execute(notebook, folder):
    resources = {"metadata": {"path": folder}}
    client = NotebookClient(notebook, timeout=600, resources=resources, record_timing=False)
    # With no folder of installed kernels to search, "python3" is this interpreter.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    client.execute()


def assert_plots_are_shown(notebook):
    plots = [cell for cell in code_cells(notebook) if re.search(r"\.plot|\.hlines", cell.source)]
    assert plots
    for cell in plots:
        assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source


@each_notebook
def test_it_is_stored_with_outputs_and_uses_no_private_name(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert_plots_are_shown(notebook)
    for count, cell in enumerate(code_cells(notebook), 1):
        assert cell.execution_count == count
        assert all(output.get("name") != "stderr" for output in cell.outputs), cell.source
        assert not re.search(r"\._[a-z]", cell.source), cell.source


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_importing_in_a_notebook_without_widgets_warns_of_nothing():
    program = (
        "import sys, ipykernel.zmqshell; sys.modules['ipywidgets'] = None\n"
        "import pyro_survlda, tqdm.auto"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def store_outputs():
    for path in NOTEBOOKS:
        notebook = nbformat.read(path, as_version=4)
        with tempfile.TemporaryDirectory() as folder:
            execute(notebook, folder)
        for cell in code_cells(notebook):  # progress bars, and warnings with this machine's paths
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        nbformat.write(notebook, path)


if __name__ == "__main__":
    store_outputs()
