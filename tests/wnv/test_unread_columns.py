import pytest

from culicast.core.errors import InputError
from culicast.core.schema import Spelling
from culicast.core.tables import read_table
from culicast.wnv.inputs import DETECTIONS


@pytest.fixture
def read(tmp_path):
    def read(name, cells, **spelling):
        rows = "".join(f"2022-08-01,A,bird,{cell}\n" for cell in cells.split("|"))
        (tmp_path / "d.csv").write_text(f"date,area,host,{name}\n{rows}")
        return read_table(tmp_path / "d.csv", DETECTIONS, Spelling(**spelling))

    return read


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Resultado", "1|2"),
        ("WNV PCR", "x|"),
        ("col7", "NEG|POS|in corso"),
        ("col7", "Négatif"),
        ("col7", "positivo|"),
        ("col7", "Reagente|Não reagente"),
        ("col7", "nachgewiesen|nicht nachgewiesen"),
        ("col7", "WNV detected|not detected"),
        ("col7", "θετικό|αρνητικό"),
        ("col7", "阳性|阴性"),
        ("col7", "dodatni|ujemny"),
        ("col7", "1|0|1"),
        ("col7", "+|-"),
        ("col7", "P|N"),
        ("col7", "igen|nem"),
        ("col7", "+|-|?|+"),
        ("col7", "T|F"),
        ("col7", "+ve|-ve"),
        ("col7", "Virus rilevato|Virus non rilevato"),
        ("col7", "|".join(f"positivo (Ct {ct})|negativo" for ct in range(60))),
    ],
)
def test_a_column_that_may_hold_results_is_not_left_unread(read, name, cells):
    with pytest.raises(InputError, match=f"--column '?result={name}"):
        read(name, cells)
    assert "result" not in read(name, cells, ignore=(name,))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("esito", "positivo|Positivo"),
        ("data esito", "2022-08-03|2022-08-04"),
        ("sex", "M|F"),
        ("sex", "F|F"),
        ("comune", "Positano|Negrar|Posada"),
        ("position", "inside|outside"),
        ("species", "Culex pipiens|Culex modestus"),
        ("notes", "|-"),
        ("notes", "the owner says that last year was negative|"),
        ("age", "0|71"),
        ("role", "rilevatore|detector"),
        ("result id", "|".join(map(str, range(60)))),
    ],
)
def test_other_columns_need_no_option(read, name, cells):
    assert len(read(name, cells)) == len(cells.split("|"))


def test_words_of_any_language_can_be_explained(read):
    meant = {"result": {"Dodatni": "yes", "ujemny": "no"}}
    table = read("wynik", "dodatni|ujemny", columns={"result": "wynik"}, values=meant)
    assert table["result"].tolist() == [True, False]


def test_a_column_of_counts_or_with_no_name_is_not_left_unread(read):
    with pytest.raises(InputError, match="--column count=nuovi_casi"):
        read("nuovi_casi", "0|3")
    with pytest.raises(InputError, match="--column count=casos_confirmados"):
        read("casos_confirmados", "0|3|2")
    with pytest.raises(InputError, match=r"column number 4 may be that\. Name it result"):
        read("", "neg|pos")
