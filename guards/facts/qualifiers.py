"""Qualifiers that a rewrite dropped or changed, and claims that it hardened."""

from collections import defaultdict
from collections.abc import Iterator

from guards.facts.alignment import View, opens
from guards.facts.marks import Mark, Marks, is_carried, reason, take_partner, unlinked
from guards.facts.units import CURRENCIES, unit_at
from guards.facts.words import FUNCTION_WORDS, Words, listed
from guards.reasons import Reason

# By sense: the phrases that must be kept | those that must not be simply cut out | those that can only stand in.
# One that ends in "#" counts only before a number.
_LEXICON = {
    "about": """about# around# some# circa# ~# \u2248# close_to# near# approximately approx roughly estimated nearly
        almost | or_so virtually practically | approximate estimate estimates about around close near like ish probably
        maybe perhaps""",
    "over": """at_least# over# more_than# above# upwards_of# greater_than# no_fewer_than no_less_than in_excess_of# >#
        \u2265# | at_least or_more | minimum exceed exceeds exceeding exceeded surpassing surpassed + plus over above
        beyond more""",
    "under": """at_most up_to# under# less_than# fewer_than# below# no_more_than as_many_as# as_much_as# <# \u2264# |
        or_less or_fewer | maximum within under below up_to as_high_as less fewer""",
    "maybe": """may might could possibly perhaps maybe potentially probably likely unlikely presumably arguably
        allegedly reportedly supposedly purportedly apparently seemingly seem seems seemed appear_to appears_to
        appeared_to suggest suggests suggested suggesting alleged | can possible potential probable apparent suspected
        appears expected_to thought_to believed_to said_to in_part i_think i_believe indicate indicates indicated imply
        implies | would should able unable chance
        chances risk possibility likelihood appear appeared think thought believe believed guess suppose suspect
        indicating implying hint hints propose proposes proposed recommend
        recommends recommended suggestion suggestions claim claims claimed reported reports allegations accused expected
        feel feels felt hope whether capable ability allow allows allowing enable enables enabling as_if opportunity""",
    "often": """often usually typically generally frequently commonly normally tend_to tends_to tended_to mostly mainly
        largely | primarily regularly in_general widely | frequent common typical usual tend tends tendency routinely
        predominantly chiefly many most sometimes overall oftentimes""",
    "sometimes": "sometimes occasionally | at_times | occasional some can periodically time_to_time",
    "rarely": "rarely seldom hardly barely scarcely | few | rare infrequently little not only just",
    "some": """some | several certain a_few | few various number_of couple handful part portion bit something someone
        somewhat sometimes others little while numerous multiple specific select""",
    "many": """many | numerous | lot lots several much multiple various countless number_of numbers_of plenty multitude
        myriad host_of range variety array often frequently widely widespread common""",
    "most": "most majority | | mostly mainly largely generally usually bulk predominantly primarily nearly almost much",
    "partly": """partly partially somewhat | slightly relatively fairly | in_part partial slight bit little rather quite
        comparatively moderately marginally some kind_of sort_of pretty reasonably""",
    "linked": """| associated_with correlated_with linked_to linked_with correlates_with | associated association linked
        link links related correlated correlation correlate correlates connected connection tied relating""",
    "adds": """| contribute_to contributes_to contributed_to contributing_to | add_to adds_to added_to adding_to factor
        role part help helps helped helping""",
    "opinion": """in_my_opinion in_my_view in_our_opinion in_our_view from_my_perspective from_my_point_of_view
        to_my_mind | | i_think i_believe i_feel think believe feel personally opinion view to_me for_me seems""",
    "among": "one_of_the | one | among one_of a an another",
    "helps": "| help helps helped helping | aid aids aided assist assists support supports let lets allow allows",
    "tries": """| aim_to aims_to aimed_to seek_to seeks_to sought_to try_to tries_to tried_to attempt_to attempts_to
        attempted_to strive_to strives_to | trying seeking aiming want wants hope hopes goal meant""",
    "only": "| only solely exclusively | just alone merely purely simply but",
}
# The words that harden a claim, and the senses that each can displace.
_HARD = {
    word: listed(senses)
    for words, senses in {
        "will must show shows showed shown showing demonstrate demonstrates demonstrated confirm confirms": "maybe",
        "confirmed prove proves proved proven proving definitely certainly undoubtedly clearly": "maybe",
        "all every always everyone invariably": "some many most often sometimes rarely about",
        "cause causes caused causing leads led leading": "linked adds",
        "the": "among",
        "exactly precisely": "about over under",
        "completely entirely fully totally": "partly often about",
    }.items()
    for word in words.split()
}
_PROOF = listed("prove proves proved proven")
_CERTAIN = _PROOF | listed("always invariably definitely certainly undoubtedly")
_BEFORE_A_SUPERLATIVE = listed("the its his her their our my your is are was were be")
_FOREMOST = listed("most least worst first main key major primary leading top")
_UNIVERSAL = listed("every everyone everybody")
_AS_WIDE = _UNIVERSAL | listed(
    """all each any anyone anybody everything always whole entire per both daily weekly monthly yearly annual annually
    everyday people universal universally"""
)
_REACH = 30  # words
_MODALS = listed("may might could")
_EVIDENCE = listed("indicate indicates indicated imply implies implied show shows showed found claims claimed")


