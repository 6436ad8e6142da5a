import re

import pytest

from tests.docs.manual import PAGES, commands, invoke


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_a_command_and_its_options_exist(line):
    spelt_out = re.sub(r"[\[\]]|\.\.\.", "", line)
    result = invoke(spelt_out, "--help")
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
