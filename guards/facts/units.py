"""The unit of a number, under one name however it is written."""

from guards.facts.words import Words, table

CURRENCIES = table("dollar $ usd; pound \u00a3 gbp; euro \u20ac eur; yen \u00a5 jpy; rupee \u20b9 rs inr")
_UNITS = CURRENCIES | table(
    """% percent per_cent pct pc; point percentage_point percent_point pp; basis_point; dollar buck us_dollar
    pound lb quid; cent \u00a2; penny pence p; yuan; franc; peso; km kilometre kilometer; m metre meter; mile mi
    cm centimetre centimeter; mm millimetre millimeter; nm nanometre nanometer; foot feet ft; inch inche; yard yd
    kg kilogram kilo; g gram; mg milligram; \u03bcg microgram mcg; ton tonne; ounce oz; l litre liter; gallon
    ml millilitre milliliter; acre; hectare; mph mile_per_hour mile_an_hour; kph km_h kilometre_per_hour
    kph kilometer_per_hour km_per_hour; ms millisecond; second sec; minute min; hour hr h; day; week wk; month
    year yr; decade; century centurie; am; pm; degree \u00b0; celsius c \u00b0_c degree_c degree_celsius centigrade
    fahrenheit f \u00b0_f degree_f degree_fahrenheit; byte; bit; kb kilobyte; mb megabyte; gb gigabyte gig; tb terabyte
    hz hertz; khz; mhz megahertz; ghz gigahertz; w watt; kw kilowatt; mw megawatt; gw gigawatt; kwh; mwh; v volt
    ev; kev; mev; gev; tev; calorie kcal; cup; teaspoon tsp; tablespoon tbsp"""
)


def unit_at(words: Words, place: int) -> tuple[str, int]:
    """The unit that begins at a word, and how many words it takes."""
    keys = words.keys[place : place + 3]
    for length in range(len(keys), 0, -1):
        name = "_".join(key.removesuffix("s") if len(key) > 2 and key != "celsius" else key for key in keys[:length])
        if unit := _UNITS.get(name) or _UNITS.get("_".join(keys[:length])):
            return unit, length
    return "", 0
