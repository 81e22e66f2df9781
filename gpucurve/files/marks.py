from gpucurve.formats.marks import AS_INPUT as AS_INPUT
