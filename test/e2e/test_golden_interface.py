"""The release's commands, flags, keys, workloads and exit statuses."""

import golden
import pytest
from golden import assert_kept

RELEASE = golden.recorded("interface")

# Where the release was wrong about MLPerf Storage v3.0. Its rules round the least number of files up.
for accelerator in ("b200", "mi355"):
    RELEASE["workload"][f"retinanet {accelerator}"]["datasize"] |= {"num_files_train": 2127822, "size_GB": 640}
# Its driver sets the library and the scheme to different values, so they are two keys.
SCHEME = "storage.storage_options.uri_scheme"
RELEASE["keys"]["storage.storage_options.storage_library"]["older_spellings"].remove(SCHEME)
RELEASE["keys"][SCHEME] = {"default": "", "effect": "honoured"}
# Its DLIO does not list a dataset that it can find by name.
RELEASE["keys"]["dataset.skip_listing"] |= {"default": "false", "effect": "honoured"}
# The release's run time left out the limit of 1000 steps, which take 0.968 s each.
RELEASE["workload"]["bert v100"]["datasize"]["minutes"] = 16


def test_commands_remain():
    assert_kept(RELEASE["commands"], golden.commands())


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_flags_keep_their_names_and_values(command):
    assert_kept(RELEASE["flags"][command], golden.flags(*command.split()))


def test_dlio_benchmark_keeps_its_flags():
    assert_kept(RELEASE["dlio_benchmark"], golden.dlio_flags())


def test_keys_keep_their_defaults_spellings_and_effect():
    assert_kept(RELEASE["keys"], golden.keys())


def test_built_in_workloads_remain():
    assert_kept(RELEASE["workloads"], golden.workloads())


@pytest.mark.parametrize("name", RELEASE["workload"])
def test_a_built_in_workload_keeps_its_settings_and_size(name):
    assert_kept(RELEASE["workload"][name], golden.workload(name))


@pytest.mark.parametrize("line", RELEASE["statuses"])
def test_exit_status(line):
    assert golden.exit_status(line) == RELEASE["statuses"][line]


@pytest.mark.parametrize("name", RELEASE["signals"])
def test_exit_status_after_a_signal(name):
    assert golden.interrupted(name) == RELEASE["signals"][name]
