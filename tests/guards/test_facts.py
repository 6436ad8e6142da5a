import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.facts import Facts, differences


def compare(source, rewrite):
    return differences(Facts.of(source), Facts.of(rewrite))


def kinds(source, rewrite):
    return {reason.kind for reason in compare(source, rewrite)}


def both(edit):
    """The two texts in "It is [old|new] now"."""
    pieces = [piece.split("|") for piece in edit.replace("]", "[").split("[")]
    return "".join(piece[0] for piece in pieces), "".join(piece[-1] for piece in pieces)


CHANGES = {
    "number": [
        "Rents rose by [4|5]% over the winter.",
        "The ferry carries [twenty-five|twenty-six] cars.",
        "The ferry carries [one|two] of the lorries.",
        "The ferry carries [40 |]cars to the island.",
        "The shed holds [3|5] goats and [5|3] sheep.",
        "Output went from [12|30] to [30|12] crates.",
        "The home side won [2-1|1-2] in the rain.",
        "We sold 7 lamps and 9 rugs. Later we bought [7|9] chairs.",
        "The lake was at [-|]4 degrees by dawn.",
        "The choir has [hundreds|thousands] of members.",
        "It ate [half|a quarter] of the cake.",
        "The train leaves at [9:15|9:50] sharp.",
        "It needs version [2.4.1|2.4.2] of the driver.",
    ],
    "unit": [
        "The path runs for 12 [km|miles] along the coast.",
        "Turnout fell by 3[%| percentage points] in the north.",
        "The dam cost 2 [million|billion] to mend.",
        "A ticket costs [$|£]5 at the door.",
        "Take 20 [mg|g] with water.",
        "The paint dries in [an hour|a day].",
        "The lease lasts six [months|years].",
        "The oven was at 200°[C|F] all night.",
    ],
    "date": [
        "The mill closed in [March|April] after a flood.",
        "the mill closed in [may|june] after a flood.",
        "We meet on [Tuesday|Thursday] at the hall.",
        "The bridge opened in [1974|1975].",
        "The bridge opened[| in 1974] to great applause.",
        "The vote is on [3|4] March.",
        "She moved in [1990|1995], and married in [1995|1990].",
    ],
    "name": [
        "[The study|Dr. Smith] found that bees sleep.",
        "[The study|Harvard researchers] found that bees sleep.",
        "[The study|Smith] found that bees sleep.",
        "The parcel went to [Austria|Australia] by mistake.",
        "The parcel went to [Iran|Iraq] by mistake.",
        "[He|Okafor] moved the boxes.",
        "[Lisbon|Madrid] is the last stop.",
        "The prize went to Mara [Quill|Thorne] this year.",
        "She sailed[ to Norway|] with her aunt.",
        "The rule came from [NASA|ESA] last year.",
        "We left Oslo for Bergen. It rained in [Bergen|Oslo] all week.",
    ],
    "negation": [
        "The valve is [|not ]safe to open.",
        "The valve [doesn't leak|leaks] under load.",
        "The crew [didn't go|went] home.",
        "She has [never|always] liked the sea.",
        "There is [no|some] evidence of rot.",
        "He left [without|with] his coat.",
        "You [cannot|can] park here.",
        "They were [able|unable] to land.",
        "The roof is [not |]sound and old and grey and mossy, and the wall is [|not ]dry.",
        "The roof is not sound. The wall is [not |]dry.",
    ],
    "qualifier": [
        "[An estimated |]4% of the wells are dry.",
        "The hall seats [about |]300 people.",
        "The hall costs [roughly |]$300 a night.",
        "Damp [may cause|causes] the cracks.",
        "Damp [may cause|leads to] the cracks in the wall.",
        "Frost may harm the vines. Damp [may cause|causes] the cracks.",
        "Frost [may |]harm the vines. Birds [|may ]eat the grapes.",
        "[Some owls|Owls] hunt by day.",
        "[Most owls|Owls] hunt by night.",
        "[Some|Most] owls hunt by day.",
        *(f"The clerk [{word} |]took the keys." for word in ("often", "usually", "probably", "allegedly")),
        *(f"The trip takes [{words} |]six hours." for words in ("up to", "at least", "nearly", "more than")),
        "The trip takes at [least|most] six hours.",
        "The trip takes [|over ]six hours.",
        "[In my opinion, the|The] bridge is safe.",
        "Mulch [helps prevent|prevents] weeds in the beds.",
        "The scheme [aims to reduce|reduces] traffic in town.",
        "The gate opens [only |]at noon.",
        "Fresh air [can improve|boosts] your sleep.",
        "The study [contributes to|provides] our picture of the coast.",
    ],
    "claim": [
        "The trial [suggests|shows] that the salve works.",
        "The trial [suggests|proves] that the salve works.",
        "The trial [indicates|proves] that the salve works.",
        "Prices [may|will] fall in spring.",
        "Prices [could|will] possibly fall in spring.",
        "[Some|All] owls hunt by day.",
        "Noise [is associated with|causes] poor sleep.",
        "The bus is [usually|always] late.",
        "The trial [indicates|shows] that the salve works.",
        "Noise [contributes to|is causing] poor sleep.",
        "[One particular|The] advantage of clay is its price.",
        "Rent is due [in a regular|every] month.",
        "It is [one of the oldest bridges|the oldest bridge] in town.",
        "[One of the most useful tools|The most useful tool] is the spade.",
    ],
}

