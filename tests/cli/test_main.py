import logging

from helpers import run_command, run_failing_command

from mmseg_polyp.cli import configs
from mmseg_polyp.errors import DatasetError


def test_main_prints_each_log_record_once_as_a_note(monkeypatch, capsys):
    monkeypatch.setattr(configs, "run", lambda args: logging.getLogger("mmseg_polyp").info("text"))
    assert run_command("configs") == run_command("configs") == 0
    assert capsys.readouterr().err == "note: text\nnote: text\n"


def test_main_omits_the_traceback_of_a_worker_error(monkeypatch, capsys):
    def raise_worker_error(args):
        raise DatasetError("Caught DatasetError.\nTraceback\nerrors.DatasetError: a.png is empty\n")

    monkeypatch.setattr(configs, "run", raise_worker_error)
    assert run_failing_command(capsys, "configs") == "error: a.png is empty"
