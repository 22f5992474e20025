"""The default semantic phase: SAM's mask and features, read by the trimap head."""

import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
import torch

from scribblematte import devices, models, pretrained
from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN, UNMARKED
from scribblematte.networks.trimap_head import directions, likeness
from scribblematte.pixels import resized
from scribblematte.progress import Progress
from scribblematte.propagation import prompting, things
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.evidence import SIZE, Evidence, mask_prior, shrunk_labels
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import Encoding, Point
from scribblematte.trimap import Belief

THRESHOLD = 0.85
MARGIN = 0.002
STRAY = 0.25  # a detached patch is kept only if its chance of background falls under this
THING_ODDS = 16.0  # log odds against background
MASK_REACH = 12  # grid cells: how far the edge of a user's mask may move without a stroke
SURELY = {FOREGROUND: (1, 0, 0, 1, 0), BACKGROUND: (0, 1, 0, 0, 0)}  # as the head would say it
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

    def __init__(self, image: np.ndarray, mask: np.ndarray | None, device: torch.device) -> None:
        self.image, self.mask, self.device = image, mask, device
        self._evidence: Evidence | None = None
        detect = mask is None and pretrained.DETR.installed()
        self.study = _student.submit(_study, image, device, detect)
        weakref.finalize(self, self.study.cancel)
        self._answers: dict[Hashable, Any] = {}

    def wait(self, progress: Progress) -> None:
        while not wait([self.study], 0.05).done:
            progress("Studying the image", 0)

    def believe(self, chain: Chain, labels: np.ndarray, order: np.ndarray) -> Belief:
        labels, mask = shrunk_labels(labels, SIZE), self.mask
        if mask is None:
            named = things.Things(self.study.result().detections, self._cut_out)
            prior = prompting.segment(self._decode, self._read, named, runs_in(labels, order))
        else:
            prior = mask_prior(mask)
        self._evidence = self._evidence or Evidence(self.image, chain)
        maps = self._evidence.maps(labels, prior, from_mask=mask is not None)
        result = models.attempt(self.device, lambda on: self._run_head(maps, on))
        if mask is None:
            result = _held_to_things(result, labels, prior[2])
            result = _without_rivals(result, labels, prior[0] > 0)
        else:
            result = _held_to_mask(result, labels, resized(mask, SIZE))
        chances, alpha, doubt = (np.ascontiguousarray(result[..., k]) for k in (np.s_[:3], 3, 4))
        return Belief(chances, THRESHOLD, MARGIN, alpha, _worth(doubt, alpha, prior, labels))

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


def _held_to_things(result: np.ndarray, labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The head drops a part that is unlike the strokes. In a picked thing, it must be far surer."""
    back = result[..., BACKGROUND - 1]
    inside = np.tanh(logits.clip(0) / 2)
    inside[prompting.touching((inside > 0) & (back > 0.5), labels == BACKGROUND)] = 0
    back *= np.exp(-THING_ODDS * inside)
    result[..., :4] /= result[..., :3].sum(2, keepdims=True)
    return result.clip(max=1)


def _without_rivals(result: np.ndarray, labels: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Drops a separate thing that is unlikely throughout, or that has only blue strokes in it."""
    unsure = result[..., BACKGROUND - 1] <= THRESHOLD
    rivals = unsure & ~prompting.touching(unsure, subject | np.isin(labels, (FOREGROUND, UNKNOWN)))
    likely = result[..., BACKGROUND - 1] < STRAY
    result[rivals & ~prompting.touching(rivals, likely)] = SURELY[BACKGROUND]
    for outline in cv2.findContours(
        rivals.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]:
        inside = cv2.fillConvexPoly(np.zeros_like(labels), cv2.convexHull(outline), 1) > 0
        if BACKGROUND in labels[inside]:
            result[inside & rivals] = SURELY[BACKGROUND]
    return result


def _held_to_mask(result: np.ndarray, labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Far from its edge, a user's mask changes only where a stroke reaches the change."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * MASK_REACH + 1,) * 2)
    inside, outside = cv2.erode(mask, disc) > 0.98, cv2.dilate(mask, disc) < 0.02
    for region, label in ((inside, FOREGROUND), (outside, BACKGROUND)):
        contrary = (labels != UNMARKED) & (labels != label)
        changed = region & (result[..., label - 1] <= THRESHOLD)
        held = changed & ~prompting.touching(changed, contrary)
        result[held] = SURELY[label]
    return result


def _worth(
    doubt: np.ndarray, alpha: np.ndarray, prior: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """The error that a stroke could mend: doubt in regions wide enough for a brush.

    To it are added the parts beside the subject that SAM would join to it, and that no stroke
    has ruled out. The head can be sure of those, and wrong.
    """
    brush = np.ones((5, 5), np.uint8)
    joined = ((prior[1] > 0) & (alpha < 0.5)).view(np.uint8)
    adjoining = cv2.morphologyEx(joined, cv2.MORPH_OPEN, brush) > 0
    adjoining &= ~prompting.touching(adjoining, labels == BACKGROUND)
    return np.sqrt(cv2.morphologyEx(doubt, cv2.MORPH_OPEN, brush)) + np.float32(0.05) * adjoining
