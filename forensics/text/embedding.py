"""Sentence embeddings from a local ONNX model. Only the model is ever downloaded; no text leaves the machine."""

import json
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from forensics.config.errors import ForensicsError, missing_extra
from forensics.config.settings import Rules
from forensics.text.arrays import Array

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 128
_BATCH_SENTENCES = 64
_PIECES_PER_WORD = 2
# Each explanation looks a user's rows up again. So many vectors take 30 MB with the default model.
_MOST_KEPT = 20_000


class Model:
    """A folder with tokenizer.json and model.onnx, as sentence-transformers models are exported."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        described = Tokenizer.from_file(tokenizer)
        described.padding, described.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = described.compile()
        options = onnxruntime.SessionOptions()
        # Idle threads would starve a busy machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        pooling = tokenizer.parent / _POOLING
        modes = json.loads(pooling.read_bytes()) if pooling.is_file() else {}
        self._uses_first_token = modes.get("pooling_mode") in ("cls", ["cls"]) or modes.get("pooling_mode_cls_token")
        self._kept: dict[str, Array] = {}
        stat = weights.stat()
        self.identity = (str(weights.resolve()), stat.st_size, stat.st_mtime_ns, bool(self._uses_first_token))
        self.dimensions: int = self._batch([self._tokenizer.encode("A test.").ids]).shape[1]

    def embed(self, texts: list[str]) -> Array:
        """A unit vector per text. Those of recent texts are kept."""
        if not 0 < len(texts) <= _MOST_KEPT:
            return self._embedded(texts)
        # Replaced and never emptied, since another thread may be reading it.
        kept = self._kept = self._kept if len(self._kept) < _MOST_KEPT else {}
        new = [text for text in dict.fromkeys(texts) if text not in kept]
        kept.update(zip(new, self._embedded(new), strict=True))
        return np.stack([kept[text] for text in texts])

    def _embedded(self, texts: list[str]) -> Array:
        tokens = [encoded.ids for encoded in self._tokenizer.encode_batch(texts)]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        # Texts of like length go together, so that little time is spent on padding.
        order = np.argsort([len(ids) for ids in tokens], kind="stable")
        for start in range(0, len(order), _BATCH_SENTENCES):
            batch = order[start : start + _BATCH_SENTENCES]
            vectors[batch] = self._batch([tokens[number] for number in batch])
        return vectors

    def reads_well(self, texts: list[str], words: Array) -> Array:
        """False in a language that the model was not made for, whose words it chops to bits or has no token for."""
        encoded = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        unknown = self._tokenizer.token_to_id("[UNK]")
        cost = np.array([len(each) + _PIECES_PER_WORD * 2 * each.ids.count(unknown or -1) for each in encoded])
        is_read: Array = cost <= _PIECES_PER_WORD * words
        return is_read

    def _batch(self, tokens: list[list[int]]) -> Array:
        lengths = np.array([len(ids) for ids in tokens])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
        vectors, *_ = self._session.run(None, {slot.name: inputs[slot.name] for slot in self._session.get_inputs()})
        if vectors.ndim == 3:
            vectors = vectors[:, 0] if self._uses_first_token else (vectors * mask[:, :, None]).sum(axis=1)
        unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return unit


def model_in_use(rules: Rules) -> Model | None:
    """None when no model was asked for, or when it cannot be had; `semantic_warnings` then says why."""
    outcome = rules.semantic_model and open_model(rules.semantic_model)
    return outcome if isinstance(outcome, Model) else None


def semantic_warnings(rules: Rules) -> list[str]:
    outcome = rules.semantic_model and open_model(rules.semantic_model)
    if not isinstance(outcome, ForensicsError):
        return []
    return [f"Reworded repeats were not looked for; word matching ran alone. {outcome}"]


@cache
def open_model(name: str) -> Model | ForensicsError:
    """Tried once per process, so that all the steps of a scan agree on whether there is a model."""
    if not all(map(find_spec, _LIBRARIES)):
        return missing_extra("The model", "semantic")
    try:
        return Model(*(_in_folder(Path(name)) if Path(name).is_dir() else _from_hub(name)))
    # The hub, the tokenizer and the runtime each raise errors of their own, with no common base.
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:160].rstrip(".")
        return ForensicsError(
            f"The model could not be opened ({cause}). Connect once so that it can be downloaded from Hugging Face, or "
            f"give --semantic-model a folder that holds {_TOKENIZER} and {_WEIGHTS[0]}."
        )


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise FileNotFoundError("a file is missing")
    return weights, folder / _TOKENIZER


def _from_hub(name: str) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    # A model that was downloaded before is used without asking the hub anything.
    tokenizer = try_to_load_from_cache(name, _TOKENIZER)
    if not (isinstance(tokenizer, str) and any((Path(tokenizer).parent / file).is_file() for file in _WEIGHTS)):
        tokenizer = hf_hub_download(name, _TOKENIZER)
        with suppress(EntryNotFoundError):
            hf_hub_download(name, _POOLING)
        try:
            hf_hub_download(name, _WEIGHTS[0])
        except EntryNotFoundError:
            hf_hub_download(name, _WEIGHTS[1])
    return _in_folder(Path(tokenizer).parent)
