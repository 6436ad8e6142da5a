"""The service, against requests drawn from its own OpenAPI schema."""

import json
import subprocess
import sys
from pathlib import Path

import httpx

from lab.models.making import store_rules
from lab.models.tuning import Tuning
from labcore.engine.restyle import Rates
from tests.conftest import LAB

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CHECKS += ",negative_data_rejection"


def test_every_answer_is_one_that_the_schema_promises(home, bundle, facts_guard):
    rewriter = store_rules(home, Rates(), Tuning()).digest
    serve = [LAB, "serve", "--port=0", "--json", "--detector=tiny", f"--rewriter={rewriter}", "--guard=facts-guard"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = json.loads(service.stdout.readline())["url"]
            assert httpx.post(f"{url}/v1/rewrite", json={"text": "Hello."}, trust_env=False).json()["text"] == "Hello."
            run = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", f"--checks={CHECKS}"]
            done = subprocess.run(
                [*run, "--seed=0", "--max-examples=30", "--phases=coverage,fuzzing"], capture_output=True, text=True
            )
        finally:
            service.terminate()
    assert (done.returncode, "Tested: 6" in done.stdout) == (0, True), done.stdout
