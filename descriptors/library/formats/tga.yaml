version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: tga
  description: Targa images, cut between rows.
  extensions: [tga]
  operation: raster
