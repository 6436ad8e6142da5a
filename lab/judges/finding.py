"""Which judge a task means."""

from guards.settings import Task
from lab.judges.settings import JudgeSpec
from lab.models.catalogue import find_model
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput, Unavailable
from labcore.store.home import Home


def find_judge(home: Home, task: Task, name: str | None) -> tuple[str, Bundle]:
    """Without a name, the built-in judge of meaning, or the one judge of readability that is stored."""
    name = name or ("meaning-judge" if task == "meaning" else _only_judge_of_readability(home))
    bundle = find_model(home, name)
    if (own := _task(bundle)) != task:
        raise BadInput(f'"{name}" is a judge of {own}, not of {task}')
    return name, bundle


def _task(bundle: Bundle) -> Task:
    return bundle.spec_of("judge", JudgeSpec).signature.task


def _only_judge_of_readability(home: Home) -> str:
    stored = {name: bundle for name in home.models.names.all() if (bundle := home.models.find(name))}
    judges = [name for name, each in stored.items() if each.manifest.kind == "judge" and _task(each) == "readability"]
    if not judges:
        raise Unavailable(
            "there is no judge of readability\n"
            "Train one with `lab train judge`, add one with `lab models add --kind judge`, or pass --labels."
        )
    if len(judges) > 1:
        raise BadInput(f"there are several judges of readability: {', '.join(judges)}. Name one with --judge.")
    return judges[0]