SAME = [
    "[Three|3] boats came in.",
    "[One hundred|100] boats came in.",
    "The ferry carries [twenty-five|25] cars.",
    "We planted [1,000|1000] oaks.",
    "We planted [10 000|10,000] oaks.",
    "We planted [1,000|a thousand] oaks.",
    "We planted [two hundred and six|206] oaks.",
    "We planted [three thousand four hundred|3,400] oaks.",
    "The city has [1.5 million|1,500,000] trees.",
    "The city has [half a million|500,000] trees.",
    "The city has [two and a half million|2.5 million] trees.",
    "It will cost [5 to 10 million|5 million to 10 million].",
    "It cost [£3bn|3 billion pounds] in all.",
    "Rents rose by [4%|4 percent].",
    "Rents rose by [4%|four per cent].",
    "Rents rose by [4% to 6%|4 to 6%].",
    "A ticket costs [$5|5 dollars].",
    "A ticket costs [US$5|$5].",
    "The path runs for 12 [km|kilometres].",
    "It took [20 years|two decades].",
    "It took [1 hour|an hour] to dry.",
    "She came [3rd|third] in the race.",
    "It opened on [March 3, 2020|3 March 2020].",
    "It opened on [2020-03-04|4 March 2020].",
    "It opened in the [1990s|nineties].",
    "The hall seats [about|roughly] 300 people.",
    "The hall seats [more than|over] 300 people.",
    "Damp [may|might] cause the cracks.",
    "[Damp may cause|It is possible that damp causes] the cracks.",
    "Damp [could possibly|could] cause the cracks.",
    "[Usually the bus is|The bus is typically] late.",
    "We [talked about|discussed] the harvest.",
    "[In my opinion,|I think] the bridge is safe.",
    "It is [one of|among] the oldest bridges in town.",
    "Noise [contributes to|adds to] poor sleep.",
    "Rent is due [each|every] month.",
    "[One|An] advantage of clay is its price.",
    "The scheme [aims to|tries to] reduce traffic.",
    "Fresh air [can improve|can boost] your sleep.",
    "We [do not|don't] sell eggs.",
    "We [do n't|don’t] sell eggs , and we [ca n't|cannot] order them .",
    "They were [not able|unable] to land.",
    "The hut [does not have|lacks] a stove.",
    "The hut [does not have any|has no] windows.",
    "The room was [not cheap|expensive].",
    "The soup is [not only hot but also|both hot and] cheap.",
    "The soup is [not only hot but also|hot and] cheap.",
    "[One|You] should pack a coat.",
    "I want the red [one|kite].",
    "She moved to the [U.S.|US] as a child.",
    "She moved to the [United States|US] as a child.",
    "The US is large. She moved to the [United States|US] as a child.",
    "They study [artificial intelligence|AI] at night.",
    "The prize went to [Mara Quill|Quill].",
    "We read [the poems of Quill|Quill's poems].",
    "We met Quill at noon, and [Quill|she] paid.",
    "[we flew to oslo on friday with nasa staff|We flew to Oslo on Friday with NASA staff].",
    'He said ["no more"|“no more”] and left.',
    "[1. Boil the water.\n2. Add the rice.|Boil the water, then add the rice.]",
    "[The shed holds 3 goats and 5 sheep|The shed holds 5 sheep and 3 goats].",
    "Output went [from 12 to 30|to 30 from 12].",
    "The pond may freeze[, and the|. The] 4 pipes will not burst.",
    "[In 1990 she moved. In 1995 she married.|In 1995 she married. In 1990 she moved.]",
    "[Frost may harm 3 vines. Oslo is not warm.|Oslo is not warm. Frost may harm 3 vines.]",
]


