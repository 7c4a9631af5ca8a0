version: 1
format:
  name: bmp
  description: Uncompressed BMP images, cut between rows.
  extensions: [bmp]
  operation: raster
