version: 1
format:
  name: png
  description: PNG images, cut between rows.
  extensions: [png]
  operation: raster
