from dataclasses import dataclass

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import Shown, results_for
from gpucurve.operations.compare import Comparison, compare_bits, compare_label_maps
from gpucurve.sources.data import LabelMap, Masks, Pair


@dataclass(frozen=True)
class Compare(Operation[Pair[Masks] | Pair[LabelMap]]):
    conn: int
    tile: int | None
    shown: Shown

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(["tile", *Comparison._fields])

    @property
    def working_bytes(self) -> float:
        if self.shown.label:
            return 300
        return 20 if self.tile else 2

    def compute(self, device: Device, data: Pair[Masks] | Pair[LabelMap]) -> Results:
        backend, ours, theirs = device.backend, data.predicted, data.truth
        if isinstance(ours, LabelMap):
            assert isinstance(theirs, LabelMap)
            predicted = ours.pixels
            if theirs.stored.void is not None:
                predicted = predicted * backend.upload(~theirs.stored.void.reshape(predicted.shape))
            image, label, scores = compare_label_maps(
                backend, predicted, theirs.pixels, self.conn, self.tile
            )
            columns = {"image": image, "label": label, **scores._asdict()}
        else:
            assert isinstance(theirs, Masks)
            bits = ours.bits if theirs.void is None else ours.bits & ~theirs.void
            columns = compare_bits(backend, bits, theirs.bits, self.conn, self.tile)._asdict()
        return results_for(device, theirs, conn=self.conn, tile=self.tile, **columns)
