"""The default semantic phase: SAM's mask and features, read by the trimap head."""

import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
import torch

from scribblematte import devices, models, pretrained
from scribblematte.labels import BACKGROUND
from scribblematte.networks.trimap_head import directions, likeness
from scribblematte.pixels import resized
from scribblematte.progress import Progress
from scribblematte.propagation import holding, prompting, things
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.evidence import SIZE, Evidence, mask_prior, shrunk_labels
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import Encoding, Point
from scribblematte.trimap import Belief

MARGIN = 0.002
MASK_REACH = 12  # grid cells: how far the edge of a user's mask may move without a stroke
REMEMBERED = 2 * prompting.MOST_CORRECTIONS + prompting.MOST_TURNS + things.MOST + 8  # answers

Answer = TypeVar("Answer")

_student = ThreadPoolExecutor(1, "sam")


class Study(NamedTuple):
    """What is learnt of an image before any stroke."""

    encoding: Encoding
    directions: torch.Tensor
    detections: list[Detection]


def _study(image: np.ndarray, device: torch.device, detect: bool) -> Study:
    def study(on: torch.device) -> Study:
        models.reading(on), models.head(on)  # so that no stroke waits for them to load
        maps = models.sam(on).encode(image)
        encoding = Encoding(*(part.cpu() for part in maps))  # an open image holds no GPU memory
        detections = models.detector(on)(image) if detect else []
        return Study(encoding, directions(encoding.deep), detections)

    # A thread's OpenMP team lasts as long as it does. With more such threads than cores, all of
    # them sleep between operations, and a small matte takes half as long again.
    with ThreadPoolExecutor(1, "sam") as passing:
        return passing.submit(models.attempt, device, study).result()


class Semantic:
    """Studies the image in the background from the moment that it is made."""

    def __init__(self, image: np.ndarray, device: torch.device, detect: bool) -> None:
        self.image, self.device = image, device
        self._evidence: Evidence | None = None
        detect = detect and pretrained.DETR.installed()
        self.study = _student.submit(_study, image, device, detect)
        weakref.finalize(self, self.study.cancel)
        self._answers: dict[Hashable, Any] = {}

    def wait(self, progress: Progress) -> None:
        while not wait([self.study], 0.05).done:
            progress("Studying the image", 0)

    def believe(
        self, chain: Chain, labels: np.ndarray, order: np.ndarray, mask: np.ndarray | None
    ) -> Belief:
        labels = shrunk_labels(labels, SIZE)
        if mask is None:
            named = things.Things(self.study.result().detections, self._cut_out)
            prior = prompting.segment(self._decode, self._read, named, runs_in(labels, order))
            result = self._judged(chain, labels, prior)
            result = holding.to_things(result, labels, prior[2], named.glassware())
            result = holding.without_rivals(result, labels, prior[0] > 0)
        else:
            prior = mask_prior(mask)
            result = self._judged(chain, labels, prior, from_mask=True)
            result = holding.to_mask(result, labels, resized(mask, SIZE), MASK_REACH)
        belief = _belief(result)
        return replace(belief, doubt=_worth(result, prior, labels) * (1 - 0.7 * belief.matted()))

    def redraw(
        self, chain: Chain, labels: np.ndarray, traced: np.ndarray, first: np.ndarray, reach: int
    ) -> Belief:
        """Redraws the edge of the `first` chances and alpha, for which `traced` strokes stand."""
        labels = shrunk_labels(labels, SIZE)
        prior = np.stack([self._read(np.where(labels, labels, traced))] * 2)
        result = self._judged(chain, labels, prior)
        return _belief(holding.to_first_look(result, labels, first, reach))

    def _judged(
        self, chain: Chain, labels: np.ndarray, prior: np.ndarray, from_mask: bool = False
    ) -> np.ndarray:
        self._evidence = self._evidence or Evidence(self.image, chain)
        maps = self._evidence.maps(labels, prior, from_mask)
        return models.attempt(self.device, lambda on: self._run_head(maps, on))

    def _decode(
        self, points: list[Point], previous: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        key = (*points, None if previous is None else previous.tobytes())
        return self._asked(key, lambda on, seen: models.sam(on).decode(seen, points, previous))

    def _read(self, labels: np.ndarray) -> np.ndarray:
        return self._asked(labels.tobytes(), lambda on, seen: models.reading(on)(seen, labels))

    def _cut_out(self, corners: np.ndarray) -> np.ndarray:
        return self._asked(corners.tobytes(), lambda on, seen: models.sam(on).in_box(seen, corners))

    def _asked(self, key: Hashable, ask: Callable[[torch.device, Encoding], Answer]) -> Answer:
        """Remembers the latest answers, so that a new stroke costs only its own."""
        known, encoding = self._answers.pop(key, None), self.study.result().encoding
        self._answers[key] = (
            models.attempt(self.device, lambda on: ask(on, encoding)) if known is None else known
        )
        if len(self._answers) > REMEMBERED:
            del self._answers[next(iter(self._answers))]
        return self._answers[key]

    @torch.no_grad()
    def _run_head(self, maps: np.ndarray, device: torch.device) -> np.ndarray:
        """GRID x GRID x 5: the three chances, alpha and doubt."""
        head, study = models.head(device), self.study.result()
        evidence = torch.from_numpy(maps)[None].permute(0, 3, 1, 2).to(device)
        features = [f.to(device, devices.fast_dtype(device)) for f in study.encoding]
        alike = likeness(study.directions.to(device), evidence)
        with devices.mixed_precision(device):
            logits = head(evidence, alike, *features)
        outputs = [logits.classes.softmax(1), logits.alpha.sigmoid(), logits.doubt.sigmoid()]
        return torch.cat(outputs, 1)[0].permute(1, 2, 0).cpu().numpy()


def _belief(result: np.ndarray) -> Belief:
    return Belief(result[..., :3].copy(), holding.THRESHOLD, MARGIN, result[..., 3].copy())


def _worth(result: np.ndarray, prior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The error that a stroke could mend: doubt in regions wide enough for a brush.

    To it are added the parts beside the subject that SAM would join to it, and that no stroke
    has ruled out. The head can be sure of those, and wrong.
    """
    alpha, doubt = cv2.split(result)[3:]
    brush = np.ones((5, 5), np.uint8)
    joined = ((prior[1] > 0) & (alpha < 0.5)).view(np.uint8)
    adjoining = cv2.morphologyEx(joined, cv2.MORPH_OPEN, brush) > 0
    adjoining &= ~prompting.touching(adjoining, labels == BACKGROUND)
    return np.sqrt(cv2.morphologyEx(doubt, cv2.MORPH_OPEN, None)) + np.float32(0.05) * adjoining