def _index() -> dict[str, list[tuple[list[str], bool, frozenset[str], int]]]:
    """By first word, longest first: the phrase, whether it needs a number, its senses and its tier."""
    senses, tiers = defaultdict(set), dict[str, int]()
    for sense, row in _LEXICON.items():
        for tier, phrases in enumerate(row.split("|")):
            for phrase in phrases.split():
                senses[phrase].add(sense)
                tiers[phrase] = min(tier, tiers.get(phrase, tier))
    index = defaultdict(list)
    for phrase in sorted(senses, key=len, reverse=True):
        keys = phrase.removesuffix("#").split("_")
        index[keys[0]].append((keys, phrase.endswith("#"), frozenset(senses[phrase]), tiers[phrase]))
    return dict(index)


_PHRASES = _index()
_TIERS = ("qualifier", "light", "stand-in")


def read_qualifiers(words: Words, quantities: Marks) -> Marks:
    marks: Marks = {}
    done = 0
    for first, key in enumerate(words.keys):
        if key in _PHRASES and first >= done and not (key == "may" and first in quantities):
            for keys, needs_number, senses, tier in _PHRASES[key]:
                end = first + len(keys)
                if words.keys[first:end] == keys and (not needs_number or _is_amount(words, end, quantities)):
                    counts = first in quantities and quantities[first].end > end  # "One hundred"
                    tier = 2 if counts else max(tier, _demotion(words, first, end))
                    marks[first], done = Mark(_TIERS[tier], first, end, senses, firm=not tier), end
                    break
    return marks


def _is_amount(words: Words, place: int, quantities: Marks) -> bool:
    if words.joined(place) in ("a", "an"):
        return place + 1 in quantities or bool(unit_at(words, place + 1)[0])
    mark = quantities.get(place + (words.key(place) in CURRENCIES))
    return mark is not None and bool(words.joined(place)) and words.keys[mark.first] not in ("first", "second", "both")


def _demotion(words: Words, first: int, end: int) -> int:
    """The highest tier open to a word where it may have another sense: "the most", "how many", "some kind of"."""
    key, before, after = words.keys[first], words.key(first - 1), words.joined(end)
    if key == "can" and (after == "not" or before in ("i", "we", "you")):
        return 2
    if key == "one":  # "One of the best", or "One reason is"
        return 0 if (_is_superlative(words, end) if end > first + 1 else _opens_a_subject(words, first)) else 2
    if key == "only" and before == "not":
        return 2
    if key == "some" and after in ("kind", "sort"):
        return 1
    if key == "some" and after in ("specific", "particular"):
        return 2
    if key == "most":
        owned = first > 0 and words.written(first - 1).endswith(("'s", "\u2019s"))
        return before in _BEFORE_A_SUPERLATIVE or owned or after.endswith("ly") or not after
    return (key == "many" and before in ("how", "as", "so", "too")) or (key == "could" and after == "not")


def _is_superlative(words: Words, place: int) -> bool:
    return words.joined(place) in _FOREMOST or words.joined(place).endswith("est")


def _opens_a_subject(words: Words, place: int) -> bool:
    return opens(words, place) and words.joined(place + 1) not in FUNCTION_WORDS


