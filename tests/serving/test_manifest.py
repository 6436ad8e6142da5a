"""A release's manifest and a bundle's, drawn at random with the files that they name."""

import copy
import hashlib
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labcore.engine import bundle
from labcore.engine.bundle import Bundle, Changed, Origin
from labcore.engine.errors import Refused, Unavailable
from serving.manifest import Backing, File, Golden, GoldenPair, Manifest, Model, Pipeline

quick = settings(max_examples=40)

TEXT = st.text(max_size=5)
NUMBER = st.floats(allow_nan=False, allow_infinity=False)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | NUMBER | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
FILES = st.dictionaries(
    st.sampled_from(["score.onnx", "score.onnx.data", "tokenizer.json", "tuning.json", "naïve file"]),
    st.binary(max_size=8),
    min_size=1,
)
SETTINGS = st.dictionaries(
    st.sampled_from(["normalisation", "windows", "bands"]), st.dictionaries(TEXT, JSON, max_size=2)
)
MODELS = st.tuples(
    FILES,
    st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["detector", "guard", "rewriter"]),
            "graphs": st.dictionaries(TEXT, TEXT, max_size=2),
            "spec": st.fixed_dictionaries({"signature": JSON, "settings": SETTINGS}),
            "origin": st.builds(Origin, model=TEXT, revision=st.none() | TEXT),
        }
    ),
)
GOLDENS = st.lists(st.builds(Golden, text=TEXT, log_odds=NUMBER, band=st.sampled_from(["human", "ai"])), max_size=2)
PAIRS = st.lists(st.builds(GoldenPair, source=TEXT, rewrite=TEXT, passed=st.booleans()), max_size=1)
BACKING = st.just("nothing: no gate was set") | st.lists(
    st.builds(Backing, gate=TEXT, passed=st.booleans(), finding=TEXT, waived=st.none() | TEXT), max_size=2
)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def bundle_json(contents, fields):
    hashes = {name: sha256(content) for name, content in contents.items()}
    return bundle.Manifest(**fields, files=hashes, source_files={}).text()


@st.composite
def releases(draw):
    """A manifest, and the files of its models."""
    models, files = {}, {}
    for contents, fields in draw(st.lists(MODELS, min_size=1, max_size=2)):
        digest = json.loads(bundle_json(contents, fields))["digest"]
        listed = {name: File(sha256=sha256(content), size=len(content)) for name, content in contents.items()}
        models[digest] = Model(**fields, name=draw(TEXT), files=listed, goldens=draw(GOLDENS), golden_pairs=draw(PAIRS))
        files |= {f"models/{digest}/{name}": content for name, content in contents.items()}
    digests = st.sampled_from(sorted(models))
    pipeline = st.builds(Pipeline, detector=digests, rewriter=st.none() | digests, guards=st.lists(digests, max_size=2))
    pipelines = draw(st.dictionaries(TEXT, pipeline, min_size=1, max_size=2))
    manifest = Manifest(
        backed_by=draw(BACKING), default=min(pipelines), pipelines=pipelines, tolerance=draw(NUMBER), models=models
    )
    return manifest, files


@contextmanager
def written(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        yield Path(folder)


def edits(value):
    """Each way to change one value, drop one item or add one."""
    if not isinstance(value, dict | list):
        yield "other" if value is None else (not value) if isinstance(value, bool) else type(value)(not value)
        return
    yield value | {"an added key": 1} if isinstance(value, dict) else [*value, 1]
    for key in value if isinstance(value, dict) else range(len(value)):
        for edited in edits(value[key]):
            (changed := copy.copy(value))[key] = edited
            if edited != value[key]:
                yield changed
        del (shorter := copy.copy(value))[key]
        yield shorter


def damage(folder, names, data):
    """Changes or deletes some of the files and adds another, and gives the lines that must be said."""
    said = {}
    for name in data.draw(st.sets(st.sampled_from(sorted(names)), min_size=1)):
        if data.draw(st.booleans()):
            (folder / name).unlink()
            said[name] = "missing"
        else:
            (folder / name).write_bytes((folder / name).read_bytes() + b" ")
            said[name] = "changed"
    if data.draw(st.booleans()):
        (folder / "stray").touch()
        said["stray"] = "not part of it"
    return [f"{name}: {fault}" for name, fault in sorted(said.items())]


def faults_in(refusal):
    return [line.strip() for line in str(refusal.value).splitlines() if line.startswith("  ")]


@quick
@given(releases())
def test_a_release_keeps_its_digest_and_its_models_theirs_through_a_round_trip(release):
    manifest, files = release
    with written(files | manifest.texts()) as folder:
        read = Manifest.read(folder / "manifest.lock")
        assert (read, read.digest, read.text()) == (manifest, manifest.digest, manifest.text())
        assert [each.digest for each in read.verified_bundles(folder).values()] == list(manifest.models)
    reformatted = json.dumps(json.loads(manifest.text()), sort_keys=True, ensure_ascii=False).encode()
    assert Manifest.parse(reformatted, "it").digest == manifest.digest


@quick
@given(releases())
def test_any_edit_of_a_releases_manifest_is_refused(release):
    for edited in edits(json.loads(release[0].text())):
        with pytest.raises(Refused, match=r"edited|damaged"):
            Manifest.parse(json.dumps(edited).encode(), "it")


@quick
@given(releases(), st.data())
def test_exactly_the_files_of_a_release_that_differ_are_named(release, data):
    manifest, files = release
    with written(files := files | manifest.texts()) as folder:
        expected = damage(folder, files, data)
        with pytest.raises(Refused) as refusal:
            manifest.verified_bundles(folder)
    assert faults_in(refusal) == expected


@quick
@given(MODELS)
def test_a_bundle_keeps_its_digest_through_a_round_trip_wherever_it_came_from(model):
    contents, fields = model
    with written(contents | {"bundle.json": bundle_json(contents, fields)}) as folder:
        opened = Bundle.open(folder)
        assert Bundle.seal(folder, opened.manifest) == opened
        moved = opened.manifest.model_copy(update={"origin": Origin(model="elsewhere")})
        assert Bundle.seal(folder, moved).digest == opened.digest


@quick
@given(MODELS)
def test_any_edit_of_what_decides_a_bundles_answers_is_refused(model):
    stored = json.loads(bundle_json(*model))
    spec = stored["spec"]
    changed = [{key: each} for key in ("digest", "format", "kind", "graphs", "files") for each in edits(stored[key])]
    changed += [{"spec": spec | {key: each}} for key in spec for each in edits(spec[key])]
    with written({}) as folder:
        for change in changed:
            (folder / "bundle.json").write_text(json.dumps(stored | change))
            with pytest.raises(Unavailable, match=r"edited|damaged"):
                Bundle.open(folder)


@quick
@given(MODELS, st.data())
def test_exactly_the_files_of_a_bundle_that_differ_are_named(model, data):
    contents, fields = model
    with written(contents | {"bundle.json": bundle_json(contents, fields)}) as folder:
        expected = damage(folder, contents, data)
        with pytest.raises(Changed) as refusal:
            Bundle.open(folder).verify()
    assert faults_in(refusal) == expected
