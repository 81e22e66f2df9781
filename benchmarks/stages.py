"""Where one worker's time goes in `segment`: decode, copy, kernel and encode, for each file."""

import tempfile
from pathlib import Path

import folders
import harness

from gpucurve.backends import choice
from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import stack_masks, uploaded
from gpucurve.files.atomic import write_whole
from gpucurve.formats.opening import open_image
from gpucurve.formats.writing import encode_mask
from gpucurve.operations.enclosing import Enclosure, enclose
from gpucurve.reading.foreground import choose
from gpucurve.reading.options import Reading

FILES = 32


def stages(backend: Backend, inputs: Path) -> dict[str, float]:
    paths = [str(path) for path in inputs.iterdir()]

    def decode() -> list:
        return [choose(open_image(path, True).packed_if_possible(), Reading())[1] for path in paths]

    def kernel() -> None:
        # Fetching one word waits for the device.
        backend.download(enclose(backend, on_device, Enclosure()).filled.words[0, 0, :1])

    def encode() -> None:
        folder = tempfile.mkdtemp(dir=inputs.parent)
        for index in range(FILES):
            write_whole(f"{folder}/{index}.png", encode_mask(masks[index : index + 1], 1, {}), "")

    masks = stack_masks(decode())
    on_device = uploaded(backend, masks)
    work = {"decode": decode, "copy": lambda: backend.download(uploaded(backend, masks).words)}
    work |= {"kernel": kernel, "encode": encode}
    for each in work.values():
        each()
    return {name: harness.median_seconds(each) / FILES for name, each in work.items()}


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    report, backends = harness.Report(options), [choice.host_backend]
    try:
        backends.append(choice.open_gpu())
    except choice.NoGpuError as error:
        print(f"CPU only: {error}")
    side = 64 if options.tiny else 1024
    with tempfile.TemporaryDirectory() as scratch:
        for family, form in (("blobs", "Pillow"), ("mazes", "1-bit")):
            inputs = folders.write_folder(
                Path(scratch, family), family, side, FILES, form, options.seed
            )
            for backend in backends:
                seconds = stages(backend, inputs)
                each = {f"{name}_µs": round(value * 1e6) for name, value in seconds.items()}
                report.add(f"{family}, {form}, {backend.name}", sum(seconds.values()), {}, **each)


if __name__ == "__main__":
    main()
