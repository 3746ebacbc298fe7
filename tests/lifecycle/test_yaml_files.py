import pytest

from culicast.core.errors import InputError
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.workspace import Workspace
from culicast.lifecycle.yaml_files import parse_yaml

ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASES, "limit of 200,000 values"),
        ("a: " + "[" * 100, "nested past the limit"),
        ("gate:\n\tmin_rows: 1\n", "at line 2: .*Indent with spaces"),
        ("# Forlì\n".encode("cp1252"), "UTF-8"),
    ],
    ids=["aliases", "nesting", "tab", "encoding"],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "params.yaml")


def test_a_mistake_in_the_sources_names_its_input(tmp_path):
    (tmp_path / "sources.yaml").write_text("weather:\n  location: open-meteo\n  since: 1/2/2020\n")
    with pytest.raises(InputError, match=r"weather\.since: write the date as"):
        read_origins(Workspace(tmp_path))
