from icubench.report.blocks import Grid
from icubench.report.latex import latex_table


def test_text_that_would_stop_pdflatex_is_spelt_out_or_replaced():
    grid = Grid("Title", ["Reviewer"], [["Zoë ≥ 5 µg 敗 \uff04\x00"]])
    text = latex_table(grid, "Title", "", "label")
    assert text.isascii()
    assert r"Zo\"{e} $\geq$ 5 $\mu$g ? \$? \\" in text


def test_a_long_table_goes_on_in_further_floats_and_loses_no_row():
    text = latex_table(Grid("Title", ["Row"], [[f"row{n}"] for n in range(100)]), "Title", "", "x")
    floats = text.split(r"\begin{table}")[1:]
    assert [one.count("row") for one in floats] == [36, 36, 28]
    assert text.count(r"\caption") == 1
