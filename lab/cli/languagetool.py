"""`lab languagetool`"""

from lab.cli import common

app = common.group("The grammar checker that confirms the X-ray's errors.")


@app.command()
def install(as_json: common.Json = False) -> None:
    """Fetch the LanguageTool server with Maven. It needs Java 17 or later."""
    with common.session(as_json) as session:
        from xray import languagetool

        installed = languagetool.Installed(version=languagetool.VERSION, path=languagetool.install(session.home))
        session.show(installed, lambda _: f"LanguageTool {installed.version} is in {installed.path}")
