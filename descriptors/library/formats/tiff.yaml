version: 1
format:
  name: tiff
  description: TIFF files of many pages, cut between pages.
  extensions: [tif, tiff]
  operation: tiff
