"""Run a function of peers.py or volume_peers.py on a folder, with a process a core.

Only the libraries that the folder needs are imported, so that start-up is fair.
"""

import argparse
import os
from multiprocessing import get_context

import numpy as np

# Fewer PNG files than this do not repay a pool.
FEWEST_POOLED = 32


def for_images(options):
    import cv2
    import peers

    cv2.setNumThreads(1)
    function, read = getattr(peers, options.function), peers.READERS[options.reader]

    def process(name):
        path = f"{options.folder}/{name}"
        result = (
            function(read(path), read(path)) if function is peers.compare else function(read(path))
        )
        if not options.output:
            return rows(name, result[:, None] if function is peers.euler_curve else result)
        if result.dtype == bool:
            cv2.imwrite(f"{options.output}/{name}", result.view(np.uint8), peers.BILEVEL)
        else:
            cv2.imwrite(f"{options.output}/{name}", result)
        return name

    return process


def for_volumes(options):
    import nibabel
    import volume_peers

    function = getattr(volume_peers, options.function)

    def process(name):
        image = nibabel.load(f"{options.folder}/{name}")
        result = function(np.asarray(image.dataobj))
        if not options.output:
            return rows(name, result)
        # nibabel's default is gzip's quickest level.
        nibabel.save(nibabel.Nifti1Image(result, image.affine), f"{options.output}/{name}")
        return name

    return process


def at_the_floor(options):
    """No peer, but what any tool must do: read and inflate, and write a file of a few bytes."""
    from imagecodecs import deflate_decode

    rows = np.empty(2**26, np.uint8)

    def process(name):
        with open(f"{options.folder}/{name}", "rb", buffering=0) as file:
            data = file.read()
        at, parts = 8, []
        while at < len(data):
            length = int.from_bytes(data[at : at + 4])
            if data[at + 4 : at + 8] == b"IDAT":
                parts.append(data[at + 8 : at + 8 + length])
            at += length + 12
        deflate_decode(b"".join(parts), out=rows)
        if options.output:
            with open(f"{options.output}/{name}", "wb", buffering=0) as file:
                file.write(data[:200])
        return name

    return process


def rows(name, result):
    if isinstance(result, int):
        return f"{name},{result}"
    table = [result] if isinstance(result, tuple) else result.tolist() or [[0]]
    return "\n".join(f"{name},{','.join(map(str, row))}" for row in table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("function")
    parser.add_argument("folder")
    parser.add_argument("--output", help="a folder that exists")
    parser.add_argument("--reader", default="as it is", help="a key of peers.READERS")
    arguments = parser.parse_args()
    names = sorted(os.listdir(arguments.folder))
    are_images = names[0].endswith(".png")
    if arguments.function == "floor":
        process_file = at_the_floor(arguments)
    else:
        process_file = for_images(arguments) if are_images else for_volumes(arguments)

    def task(name):
        """A pool can send only a function of the module."""
        return process_file(name)

    if are_images and len(names) < FEWEST_POOLED:
        print("\n".join(map(task, names)))
    else:
        with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
            print("\n".join(pool.map(task, names, len(names) // 256 + 1)))
