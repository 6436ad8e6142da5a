import pytest

from lab import samples
from labcore.engine.detector import Detector
from labcore.engine.scope import Scope

ENGLISH_ONLY = Scope(english_only=True)


@pytest.mark.parametrize(
    "text",
    [
        "La lectura es una de las actividades más importantes para el desarrollo de los niños, y no cuesta nada.",
        "La lecture est une des activités les plus importantes pour le développement des enfants à la maison.",
        "Das Lesen ist eine der wichtigsten Tätigkeiten in der Kindheit, was man also nicht vergessen will.",
        "Lezen is een van de belangrijkste bezigheden in de jeugd, of het nu thuis was of op school.",
        "A leitura é uma das atividades mais importantes para as crianças, no trabalho e em casa.",
        "Czytanie to jedna z najważniejszych czynności w dzieciństwie i nie kosztuje to wiele.",
        "Lukeminen kuuluu lapsuuden tärkeimpiin harrastuksiin, eikä lainaaminen maksa mitään. " * 4,
        "Чтение является одним из самых важных занятий в детстве.",
        "阅读是童年时期最重要的活动之一。",
        "12 34 56 78 90",
    ],
    ids=lambda text: text[:12],
)
def test_other_languages_are_out_of_scope(text):
    assert ENGLISH_ONLY.cautions(text) == ["not English"]


def test_english_is_in_scope_however_plain_or_technical():
    learner = "i think school is good becaus we can lern many thing and my freind help me in class evry day"
    assert not any(map(ENGLISH_ONLY.cautions, [*samples.model_written(), *samples.human_written(60), learner]))


def test_a_text_out_of_scope_is_marked_and_never_in_the_ai_band(variant, long):
    settings = """
        calibration = {intercept = 50}
        scope = {min_words = 10, english_only = true}
        normalisation = {steps = ["lookalikes"]}
    """
    texts = [long[0], long[0].replace("e", "е"), "This is all that there is.", "Это не английский текст, " * 3]
    assert [(score.band, score.cautions) for score in Detector.load(variant(settings)).score(texts)] == [
        ("ai", ()),
        ("ai", ()),
        ("mixed", ("too short",)),
        ("mixed", ("not English",)),
    ]
