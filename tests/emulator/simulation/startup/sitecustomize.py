"""Python imports this as it starts. It makes a later `import cupy` set the simulation up."""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


class SimulatedCupyLoader(SourceFileLoader):
    def exec_module(self, module):
        from tests.emulator.simulation import cuda_api, kernels

        # CuPy's compiled modules look the API up once, as they are imported.
        cuda_api.install()
        super().exec_module(module)
        kernels.install(module)


class SimulatedCupyFinder:
    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name) if name == "cupy" else None
        if spec is not None:
            spec.loader = SimulatedCupyLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, SimulatedCupyFinder())
