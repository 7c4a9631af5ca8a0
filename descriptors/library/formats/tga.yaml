version: 1
format:
  name: tga
  description: Targa images, cut between rows.
  extensions: [tga]
  operation: raster
