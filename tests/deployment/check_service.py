"""The example service, under concurrent requests. `make test-example` runs this."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
import timeit
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from docs.examples import embedding_service as example
from tests.processes import ROOT

WORDS = ["the", "cat", "昇腾", "ran", "past", "naïve", "🙂", "tokenisation", "of", "42"]
BAD_BODIES = [
    b"",
    b"{",
    b"\xff",
    b"[]",
    b'{"texts": []}',
    b'{"texts": [1]}',
    b'{"texts": "a"}',
    b'{"texts": ["\\ud800"]}',
]
BAD_BODIES += [json.dumps({"texts": texts}).encode() for texts in (["a"] * 65, ["a" * 10_001])]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(port, body):
    headers = {"Content-Type": "application/json"}
    try:
        with DIRECT.open(
            urllib.request.Request(f"http://127.0.0.1:{port}/embed", body, headers), timeout=120
        ) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


@pytest.fixture(scope="module")
def files():
    return [Path(hf_hub_download(example.MODEL, name)) for name in example.FILES]


@pytest.fixture(params=[("cpu", "hub"), ("sim", "folder")], ids="-".join)
def port(request, files, tmp_path):
    device, source = request.param
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, example.__file__, f"--port={port}"]
    command += [f"--model={files[0].parent}"] if source == "folder" else []
    environment = os.environ | {"PYTHONPATH": str(ROOT), "ACLNN_OPS_DEVICE": device}
    log = tmp_path / "log"
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, env=environment, stderr=stderr) as server,
    ):
        try:
            while log.read_text().count("Application startup complete") < 2:
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()
    assert server.returncode == 0
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def tokens_of(files):
    """One text at a time, so there is no padding to get wrong."""
    tokenizer, model = (
        Tokenizer.from_file(str(files[0])).compile(),
        onnxruntime.InferenceSession(files[1]),
    )
    options = {"padding": None, "truncation": Truncation(example.MAX_TOKENS)}

    def run(text):
        ids = np.array([tokenizer.encode(text, **options).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return model.run(None, feed)[0][0].astype(np.float64)

    return run


def test_pytorch_is_not_installed():
    assert importlib.util.find_spec("torch") is None


def traffic(rng):
    batches = [
        [" ".join(rng.choice(WORDS, rng.integers(30))) for _ in range(rng.integers(1, 9))]
        for _ in range(60)
    ]
    return [*batches, [""], ["long " * 1000, "short"]]


def usual_recipe(padded, lengths):
    mask = (np.arange(padded.shape[1]) < lengths[:, None]).astype(np.float32)[..., None]
    means = (padded * mask).sum(1) / mask.sum(1)
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def test_pooling_equals_the_numpy_recipe(files):
    """With -s it also prints the time of each way, which decides nothing."""
    embedder = example.Embedder(*files)
    outputs = [embedder.run_model(texts) for texts in traffic(np.random.default_rng(0))]
    for output in outputs:
        np.testing.assert_allclose(example.pool(*output), usual_recipe(*output), atol=1e-6)
    for way in (example.pool, usual_recipe):
        seconds = min(timeit.repeat(lambda way=way: [way(*each) for each in outputs], number=1))
        print(f"\n{way.__name__}: {seconds / len(outputs) * 1e6:.0f} us for a request")


def test_good_and_bad_requests_at_once(port, tokens_of):
    rng = np.random.default_rng(0)
    batches = traffic(rng)
    jobs = [(texts, json.dumps({"texts": texts}).encode()) for texts in batches]
    jobs += [(None, body) for body in BAD_BODIES * 3]
    jobs = [jobs[i] for i in rng.permutation(len(jobs))]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda job: post(port, job[1]), jobs))

    baseline = np.concatenate([tokens_of(text) for text in example.BASELINE])

    def drift(tokens):
        shift = (tokens.mean(0) - baseline.mean(0)) / np.sqrt(baseline.var(0) + 1e-5)
        return np.sqrt(np.mean(shift**2))

    by_worker = {}
    for (texts, body), (status, reply) in zip(jobs, replies, strict=True):
        if texts is None:
            assert status in (400, 422), body[:40]
            continue
        assert status == 200
        tokens = [tokens_of(text) for text in texts]
        means = np.array([vectors.mean(0) for vectors in tokens])
        unit = means / np.linalg.norm(means, axis=1, keepdims=True)
        np.testing.assert_allclose(reply["embeddings"], unit, atol=1e-5)
        assert reply["drift"] == pytest.approx(drift(np.concatenate(tokens)), rel=1e-4)
        by_worker.setdefault(reply["worker"], []).append((reply, np.concatenate(tokens)))

    assert len(by_worker) == 2
    for served in by_worker.values():
        served.sort(key=lambda pair: pair[0]["tokens_seen"])
        seen = np.concatenate([tokens for _, tokens in served])
        counts = np.cumsum([len(tokens) for _, tokens in served])
        for (reply, _), count in zip(served, counts, strict=True):
            assert reply["tokens_seen"] == count
            assert reply["running_drift"] == pytest.approx(drift(seen[:count]), rel=1e-4)
