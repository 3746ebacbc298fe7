import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.core.export import write_csv, write_sheet, write_sheet_parts
from culicast.core.outputs import Outputs


def write(path, text, command="kinds"):
    outputs = Outputs(command)
    with outputs.staged(path) as draft:
        draft.write_text(text)
    return outputs


def test_a_command_replaces_its_own_file_with_no_copy(tmp_path):
    write(tmp_path / "a.csv", "one")
    assert not write(tmp_path / "a.csv", "two").copies
    assert [path.read_text() for path in tmp_path.glob("[!.]*")] == ["two"]


@pytest.mark.parametrize("history", ["foreign", "edited", "another command"])
def test_other_content_is_kept_and_named(tmp_path, history):
    path = tmp_path / "a.csv"
    if history == "edited":
        write(path, "one")
    if history == "another command":
        write(path, "precious", "score")
    path.write_text("precious")
    outputs = write(path, "two")
    assert (path.read_text(), outputs.copies[path].read_text()) == ("two", "precious")
    assert outputs.copies[path].name in outputs.notes[0]


def test_an_edit_during_the_run_is_kept(tmp_path):
    path, outputs = tmp_path / "a.csv", Outputs("kinds")
    write(path, "one")
    with outputs.staged(path) as draft:
        draft.write_text("two")
        path.write_text("corrected")
    assert outputs.copies[path].read_text() == "corrected"


def test_an_edited_copy_is_not_overwritten_in_its_turn(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("precious")
    first = write(path, "two").copies[path]
    first.write_text("more work")
    path.write_text("precious")
    second = write(path, "two").copies[path]
    assert (first.read_text(), second.read_text()) == ("more work", "precious")


def test_a_failed_run_changes_nothing(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("precious")
    with pytest.raises(ZeroDivisionError), Outputs("kinds").staged(path) as draft:
        draft.write_text(str(1 / 0))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]
    with pytest.raises(InputError, match="not a plain file"):
        write(tmp_path, "two")


def test_only_sheets_for_people_have_a_byte_order_mark(tmp_path):
    table, path = pd.DataFrame({"name": ["São José"]}), tmp_path / "a.csv"
    write_csv(path, table)
    assert path.read_text() == "name\nSão José\n"
    write_sheet(path, table)
    assert path.read_text() == "\ufeffname\nSão José\n"
    write_sheet_parts(path, [table, table])
    assert path.read_text() == "\ufeffname\nSão José\nSão José\n"
