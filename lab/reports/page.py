"""Turning a template and charts into a page."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from labcore.store.atomic import write_text

if TYPE_CHECKING:
    import altair as alt

HUMAN, AI = "#0072b2", "#d55e00"

_TEMPLATES = Environment(
    loader=PackageLoader("lab.reports"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def svg(chart: alt.TopLevelMixin) -> Markup:
    """Drawn here rather than in the browser. Vega escapes any text in it."""
    import vl_convert  # slow to import, and not every page has a chart

    styled = chart.configure(font="sans-serif").configure_view(stroke=None).configure_axis(gridColor="#eee")
    return Markup(vl_convert.vegalite_to_svg(styled.to_dict(validate=False), allowed_base_urls=[]))


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, _TEMPLATES.get_template(template).render(values))
