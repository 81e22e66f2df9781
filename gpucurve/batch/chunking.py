"""Cut a run's series into chunks, and see that a folder which is split has its reading first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import islice

from gpucurve.batch.entries import Chunk, Folder, Series
from gpucurve.batch.pools import Pool
from gpucurve.batch.worker import Worker
from gpucurve.reading.folder import FolderReading

SURVEYED_FOLDERS = 24


class Chunker:
    """A folder that fits in one chunk is left to its worker, which can then decode it only once."""

    def __init__(
        self,
        series: Iterable[Series],
        pool: Pool,
        wait_for: Callable[[Future[FolderReading]], FolderReading],
    ) -> None:
        self._series, self._pool, self._wait_for = deque(series), pool, wait_for
        # How much of the first series has been handed out.
        self._taken = 0
        self.left = sum(map(len, self._series))
        self._asked: dict[Folder, Future[FolderReading]] = {}
        self._readings: dict[Folder, FolderReading] = {}
        self._awaited: tuple[Folder, int] | None = None

    def peek(self, size: int, ahead: bool = True) -> Chunk:
        """The next items: at least one, and at most `size`. `ahead` prepares later folders."""
        chunk: Chunk = []
        room = size
        for series in self._series:
            if chunk and len(series) > room:
                break
            start = 0 if chunk else self._taken
            chunk.append(self._with_readings(series, size, ahead)[start : start + room])
            room -= len(chunk[-1])
        return chunk

    def take(self, size: int) -> Chunk:
        chunk = self.peek(size)
        for part in chunk:
            self.left -= len(part)
            self._taken += len(part)
            if self._taken == len(self._series[0]):
                self._series.popleft()
                self._taken = 0
        return chunk

    def finds_label_maps(self) -> bool:
        """Whether any of a few evenly spaced folders holds them. Their readings are kept."""
        folders = list(dict.fromkeys(series.folders[0] for series in self._series))
        count = min(len(folders), SURVEYED_FOLDERS)
        places = [(2 * part + 1) * len(folders) // (2 * count) for part in range(count)]
        surveyed = [folder for place in places if isinstance(folder := folders[place], Folder)]
        for folder in surveyed:
            self._ask(folder, 0)
        readings = [self._reading_of(folder, 0) for folder in surveyed]
        return any(reading.holds_label_maps for reading in readings)

    def forget_questions(self) -> None:
        """After the pool has dropped its work."""
        self._asked.clear()

    def read_alone(self) -> str:
        """Give up the sample that is awaited, as it kills its worker. Returns the folder's path."""
        assert self._awaited
        folder, side = self._awaited
        task = partial(Worker.choose, folder=Folder(folder.path, []), side=side)
        self._asked[folder] = self._pool.submit(task)
        return folder.path

    def _with_readings(self, series: Series, size: int, ahead: bool) -> Series:
        folders = list(series.folders)
        for folder, side in self._split_folders(series, size):
            if folder not in self._readings:
                # The next folders' readings are chosen meanwhile.
                for each in (series, *islice(self._series, 2 * self._pool.workers if ahead else 0)):
                    for place in self._split_folders(each, size):
                        self._ask(*place)
            folders[side] = self._reading_of(folder, side)
        return replace(series, folders=tuple(folders))

    def _split_folders(self, series: Series, size: int) -> Iterator[tuple[Folder, int]]:
        """Those whose readings are not left to a worker, each with its side."""
        for side, folder in enumerate(series.folders):
            assert isinstance(folder, Folder)
            if folder in self._readings or len(series) > size or len(folder.names) > len(series):
                yield folder, side

    def _ask(self, folder: Folder, side: int) -> None:
        if folder not in self._readings and folder not in self._asked:
            task = partial(Worker.choose, folder=folder, side=side)
            self._asked[folder] = self._pool.submit(task)

    def _reading_of(self, folder: Folder, side: int) -> FolderReading:
        """Waits for one that has been asked for."""
        if folder not in self._readings:
            self._awaited = folder, side
            self._readings[folder] = self._wait_for(self._asked.pop(folder))
        return self._readings[folder]