@pytest.mark.parametrize(("kind", "edit"), [(kind, edit) for kind, edits in CHANGES.items() for edit in edits])
def test_a_changed_fact_is_found_and_named_for_its_kind(kind, edit):
    assert kinds(*both(edit)) == {kind}


@pytest.mark.parametrize("edit", [edit for kind in ("number", "unit", "date", "negation") for edit in CHANGES[kind]])
def test_an_invented_fact_is_found_like_a_dropped_one(edit):
    assert compare(*reversed(both(edit)))


@pytest.mark.parametrize("edit", SAME)
def test_the_same_fact_in_other_words_passes(edit):
    source, rewrite = both(edit)
    assert compare(source, rewrite) == []
    assert compare(rewrite, source) == []


def test_a_reason_quotes_the_change_and_points_into_the_original_strings():
    source, rewrite = "🙂 Straße ﬁve: rents rose 4% here.", "Straße ﬁve: rents rose 5% here."
    [reason] = compare(source, rewrite)
    assert reason.message == '"4%" became "5%"'
    assert [source[span.start : span.end] for span in reason.source] == ["4%"]
    assert [rewrite[span.start : span.end] for span in reason.rewrite] == ["5%"]


def test_a_dropped_qualifier_is_located_among_its_likes():
    source, rewrite = both("Frost may harm the vines, and damp [may crack|cracks] the wall.")
    [reason] = compare(source, rewrite)
    assert (reason.source[0].start, reason.rewrite) == (source.rindex("may"), ())


def test_the_facts_of_a_source_serve_many_candidates():
    source = Facts.of("The hall seats about 300 people.")
    candidates = ["The hall seats 300 people.", "The hall seats roughly 300 people.", "The hall seats 300 people."]
    assert [len(differences(source, Facts.of(text))) for text in candidates] == [1, 0, 1]


PIECES = (
    "one two twenty hundred million half a and third point 0 1 12 1,000 3.5 9:30 1/2 2020 -4 ½ ² ٣ ① ⑴ ⒈ ͺ ﷺ $ % km m "
    "decades May may march not n't can't no unable about at least some most suggests proves all Oslo Dr. U.S. NASA "
    "Quill's the of to İ ß . , ) - / '"
)
TEXTS = st.text() | st.lists(
    st.tuples(st.sampled_from(PIECES.split()), st.sampled_from([" ", " ", "", "\n", ". "])).map("".join), max_size=30
).map("".join)


@given(TEXTS)
def test_a_text_never_differs_from_itself(text):
    assert compare(text, text) == []
    assert compare(text, text + " ") == []


@given(TEXTS, TEXTS, TEXTS)
def test_spans_lie_within_their_texts(shared, old, new):
    source, rewrite = shared + old + shared, shared + new + shared
    for reason in compare(source, rewrite):
        assert reason.source or reason.rewrite
        for text, spans in ((source, reason.source), (rewrite, reason.rewrite)):
            assert all(0 <= span.start < span.end <= len(text) for span in spans)


EDITS = [edit for edits in CHANGES.values() for edit in edits]


@given(st.sampled_from(EDITS), st.randoms(use_true_random=True))
def test_a_change_in_the_last_sentence_of_2000_words_is_found(edit, random):
    fillers = ["The owls may not hunt in 4 of the barns.", "Some of about 300 wells were dry in March.", "It rained."]
    opening = " ".join(random.choices(fillers, k=350)) + "\n\n"
    assert len(opening.split()) >= 2000
    source, rewrite = both(edit)
    reasons = compare(opening + source, opening + rewrite)
    assert reasons
    assert all(span.start >= len(opening) for reason in reasons for span in reason.source + reason.rewrite)


@pytest.mark.parametrize(
    "piece", ["9", "1,000", "1.", "a.", "A ", "Ab ", "million ", "one ", "not ", "may ", "٣", "²", " ", "\n", "'s", "-"]
)
def test_long_runs_take_no_more_than_linear_time(piece):
    started = time.process_time()
    compare(piece * 5000, "Then " + piece * 4999 + " 7")
    assert time.process_time() - started < 3


def test_an_empty_text_has_no_facts():
    assert compare("", " ") == []
    assert kinds("", "It cost 5 dollars.") == kinds("It cost 5 dollars.", "") == {"number"}
