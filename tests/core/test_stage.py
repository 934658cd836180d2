import errno
import json
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access, Plan, read_manifest, save_manifest
from icubench.core.stage import build_stage, only_writer
from support.damage import flipped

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


def test_another_release_is_named_where_its_folder_differs(tmp_path):
    made = build_stage(tmp_path / "out", PLAN, write_rows)
    save_manifest(tmp_path / "out", made.model_copy(update={"icubench_version": "0.0.1"}))
    with pytest.raises(InputError, match=r"icubench 0\.0\.1 made it, and it can be used as it is"):
        build_stage(tmp_path / "out", PLAN.model_copy(update={"seed": 7}), write_rows)


def test_a_second_writer_is_refused(tmp_path):
    with only_writer(tmp_path / "out"), pytest.raises(InputError, match="Another icubench"):
        build_stage(tmp_path / "out", PLAN, write_rows)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99, "kind": "new"}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        read_manifest(tmp_path, "store")


def test_no_flipped_bit_in_a_manifest_changes_what_it_says(tmp_path):
    manifest = build_stage(tmp_path / "out", PLAN, write_rows)
    path = tmp_path / "out" / "manifest.json"
    content = path.read_bytes()
    for place in range(len(content)):
        path.write_bytes(flipped(content, place, bit=place % 7))
        with suppress(InputError):
            assert read_manifest(tmp_path / "out", "store") == manifest


def test_a_manifest_that_has_lost_its_seal_does_not_pass_for_an_older_one(tmp_path):
    build_stage(tmp_path / "out", PLAN, write_rows)
    path = tmp_path / "out" / "manifest.json"
    path.write_text(path.read_text().replace('"seal"', '"real"'))
    with pytest.raises(InputError, match="has changed since"):
        read_manifest(tmp_path / "out", "store")


def test_a_lost_file_is_put_back_only_if_it_comes_out_the_same(tmp_path):
    build_stage(tmp_path / "out", PLAN, write_rows)
    (tmp_path / "out" / "rows").unlink()
    with pytest.raises(InputError, match="no longer comes out the same"):
        build_stage(tmp_path / "out", PLAN, lambda work: {"": (work / "rows").write_text("new")})
    assert not (tmp_path / "out" / "rows").exists()


KILLED_BUILDS = """
import os, sys
from pathlib import Path
from icubench.core.manifest import Plan
from icubench.core.stage import build_stage

def build(names):
    if not names:
        os._exit(9)
    plan = Plan(kind="store", access="open", input_fingerprint="other")
    out = Path(sys.argv[1], names[0])
    build_stage(out, plan, lambda work: build(names[1:]), resumable=names[0] != "benchmark")

build(["out", "benchmark", "store"])
"""


def test_the_next_build_clears_away_killed_ones_but_for_what_can_be_resumed(tmp_path, capfd):
    def left():
        return sorted(path.name.split(".")[1] for path in tmp_path.glob(".*") if path.is_dir())

    subprocess.run([sys.executable, "-c", KILLED_BUILDS, tmp_path], check=False)
    assert left() == ["benchmark", "out", "store"]
    build_stage(tmp_path / "out", PLAN, write_rows)
    assert left() == ["store"]
    assert "holds an interrupted store" in capfd.readouterr().err
