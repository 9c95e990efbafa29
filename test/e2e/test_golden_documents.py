"""The files of the release's results, and the keys and types of every JSON document."""

import golden
import pytest

RELEASE = golden.recorded("documents")


@pytest.mark.parametrize("name", RELEASE)
def test_no_file_key_or_label_is_dropped_or_retyped(name):
    golden.assert_kept(RELEASE[name], golden.DOCUMENTS[name]())