def qualifier_changes(forth: View, back: View, source: Marks, rewrite: Marks) -> Iterator[Reason]:
    lost, new = unlinked(forth, source, rewrite), unlinked(back, rewrite, source)
    for mark in sorted(lost.values(), key=lambda mark: _TIERS.index(mark.kind)):
        gap = forth.gap(mark.first, mark.end)
        instead = [new[place] for place in gap[1] if place in new] if gap else []
        hard = None if any(found.senses & mark.senses for found in instead) else _hardener(forth, mark)
        if hard:
            yield reason("claim", forth, mark, hard)
        elif mark.kind != "stand-in" and not take_partner(forth, mark, new) and _is_lost(forth, mark, rewrite):
            yield reason("qualifier", forth, mark, *[found for found in instead if found.firm][:1])
    for mark in new.values():
        if mark.firm and mark.senses <= {"over", "under"} and _is_cut_out(back, mark):
            yield reason("qualifier", back, mark)
    yield from _new_certainty(forth, back)


def _new_certainty(forth: View, back: View) -> Iterator[Reason]:
    for place, key in enumerate(back.own.keys):
        if key in _CERTAIN and back.links[place] is None and (gap := back.gap(place, place + 1)):
            for old in (old for old in gap[1] if forth.own.keys[old] in _EVIDENCE and key in _PROOF):
                yield reason("claim", forth, _word(old), _word(place))
            if back.is_only_edit(place, place + 1):
                yield reason("claim", back, _word(place))
        elif key in _UNIVERSAL and back.links[place] is None and _is_wider(back, place):
            yield reason("claim", back, _word(place))


def _is_wider(back: View, place: int) -> bool:
    """Whether the source says nothing as wide, around the words that stayed beside it."""
    near = [at for link in back.around(place, place + 1)[:1] for at in range(link - _REACH, link + _REACH)]
    return bool(near) and not any(back.other.key(at) in _AS_WIDE for at in near)


def _word(place: int) -> Mark:
    return Mark("claim", place, place + 1, frozenset())


def _hardener(view: View, mark: Mark) -> Mark | None:
    gap = view.gap(mark.first, mark.end)
    places = gap[1] if gap and len(gap[1]) <= 4 else ()
    if mark.kind == "stand-in" and view.own.keys[mark.first] != "some":
        return None
    return next((_word(at) for at in places if mark.senses & _HARD.get(view.other.keys[at], frozenset())), None)


def _is_lost(view: View, mark: Mark, others: Marks) -> bool:
    """Whether the claim stands without its qualifier. One that is gone or wholly reworded is for the model."""
    key, gap = view.own.keys[mark.first], view.gap(mark.first, mark.end)
    # "Could possibly" can spare its adverb.
    if key not in _MODALS and any(kept.firm and kept.senses & mark.senses for kept in _beside(view, mark, others)):
        return False
    if gap and key == "some" and any(view.other.keys[place] in ("a", "an", "any") for place in gap[1]):
        return False
    if is_carried(view, mark, others) and not _is_cut_out(view, mark):
        return False
    if not mark.firm:
        replaced = gap and len(gap[0]) == 1 and any(place in others and others[place].firm for place in gap[1])
        # "Can improve" became "boosts": the verb was reworded, and stands bare.
        softens = key == "can" or not mark.senses.isdisjoint(("adds", "helps", "tries"))
        bared = softens and gap and len(gap[1]) < len(gap[0]) <= mark.end - mark.first + 2 and gap[0][0] == mark.first
        return bool(replaced or bared) or _is_cut_out(view, mark)
    return (gap is not None and len(gap[0]) <= mark.end - mark.first + 3) or view.head(mark.end) is not None


def _beside(view: View, mark: Mark, others: Marks) -> list[Mark]:
    places = [at for at in (mark.first - 2, mark.first - 1, mark.end) if 0 <= at < len(view.links)]
    links = [view.links[at] for at in places if view.own.sentences[at] == view.own.sentences[mark.first]]
    return [others[link] for link in links if link in others]


def _is_cut_out(view: View, mark: Mark) -> bool:
    gap = view.gap(mark.first, mark.end)
    if gap is None or gap[1]:
        return False
    return all(mark.first <= place < mark.end or view.own.keys[place] in ("a", "an", "of", "to") for place in gap[0])
