"""A sentence-embedding service without PyTorch: ONNX Runtime and aclnn_ops under gunicorn.

    make example ARGS='--port 8000 --workers 2'      # or add: --model FOLDER
    curl localhost:8000/embed -H 'Content-Type: application/json' -d '{"texts": ["Hello"]}'

The reply holds one unit vector for each text, and `drift`: how far the request's token features
lie from those of the baseline texts, in standard deviations. `running_drift` is the same for all
the `tokens_seen` by that worker since it started.
"""

import argparse
import os
import threading
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from gunicorn.app.base import BaseApplication
from huggingface_hub import hf_hub_download
from pydantic import BaseModel, Field
from tokenizers import Padding, Tokenizer, Truncation

import aclnn_ops

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 256
# A real service would take these from the data that it was validated on.
BASELINE = [
    "The train to the coast leaves at a quarter past nine.",
    "Could you send me the invoice for last month?",
    "Heavy rain is expected in the north this evening.",
    "She planted tomatoes and beans along the garden wall.",
    "The new release fixes a crash when the disk is full.",
    "We lost the match, but the young players did well.",
]


class Texts(BaseModel):
    texts: Annotated[
        list[Annotated[str, Field(max_length=10_000)]], Field(min_length=1, max_length=64)
    ]


def pool(padded: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the mean of each text's tokens, as a unit vector."""
    means = aclnn_ops.segment_reduce(padded, reduce="mean", lengths=lengths)
    return aclnn_ops.standardize(means, mode="l2", out=means)


def measure(padded: np.ndarray, lengths: np.ndarray) -> aclnn_ops.Moments:
    """Return the statistics of each feature, over the tokens that are not padding."""
    real = np.flatnonzero(np.arange(padded.shape[1]) < lengths[:, None])
    tokens = aclnn_ops.gather_slices(padded.reshape(-1, padded.shape[2]), real)
    return aclnn_ops.Moments.of(tokens, dim=0)


class Embedder:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The workers already share the cores.
        self.model = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self.baseline = measure(*self.run_model(BASELINE))
        self.seen = aclnn_ops.Moments.of(np.empty((0, len(self.baseline.mean)), np.float32), dim=0)
        self.lock = threading.Lock()  # Requests run on several threads, and each adds to `seen`.

    def run_model(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return a padded batch of token vectors, and the number of tokens in each text."""
        encodings = self.tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(MAX_TOKENS)
        )
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return self.model.run(None, feed)[0], mask.sum(axis=1)

    def drift(self, moments: aclnn_ops.Moments) -> float:
        shift = (moments.mean - self.baseline.mean) * self.baseline.invstd()
        return float(np.sqrt(np.mean(shift**2)))

    def embed(self, texts: list[str]) -> dict[str, Any]:
        padded, lengths = self.run_model(texts)
        request = measure(padded, lengths)
        with self.lock:
            seen = self.seen = self.seen + request
        return {
            "embeddings": pool(padded, lengths).tolist(),
            "drift": self.drift(request),
            "running_drift": self.drift(seen),
            "tokens_seen": seen.count,
            "worker": os.getpid(),
        }


def create_app(embedder: Embedder) -> FastAPI:
    app = FastAPI(title="Embeddings")

    @app.post("/embed")
    def embed(body: Texts) -> JSONResponse:  # Not async, so it runs on the server's threads.
        return JSONResponse(embedder.embed(body.texts))

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> JSONResponse:
        # The default reply echoes the input, which may be huge or not even encodable.
        problems = [{"where": item["loc"], "problem": item["msg"]} for item in error.errors()]
        return JSONResponse({"detail": problems}, status_code=422)

    return app


class Server(BaseApplication):
    def __init__(self, paths: list[Path], port: int, workers: int) -> None:
        self.paths = paths
        self.settings = {
            "bind": f"127.0.0.1:{port}",
            "workers": workers,
            "worker_class": "uvicorn_worker.UvicornWorker",
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.settings.items():
            self.cfg.set(name, value)

    def load(self) -> FastAPI:
        # This runs in each worker, after the fork: an NPU opened before it would be unusable.
        return create_app(Embedder(*self.paths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, help=f"a folder with {' and '.join(FILES)}")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    paths = [
        options.model / name if options.model else Path(hf_hub_download(MODEL, name))
        for name in FILES
    ]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"missing: {', '.join(missing)}")
    Server(paths, options.port, options.workers).run()


if __name__ == "__main__":
    main()
