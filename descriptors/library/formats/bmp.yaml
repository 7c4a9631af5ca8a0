version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: bmp
  description: Uncompressed BMP images, cut between rows.
  extensions: [bmp]
  operation: raster
