version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: tiff
  description: TIFF files of many pages, cut between pages.
  extensions: [tif, tiff]
  operation: tiff
