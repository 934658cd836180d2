"""Users' replacements for the shipped prompt templates."""

import pytest

from icubench.core.errors import InputError
from icubench.core.templates import load_templates


def replaced(folder, text):
    (folder / "assess.j2").write_text(text)
    return load_templates("icubench.realicu", folder)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Assess this patient.", r"none of: {{ record }}, {{ top_k }}"),
        ("Name {{ top_k }} problems of {record}", r"none of: {{ record }}\."),
        ("Assess\n{{ record }", "assess.j2, line 2"),
    ],
)
def test_a_template_that_would_not_show_the_record_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        replaced(tmp_path, text)


def test_a_variable_that_is_left_out_is_named(tmp_path, capsys):
    templates = replaced(tmp_path, "Assess {{ record }}")
    assert templates.render("assess", record="a patient", top_k=5) == "Assess a patient"
    assert "shows: top_k." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ record * 10 ** 10 }}", "past the limit"),
        ("{% for _ in range(99999) %}{{ record * 1000 }}{% endfor %}", "past the limit"),
        ("{{ record }} {{ top_k / 0 }}", "division by zero"),
    ],
)
def test_a_template_that_cannot_be_filled_in_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"assess\.j2 .* {cause}"):
        replaced(tmp_path, text).render("assess", record="a patient", top_k=5)
