import errno
import json
import stat

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access, Plan, read_manifest
from icubench.core.stage import build_stage, only_writer

PLAN = Plan(kind="store", access=Access.SIMULATED, input_fingerprint="a", settings={"size": 1})


def write_rows(folder):
    (folder / "rows").write_text("rows")
    return {"rows": 1}


def fail_with(error):
    def write(folder):
        write_rows(folder)
        raise error

    return write


def test_a_stage_is_private_and_is_not_made_twice(tmp_path):
    build_stage(tmp_path / "out", PLAN, write_rows)
    again = build_stage(tmp_path / "out", PLAN, fail_with(AssertionError("made twice")))
    assert again.details == {"rows": 1}
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), StoppedError)],
)
def test_an_interrupted_stage_does_not_appear(tmp_path, error, raised):
    with pytest.raises(raised):
        build_stage(tmp_path / "out", PLAN, fail_with(error))
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match=r"already holds other files \(thesis.tex\)"):
        build_stage(tmp_path / "out", PLAN, write_rows)
    assert (tmp_path / "out" / "thesis.tex").read_text() == "mine"


def test_changed_settings_are_refused_with_the_difference(tmp_path):
    build_stage(tmp_path / "out", PLAN, write_rows)
    with pytest.raises(InputError, match="size was 1, now 2"):
        build_stage(tmp_path / "out", PLAN.model_copy(update={"settings": {"size": 2}}), write_rows)


def test_a_second_writer_is_refused(tmp_path):
    with only_writer(tmp_path / "out"), pytest.raises(InputError, match="Another icubench"):
        build_stage(tmp_path / "out", PLAN, write_rows)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99, "kind": "new"}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        read_manifest(tmp_path, "store")
