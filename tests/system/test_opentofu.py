"""infra/aws against the real provider's schema, and a stand-in for the account."""

import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.system


def test_it_is_valid_and_passes_its_own_tests(tmp_path):
    tofu = shutil.which("tofu") or pytest.skip("tofu is not installed")
    plugins = Path(tofu).parents[1] / "plugins"
    if not plugins.exists():
        pytest.skip("conda-forge's terraform-provider-aws is not installed")
    for file in (Path(__file__).parents[2] / "infra" / "aws").glob("[!.]*"):
        if file.suffix in (".tf", ".hcl"):
            # conda-forge files the provider under Terraform's registry.
            text = file.read_text().replace('"hashicorp/', '"registry.terraform.io/hashicorp/')
            (tmp_path / file.name).write_text(text)
    for command in (["init", f"-plugin-dir={plugins}"], ["validate"], ["test"]):
        done = subprocess.run([tofu, *command], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
